"""The replies that describe a store: its statistics, its overviews and its status."""

from datetime import datetime

from afterword import __version__
from afterword.schemas.memories import Linked, Listed
from afterword.schemas.replies import Reply, left_out_if


class RecurringError(Reply):
    line: str
    """The line of the output that tells the error, as it last read."""
    sessions: int
    last_at: datetime
    last_id: str
    """The turn that last met it."""


class FileChange(Reply):
    """What one session did to a file."""

    session_id: str
    path: str
    at: datetime
    """The time of the last turn that changed the file."""
    branch: str | None
    turn_ids: list[str]
    asked: str
    """The request that led to the first change."""
    said: str | None
    """What the agent's reply said of the file."""


class TaggedNote(Reply):
    id: str
    kind: str
    """`rule`, `decision` or `pitfall`."""
    text: str
    at: datetime


class FileHistory(Reply):
    path: str
    """The path from the project's root, if that is known."""
    results: list[FileChange]
    total: int
    notes: list[TaggedNote]
    """The decisions and traps that concern the file."""
    cursor: str | None = None
    hint: str | None = left_out_if(None)


class Stats(Reply):
    """Counts of episodes, notes, web pages and stored timeline entries.

    Only `by_kind` counts the other kinds too.
    """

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
    recurring_errors: list[RecurringError] = left_out_if([])
    """The errors that the most sessions met. `/api/brain` leaves them out."""
    more_recurring_errors: int = left_out_if(0)
    """How many others `/api/errors` lists."""
    hint: str | None = left_out_if(None)


class ContextSummary(Reply):
    total: int
    """How many memories the filter selects."""
    by_type: dict[str, list[Listed]]
    """The memories of each type, strongest first. A faded memory's `text` is that of its level."""
    hint: str | None = left_out_if(None)


class BrainLink(Linked):
    source: str
    """The memory that is linked to `id`."""


class Brain(Reply):
    working: list[Listed]
    session: list[Listed]
    long_term: list[Listed]
    links: list[BrainLink]
    """The links of the memories in the three tiers."""
    stats: Stats


class JobGroup(Reply):
    kind: str
    parked: bool
    """Parked jobs are not tried again until `/api/retry`."""
    cause: str | None
    jobs: int
    next_try: datetime | None


class ModelState(Reply):
    provider: str
    model: str | None
    problem: str | None
    """The problem that the server sees. One that a worker meets is reported with its jobs."""


class Spend(Reply):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class LlmState(ModelState):
    daily_calls: int
    today: Spend
    """What all users together have spent today, since they share the cap."""


class DistilState(Reply):
    unread: int
    """How many of the user's turns no model has read."""
    failure: str | None
    """Why the last reader gave up, if it did."""
    daily_calls: int
    today: Spend


class Status(Reply):
    pending_jobs: int
    failed_jobs: int
    memories: dict[str, int]
    retrieval_mode: str
    configured_mode: str = "hybrid"
    """What `retrieval_mode` is once the models are loaded."""
    version: str = __version__
    jobs: list[JobGroup] = []
    embedder: ModelState | None = None
    reranker: ModelState | None = None
    llm: LlmState | None = None
    """This is null unless an LLM provider was chosen."""
    distil: DistilState | None = None
    worker: bool = True
    """Whether a worker listens for jobs."""
    skill_drafts: int = 0
    """How many new skills and revisions wait to be accepted or rejected."""
