"""The replies that list sessions, and that outline one."""

from datetime import datetime

from afterword.schemas.replies import Page, Reply, left_out_if


class Session(Reply):
    session_id: str
    turns: int
    started_at: datetime
    ended_at: datetime
    selected_at: datetime
    """The time of its last turn that the filter selects, by which a list is ordered."""
    title: str
    """What was asked: the first request that names a task, or the title of a plan."""
    outcome: str = ""
    """What the work came to, from the last full reply among the turns that the filter selects."""
    project: str | None
    source: str
    branch: str | None
    """The branch of the last turn, from which `project` and `source` come too."""


class Sessions(Page[Session]):
    total: int
    """How many sessions the filter selects, on all pages."""


class OutlinedTurn(Reply):
    id: str
    at: datetime
    asked: str
    answered: str
    undone: bool = left_out_if(False)


class Outline(Reply):
    session: Session
    open_todos: list[str]
    changed_files: list[str]
    """The files that the session wrote, the latest first."""
    results: list[OutlinedTurn]
    """The session's turns in short, oldest first."""
    next_offset: int | None
    """The `offset` of the next page. It is null on the last."""
