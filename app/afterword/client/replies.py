"""What the client's methods return. The fields are those of the REST API's replies."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Generic, TypeVar, overload
from uuid import UUID

from pydantic import BaseModel, ConfigDict


class Reply(BaseModel):
    """It keeps the fields of a newer server. For the same reason, a choice is a plain `str`."""

    model_config = ConfigDict(extra="allow", defer_build=True)


Item = TypeVar("Item", bound=Reply)


class Results(Reply, Generic[Item]):
    """Acts as the list of its `results`."""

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


class Skipped(Reply):
    index: int
    id: str | None = None
    reason: str


class Remembered(Reply):
    id: str
    outcome: str


class Ingested(Reply):
    stored: int
    updated: int
    duplicates: int
    skipped: list[Skipped]
    hint: str | None = None


class _Memory(Reply):
    id: str
    kind: str
    text: str
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    memory_type: str
    tags: list[str]
    salience: int | None = None
    level: str | None = None
    url: str | None = None


class Counterpart(Reply):
    role: str
    text: str


class Version(Reply):
    id: str
    text: str
    valid_from: datetime
    valid_to: datetime | None


class Outdated(Version):
    now: Version


class Folded(Reply):
    id: str
    text: str


class Hit(_Memory):
    """A memory that was recalled. Its `text` is its best passage."""

    role: str
    score: float
    counterpart: Counterpart | None
    replaced: list[Version] = []
    outdated: list[Outdated] = []
    shown_at: str | None = None
    folded: Folded | None = None
    diagnostics: dict[str, float] | None = None
    why: dict[str, float] | None = None


class Recalled(Results[Hit]):
    confident: bool
    confidence: float
    retrieval_mode: str
    tracking_id: str
    hint: str | None = None
    diagnostics: dict[str, Any] | None = None


class _Record(_Memory):
    importance: float
    category: str = "episodic"
    tier: str | None = None
    uses: int = 0
    pinned: bool = False
    merged_into: str | None = None


class Listed(_Record):
    shown: str | None = None
    hook: str | None = None
    type: str | None = None
    truncated: bool
    score: float | None = None


class Page(Results[Listed]):
    cursor: str | None = None
    hint: str | None = None


class Alike(Listed):
    similarity: float
    same: bool


class Similar(Results[Alike]):
    cursor: str | None = None
    hint: str | None = None


class Entity(Reply):
    name: str
    kind: str


class Link(Reply):
    id: str
    weight: float
    uses: float
    permanent: bool


class Written(Reply):
    text: str
    by: str


class Part(Reply):
    role: str
    kind: str
    text: str


class Revision(Reply):
    revision: int
    type: str
    hook: str
    body: str
    memory_type: str
    tags: list[str]
    at: datetime
    replaced_at: datetime


class Whole(_Record):
    """A memory of any kind. The fields that its kind does not have are None or empty."""

    uuid: UUID
    created_at: datetime
    updated_at: datetime
    last_active_at: datetime | None = None
    feedback: dict[str, int] = {}
    group_id: str = "technical"
    entities: list[Entity] = []
    links: list[Link] = []
    levels: dict[str, Written] = {}
    merged: list[str] = []
    sources: list[str] = []
    supersedes: list[str] = []
    superseded_by: str | None = None
    files: list[str] = []

    # An episode's.
    user: str | None = None
    assistant: str | None = None
    parts: list[Part] = []
    commands: list[str] = []
    errors: list[str] = []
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

    # A note's.
    hook: str | None = None
    body: str | None = None
    type: str | None = None
    revision: int | None = None
    revisions: list[Revision] = []

    # A web page's.
    title: str | None = None

    # A fact's.
    role: str | None = None
    valid_from: datetime | None = None
    valid_to: datetime | None = None
    recorded_at: datetime | None = None
    retracted_at: datetime | None = None

    # A timeline entry's.
    precision: str | None = None
    retellings: list[str] = []
    commit: str | None = None
    author: str | None = None

    # A summary's.
    written_by: str | None = None


class Fetched(Results[Whole]):
    skipped: list[Skipped]


class Affected(Reply):
    id: str
    text: str | None = None


class Forgotten(Reply):
    forgotten: int
    derived: int = 0
    ids: list[str]
    dry_run: bool
    derived_memories: list[Affected] = []
    current_again: list[Affected] = []
    skipped: list[Skipped] = []
    skills: list[str] = []
    derived_skills: list[str] = []
    hint: str | None = None


class Reinforced(Reply):
    recorded: int
    ids: list[str]
    skipped: list[Skipped]
    links: int = 0


class Merged(Reply):
    id: str
    into: str | None
    outcome: str
    rewritten: bool = False


class Consolidated(Reply):
    summaries: int
    episodes: int
    ids: list[str]
    queued: int
    dry_run: bool
    hint: str | None = None


class Decayed(Reply):
    links_removed: int
    retrievals_removed: int
    sessions_queued: int
    by_level: dict[str, int]
    by_tier: dict[str, int]
    half_life_days: float
    dry_run: bool


class Stats(Reply):
    user_id: str
    total: int
    by_kind: dict[str, int]
    by_type: dict[str, int]
    by_category: dict[str, int]
    by_tier: dict[str, int]
    by_level: dict[str, int]
    pinned: int
    uses: int
    average_importance: float | None
    average_salience: float | None
    oldest_at: datetime | None
    newest_at: datetime | None
    feedback: dict[str, int]
    hint: str | None = None


class BrainLink(Link):
    source: str


class BrainState(Reply):
    working: list[Listed]
    session: list[Listed]
    long_term: list[Listed]
    links: list[BrainLink]
    stats: Stats


class ContextSummary(Reply):
    total: int
    by_type: dict[str, list[Listed]]
    hint: str | None = None


class JobGroup(Reply):
    kind: str
    parked: bool
    cause: str | None
    jobs: int
    next_try: datetime | None


class ModelState(Reply):
    provider: str
    model: str | None
    problem: str | None


class Spend(Reply):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class LlmState(ModelState):
    daily_calls: int
    today: Spend


class Status(Reply):
    pending_jobs: int
    failed_jobs: int
    memories: dict[str, int]
    retrieval_mode: str
    configured_mode: str = "hybrid"
    version: str = ""
    jobs: list[JobGroup] = []
    embedder: ModelState | None = None
    reranker: ModelState | None = None
    llm: LlmState | None = None
    worker: bool = True
    skill_drafts: int = 0
