"""The replies about intentions, which are open loops and scripts, and about their cues."""

from datetime import datetime
from typing import Literal

from afterword.schemas.replies import Open, Reply, left_out_if
from afterword.schemas.reports import TaggedNote

IntentionKind = Literal["loop", "script"]
IntentionStatus = Literal["armed", "fired", "closed", "expired"]
CueKind = Literal["time", "cron", "file_open", "branch_switch", "error_pattern"]
CueStatus = Literal["armed", "due", "fired", "cancelled"]


class CueState(Reply):
    id: int
    intention_id: str
    cue: str
    kind: Open[CueKind]
    status: Open[CueStatus]
    next_at: datetime | None
    """When a time or cron cue is next due. It is in the past while the cue is due."""
    fired_at: datetime | None


class Intention(Reply):
    id: str
    kind: Open[IntentionKind]
    status: Open[IntentionStatus]
    text: str
    name: str | None = left_out_if(None)
    steps: list[str] = left_out_if([])
    salience: int
    due_since: datetime | None
    """Since when the intention has waited for a session to receive it."""
    cues: list[CueState]
    project: str | None
    directory: str | None
    created_at: datetime
    expires: datetime | None
    fired_at: datetime | None
    closed_at: datetime | None
    commit: str | None
    """The commit that closed the loop."""


class Armed(Intention):
    outcome: Open[Literal["created", "updated", "unchanged"]]


class Raised(Intention):
    cue: str | None
    """The cue that raised the intention. It is null if the intention was fired by hand."""


class Suggested(Intention):
    files: list[str]
    """The commit's files that the loop is about."""
    command: str
    """The command that closes the loop."""


class Committed(Reply):
    closed: list[Intention]
    unknown: list[str]
    """The ids that the commit names, and that are no loop of this user's."""
    suggested: list[Suggested]
    """The loops that are about the commit's files. They stay open."""
    context: str = ""
    """This reply as a text for the agent. It may be empty."""


class Fix(Reply):
    id: str
    text: str
    at: datetime


class Fired(Reply):
    fired: list[Raised]
    fixes: list[Fix] = []
    """For an error, how the same one was fixed before."""
    notes: list[TaggedNote] = []
    """For an edit, the decision or trap that most concerns the file. For a trigger, its note."""
    context: str
    """This reply as a text for the agent. It may be empty."""


class Resolved(Reply):
    fired: list[Raised]
    expired: list[str]
    context: str
