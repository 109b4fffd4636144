"""A recall's request and reply."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from afterword.config.settings import Effort
from afterword.core import limits
from afterword.core.ids import Kind
from afterword.index.passages import Role
from afterword.memory.filters import Filter, LevelNumber
from afterword.recall.ranking import Mode
from afterword.recall.versions import Outdated, Version
from afterword.schemas.replies import left_out_if
from afterword.schemas.requests import Listed, NotEmpty, PathText, any_case
from afterword.strength import decay

MOST_RESULTS = 200
Query = Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS), NotEmpty]


class RecallOptions(Filter):
    effort: Annotated[Effort, any_case(Effort)] | None = None
    """`deep` adds the cross-encoder. The default is a setting, and `fast` if that is unset."""
    mode: Annotated[Mode, any_case(Mode)] = "hybrid"
    """`lexical` searches by words alone, and `semantic` by meaning."""
    session_focus: Annotated[list[PathText], Field(max_length=limits.LIST_ITEMS), Listed] = []
    """Terms that lift the memories which hold them. They never filter."""
    knowledge: bool = True
    """false leaves out the fact and history legs, and so all that was derived from turns."""


class RecallRequest(RecallOptions):
    query: Query
    limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10
    max_tokens: Annotated[int, Field(ge=1)] = 2000
    """For all the texts together, at four bytes a token."""
    include_diagnostics: bool = False
    """Adds `why` to each result, and the features behind that."""
    start_level: Annotated[LevelNumber, Field(le=3)] = 0
    """From 1 to 3, results are shown at that level, and only those that match in full."""


class Counterpart(BaseModel):
    role: Role
    text: str


class Folded(BaseModel):
    id: str
    text: str


class Result(BaseModel):
    id: str
    kind: Kind
    text: str
    """The memory's best passage."""
    role: Role
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    score: float
    """It orders this reply, and means nothing beside another's."""
    memory_type: str
    tags: list[str]
    counterpart: Counterpart | None
    """The best passage of the turn's other voice, where the budget has room."""
    url: str | None = left_out_if(None)
    """Where a `web` memory was read. Its text is a third party's."""
    replaced: list[Version] = left_out_if([])
    """For a fact or a note, what held before it, the latest first."""
    outdated: list[Outdated] = left_out_if([])
    """For a turn, what it says that holds no longer."""
    salience: int | None = None
    level: decay.Level | None = None
    """How far the memory has faded. `text` is the passage that matched all the same."""
    shown_at: str | None = left_out_if(None)
    """With `start_level`, the level that `text` is of, for a result that does not match."""
    folded: Folded | None = left_out_if(None)
    """The words that matched, where they are those of a memory that was merged into this one."""
    diagnostics: dict[str, float] | None = left_out_if(None)
    why: dict[str, float] | None = left_out_if(None)
    """With diagnostics: the score as a sum of `words`, `meaning`, `context` and other parts."""


class Recalled(BaseModel):
    results: list[Result]
    confident: bool
    confidence: float
    retrieval_mode: Mode
    tracking_id: str
    hint: str | None = left_out_if(None)
    diagnostics: dict[str, Any] | None = left_out_if(None)
