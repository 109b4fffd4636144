"""Defines what a stage is, and the state that the stages of one recall share.

A stage takes the ranked list and returns it. `pipeline.py` lists the stages in their order.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from afterword.core.ids import Kind
from afterword.db.connection import Connection
from afterword.index.passages import Passage
from afterword.index.selection import Selection
from afterword.recall.fusion import Hit
from afterword.recall.signals import Candidates
from afterword.strength.decay import Trace


class Scored(NamedTuple):
    score: float
    passage: Passage
    terms: frozenset[int]
    features: dict[str, float] | None = None
    """With diagnostics, the values behind `score`."""


class Reversal(NamedTuple):
    """Words of the user's in a later turn."""

    id: int
    at: datetime
    text: str


class Excerpt(NamedTuple):
    """What is shown of a memory: its metadata, and the best passage of each role in it."""

    id: int
    kind: Kind
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    tags: list[str]
    memory_type: str
    url: str | None
    undone: bool
    passages: list[Passage]
    """The best passage comes first."""
    scored: list[Scored]
    """All the passages that were loaded, the best first."""
    coverage: float
    """The share of the query's IDF that `passages` hold."""
    whole_coverage: float
    """The share that all of the memory's passages hold together."""
    terms: frozenset[int]
    """The hashed terms that occur in `passages`."""
    trace: Trace
    found_by: str | None = None
    """For a memory in a turn's place, that turn's best passage, which the reranker reads."""
    shown_at: str | None = None
    """The level of detail whose text has replaced `passages`."""
    folded: "Excerpt | None" = None
    """A memory that was merged into this one, and holds more of the query."""


class Revision(NamedTuple):
    """A fact or a note in a chain of replacements, as of the time that the request names."""

    id: int
    kind: Kind
    text: str
    valid_from: datetime
    valid_to: datetime | None
    successor: int | None
    sources: list[int]


Combine = Callable[[Excerpt, Excerpt], Excerpt]
"""Takes the excerpts of a substitute and of its original, and returns the one to show."""


@dataclass
class Search:
    """One recall's state. The fields that have defaults are filled by the stages."""

    candidates: Candidates
    selection: Selection
    """The request's filter. The pool's is wider, since it finds some memories through others."""
    limit: int
    """How many hits the last stage leaves."""
    depth: int
    """How many hits have their passages loaded."""
    by_passage: bool = False
    """Whether the hits are ordered by their best passages."""
    explains: bool = False
    """Whether each passage keeps its features."""
    revisions: Mapping[int, Revision] = field(default_factory=dict)
    current_facts: dict[int, int] = field(default_factory=dict)
    """For a hit that was found by a fact or a note that may have changed, what holds now."""
    substitutions: list[tuple[dict[int, int], Combine]] = field(default_factory=list)
    """For each substitution so far, the original of each substitute, and how to show both."""
    excerpts: dict[int, Excerpt] = field(default_factory=dict)
    """The hits' excerpts, in their order before reranking. A hit without one is not shown."""
    reversals: dict[int, Reversal] = field(default_factory=dict)
    """For a turn, what the user said later that may reverse it."""


Stage = Callable[[Connection, Search, list[Hit]], Awaitable[list[Hit]]]
