"""The request of a recall: its query, its filter and its options."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from afterword.config.fields import Effort
from afterword.core import limits
from afterword.memory.filters import Filter, LevelNumber
from afterword.schemas.recall import Mode
from afterword.schemas.requests import Listed, NotEmpty, PathText, any_case

MOST_RESULTS = 200
Order = Literal["memory", "passage"]
Query = Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS), NotEmpty]


class RecallOptions(Filter):
    effort: Annotated[Effort, any_case(Effort)] | None = None
    """`deep` adds the cross-encoder. The default is a setting, and `fast` if that is unset."""
    mode: Annotated[Mode, any_case(Mode)] = "hybrid"
    """`lexical` searches by words alone, and `semantic` by meaning."""
    session_focus: Annotated[list[PathText], Field(max_length=limits.LIST_ITEMS), Listed] = []
    """Terms that lift the memories which hold them. They never filter."""
    knowledge: bool = True
    """false leaves out the facts and notes that were derived from turns, and their history."""


class RecallRequest(RecallOptions):
    query: Query
    limit: Annotated[int, Field(ge=1, le=MOST_RESULTS)] = 10
    max_tokens: Annotated[int, Field(ge=1)] = 2000
    """The budget for all the results' texts together, at four bytes a token."""
    order: Annotated[Order, any_case(Order)] = "memory"
    """`passage` ranks passages, and gives the best ones whole, even several of one turn."""
    include_diagnostics: bool = False
    """Adds `why` to each result, and the ranking signals behind it."""
    start_level: Annotated[LevelNumber, Field(le=3)] = 0
    """From 1 to 3, results are shown at that level, and only those that match in full."""
