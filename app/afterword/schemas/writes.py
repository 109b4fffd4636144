"""The replies to calls that store, change or forget memories."""

from typing import Literal

from afterword.schemas.replies import Open, Reply, Skipped, left_out_if

NoteOutcome = Literal["created", "unchanged", "updated", "superseded"]


class Remembered(Reply):
    id: str
    outcome: Open[NoteOutcome]


class Ingested(Reply):
    stored: int
    updated: int
    duplicates: int
    skipped: list[Skipped]
    hint: str | None = left_out_if(None)


class Recorded(Reply):
    """The feedback that was recorded."""

    recorded: int
    ids: list[str]
    skipped: list[Skipped]
    links: int = 0
    """How many links were strengthened or weakened."""


class Merged(Reply):
    id: str
    into: str | None
    outcome: Open[Literal["merged", "unmerged", "unchanged"]]
    rewritten: bool = False
    """Whether the text of `into` changed."""


class Consolidated(Reply):
    summaries: int
    """How many summaries were made or updated; in a dry run, how many sessions would be."""
    episodes: int
    """How many turns were due, in all the sessions."""
    ids: list[str]
    queued: int
    """How many further sessions are left to the worker."""
    dry_run: bool
    hint: str | None = left_out_if(None)


class Swept(Reply):
    links_removed: int
    retrievals_removed: int
    sessions_queued: int
    """How many sessions were queued for the worker to summarise."""
    dry_run: bool


class Decayed(Swept):
    by_level: dict[str, int]
    by_tier: dict[str, int]
    half_life_days: float


class Affected(Reply):
    id: str
    text: str | None = left_out_if(None)
    """The memory's first 300 characters. One that has just been forgotten has none."""


class Forgotten(Reply):
    forgotten: int
    derived: int = 0
    """How many memories went because they came from these alone: facts, web pages and the like."""
    ids: list[str]
    dry_run: bool
    derived_memories: list[Affected] = left_out_if([])
    """The first 200 of the memories that `derived` counts."""
    current_again: list[Affected] = left_out_if([])
    """The first 200 memories that the forgotten ones had superseded, absorbed or hidden."""
    skipped: list[Skipped] = left_out_if([])
    skills: list[str] = left_out_if([])
    """The skills that were selected themselves."""
    derived_skills: list[str] = left_out_if([])
    """Skills that lost a text with its source. A later dream drafts them from what is left."""
    written_to: list[str] = left_out_if([])
    """The files that `afterword brief --write` put one of these into. They still hold it."""
    hint: str | None = left_out_if(None)
