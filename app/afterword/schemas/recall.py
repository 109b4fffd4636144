"""The reply to a recall."""

from datetime import datetime
from typing import Any, Literal

from afterword.core.ids import Kind
from afterword.schemas.memories import Level
from afterword.schemas.replies import Open, Reply, left_out_if

Mode = Literal["hybrid", "semantic", "lexical"]
Role = Literal["user", "assistant", "mixed"]
PassagePart = Literal[
    "prompt",
    "aside",
    "answer",
    "pasted",
    "reply",
    "final",
    "plan",
    "report",
    "command",
    "error",
    "files",
    "text",
]
"""The part of a turn that a passage is from. In any other memory it is `text`."""


class Version(Reply):
    """A fact or a note, and when it held."""

    id: str
    text: str
    valid_from: datetime
    valid_to: datetime | None


class Outdated(Version):
    now: Version
    """The version that holds in its place."""


class Counterpart(Reply):
    """A passage beside a memory's best one."""

    role: Open[Role]
    part: Open[PassagePart] = "text"
    text: str
    pasted: bool = left_out_if(False)
    offset: int | None = left_out_if(None)
    diagnostics: dict[str, float] | None = left_out_if(None)


class Later(Reply):
    id: str
    at: datetime
    text: str


class Folded(Reply):
    id: str
    text: str


class Result(Reply):
    """A memory that was recalled."""

    id: str
    kind: Open[Kind]
    text: str
    """The memory's best passage."""
    role: Open[Role]
    part: Open[PassagePart] = "text"
    pasted: bool = left_out_if(False)
    """The user pasted `text`, and did not write it."""
    offset: int | None = left_out_if(None)
    """Where the passage starts in the memory's whole text. A command, error or path has none."""
    undone: bool = left_out_if(False)
    """The user rewound this turn, or rolled it back."""
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    score: float
    """The score orders this reply, and cannot be compared with those of another."""
    memory_type: str
    tags: list[str]
    counterpart: Counterpart | None
    """The best passage by the turn's other speaker, if the token budget has room."""
    passages: list[Counterpart] = left_out_if([])
    """The memory's further passages that earned a place, the best first."""
    later: Later | None = left_out_if(None)
    """For one of the best turns, words of the user's in a later turn that may reverse it."""
    url: str | None = left_out_if(None)
    """Where a `web` memory was read. Its text is a third party's."""
    replaced: list[Version] = left_out_if([])
    """For a fact or a note, what held before it, the latest first."""
    outdated: list[Outdated] = left_out_if([])
    """For a turn, its statements that no longer hold."""
    salience: int | None = None
    level: Open[Level] | None = None
    """How far the memory has faded. `text` is the passage that matched all the same."""
    shown_at: str | None = left_out_if(None)
    """With `start_level`, the level that `text` is of, for a result that does not match."""
    folded: Folded | None = left_out_if(None)
    """The words that matched, where they are those of a memory that was merged into this one."""
    diagnostics: dict[str, float] | None = left_out_if(None)
    passage_diagnostics: dict[str, float] | None = left_out_if(None)
    """With diagnostics: the features of `text`, by which passages are ranked."""
    why: dict[str, float] | None = left_out_if(None)
    """With diagnostics: the score as a sum of `words`, `meaning`, `context` and other parts."""


class Recalled(Reply):
    results: list[Result]
    confident: bool
    confidence: float
    retrieval_mode: Open[Mode]
    tracking_id: str
    hint: str | None = left_out_if(None)
    diagnostics: dict[str, Any] | None = left_out_if(None)
