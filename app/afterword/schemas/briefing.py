"""The replies that hold a project's briefing."""

from datetime import datetime
from typing import Literal

from afterword.schemas.distilling import Trigger
from afterword.schemas.replies import Open, Reply, left_out_if

BriefKind = Literal["rule", "decision", "pitfall", "fact"]


class Quote(Reply):
    text: str
    turn: str
    """The id of the turn that has these words."""
    session_id: str | None
    at: datetime
    role: Open[Literal["user", "assistant"]]


class BriefItem(Reply):
    id: str
    kind: Open[BriefKind]
    text: str
    project: str | None
    pinned: bool
    personal: bool
    derived: bool
    """It was read from turns, and the user has not changed it."""
    revision: int | None
    """A note's revision, for `if_revision`. A fact has none."""
    confirmations: int
    """In how many turns the user said it."""
    quotes: list[Quote]
    """The latest ten, newest first. A corrected item has those of its earlier wording."""
    triggers: list[Trigger] = []
    """When the hooks give it unasked."""


class SharedBrief(Reply):
    text: str
    """Markdown for the files' marked block. It is empty if there are no items."""
    ids: list[str]
    hint: str | None = left_out_if(None)
