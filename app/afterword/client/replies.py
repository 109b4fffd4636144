"""The models that the client's methods return, under their documented names.

Most are the server's own, from `afterword.schemas`. The few that are defined here make a reply
act as its list of results, or take a memory of any kind.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Generic, TypeVar, overload

from afterword.schemas import memories, recall, replies, reports, sessions
from afterword.schemas.briefing import BriefItem, Quote, SharedBrief
from afterword.schemas.distilling import Batch, Distilled, Released, Trigger
from afterword.schemas.intentions import (
    Armed,
    Committed,
    CueState,
    Fired,
    Fix,
    Intention,
    Raised,
    Resolved,
    Suggested,
)
from afterword.schemas.memories import Entity, Listed, Revision, Written
from afterword.schemas.memories import EpisodePart as Part
from afterword.schemas.memories import Linked as Link
from afterword.schemas.memories import Similar as Alike
from afterword.schemas.recall import Counterpart, Folded, Later, Outdated, Version
from afterword.schemas.recall import Result as Hit
from afterword.schemas.replies import Reply, Skipped
from afterword.schemas.reports import Brain as BrainState
from afterword.schemas.reports import (
    BrainLink,
    ContextSummary,
    FileChange,
    FileHistory,
    JobGroup,
    LlmState,
    ModelState,
    RecurringError,
    Spend,
    Stats,
    TaggedNote,
)
from afterword.schemas.sessions import OutlinedTurn, Session
from afterword.schemas.writes import (
    Affected,
    Consolidated,
    Decayed,
    Forgotten,
    Ingested,
    Merged,
    Remembered,
)
from afterword.schemas.writes import Recorded as Reinforced

__all__ = [
    "Affected", "Alike", "Armed", "Batch", "BrainLink", "BrainState", "BriefItem", "BriefItems",
    "Committed", "Consolidated", "ContextSummary", "Counterpart", "CueState", "Cues", "Decayed",
    "Distilled", "Entity", "Fetched", "FileChange", "FileHistory", "Fired", "Fix", "Folded",
    "Forgotten", "Hit", "Ingested", "Intention", "Intentions", "Item", "JobGroup", "Later", "Link",
    "Listed", "LlmState", "Merged", "ModelState", "Outdated", "Outline", "OutlinedTurn", "Page",
    "Part", "Quote", "Raised", "Recalled", "RecurringError", "Reinforced", "Released", "Remembered",
    "Reply", "Resolved", "Results", "Revision", "Session", "Sessions", "SharedBrief", "Similar",
    "Skipped", "Spend", "Stats", "Status", "Suggested", "TaggedNote", "Trigger", "Version", "Whole",
    "Written",
]  # fmt: skip

Item = TypeVar("Item", bound=Reply)


class Results(Reply, Generic[Item]):
    """A reply that acts as the list of its `results`."""

    results: list[Item]

    def __iter__(self) -> Iterator[Item]:  # type: ignore[override]
        return iter(self.results)

    def __len__(self) -> int:
        return len(self.results)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...
    def __getitem__(self, index: int | slice) -> Item | list[Item]:
        return self.results[index]


class Recalled(Results[Hit], recall.Recalled):
    """The memories that best answer a query."""


class Page(Results[Listed], replies.Page[Listed]):
    """One page of memories."""


class Similar(Results[Alike], replies.Page[Alike]):
    """The memories that are nearest to another in meaning."""


class Intentions(Results[Intention], replies.Page[Intention]):
    """One page of loops and scripts."""


class Cues(Results[CueState], replies.Page[CueState]):
    """One page of cues."""


class BriefItems(Results[BriefItem], replies.Page[BriefItem]):
    """One page of a briefing's items."""


class Sessions(Results[Session], sessions.Sessions):
    """One page of sessions."""


class Outline(Results[OutlinedTurn], sessions.Outline):
    """A session, with one page of its turns in short."""


class Status(reports.Status):
    # The server's default is its own version, which here would be the client's.
    version: str = ""


class Whole(memories.Memory):
    """A memory of any kind, even a new one. The fields that its kind lacks are None or empty."""

    sources: list[str] = []
    supersedes: list[str] = []
    superseded_by: str | None = None
    files: list[str] = []

    # Only an episode has these.
    user: str | None = None
    assistant: str | None = None
    parts: list[Part] = []
    commands: list[str] = []
    errors: list[str] = []
    changed_files: list[str] = []
    todo: str | None = None
    origin: str | None = None
    branch: str | None = None
    directory: str | None = None
    parent_id: str | None = None
    source: str | None = None
    parser_version: int | None = None
    previous_id: str | None = None
    next_id: str | None = None
    reply_to: str | None = None
    source_fragment_ids: list[str] = []
    page_ids: list[str] = []
    derived_ids: list[str] = []
    fixed_by: list[str] = []
    summary_id: str | None = None

    # Only a note has these.
    hook: str | None = None
    body: str | None = None
    type: str | None = None
    revision: int | None = None
    revisions: list[Revision] = []

    # Only a web page has these.
    url: str | None = None
    title: str | None = None

    # Only a fact has these.
    role: str | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    recorded_at: datetime | None = None
    retracted_at: datetime | None = None

    # Only a timeline entry has these.
    precision: str | None = None
    retellings: list[str] = []
    commit: str | None = None
    author: str | None = None

    # Only a summary has this.
    written_by: str | None = None


class Fetched(Results[Whole]):
    skipped: list[Skipped]
