"""The filter on memories that recall, list, search, export and forget all take."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from afterword.core import limits
from afterword.core.errors import Invalid
from afterword.core.ids import Kind
from afterword.core.scope import Scope
from afterword.index.selection import Condition, Selection
from afterword.memory.importance import AnyMemoryType
from afterword.schemas.requests import (
    Listed,
    Name,
    Number,
    PathText,
    ProjectRequest,
    Tags,
    TimeText,
    any_case,
)
from afterword.strength import sql

Importance = Annotated[float, Field(ge=0, le=1), Number]
GroupName = Literal["personal", "technical"]
Group = Annotated[GroupName, any_case(GroupName)]


def _level_number(value: Any) -> Any:
    return value.strip().lstrip("Ll") if isinstance(value, str) else value


LevelNumber = Annotated[int, Field(ge=0, le=4), Number, BeforeValidator(_level_number)]
"""A level, written as 0 to 4 or as `L0` to `L4`."""


class Filter(ProjectRequest):
    kinds: Annotated[list[Annotated[Kind, any_case(Kind)]], Listed] = []
    """Without it, a list leaves out facts, mined timeline entries and summaries."""
    tags: Tags = []
    """Any one of them matches."""
    files: Annotated[list[PathText], Field(max_length=limits.LIST_ITEMS), Listed] = []
    """Turns that touched any of these. A path's end is enough."""
    branch: PathText | None = None
    """Turns on the git branch of exactly this name."""
    memory_type: Annotated[list[AnyMemoryType], Listed] = []
    session_id: Name | None = None
    exclude_session: Name | None = None
    since: TimeText | None = None
    """By when it happened, not when it was stored."""
    until: TimeText | None = None
    """A date alone includes that day."""
    as_of: TimeText | None = None
    """Hides what happened later, and shows a note or a fact that was superseded later."""
    group_id: Group | None = None
    min_importance: Importance | None = None
    """From 0 to 1, before any fading."""
    max_importance: Importance | None = None
    max_level: LevelNumber | None = None
    """Faded no further than this. 4, or `L4`, adds the memories that were merged into others."""
    min_salience: Annotated[float, Field(ge=0, le=100), Number] | None = None
    """Its strength now, from 0 to 100."""
    min_recalls: Annotated[int, Field(ge=0, le=10**9), Number] | None = None
    """Uses: fetches, helpful feedback and citations."""
    pinned: bool | None = None

    def selection(self, scope: Scope, project_ids: tuple[int, ...] | None) -> Selection:
        since, until = period(scope, self.since, self.until, "until")
        return Selection(
            user_id=scope.user_id,
            project_ids=project_ids,
            kinds=tuple(self.kinds),
            tags=tuple(tag.lower() for tag in self.tags),
            files=tuple(posixpath.normpath(f.replace("\\", "/")).lstrip("/") for f in self.files),
            branches=(self.branch,) if self.branch else (),
            memory_types=tuple(self.memory_type),
            session_id=self.session_id,
            exclude_session=self.exclude_session,
            since=since,
            until=until,
            as_of=scope.end_time(self.as_of) if self.as_of else None,
            group_id=self.group_id,
            min_importance=self.min_importance,
            max_importance=self.max_importance,
            folded_too=self.max_level == 4,
            conditions=tuple(self._on_strength(scope)),
        )

    def _on_strength(self, scope: Scope) -> Iterator[Condition]:
        if self.max_level is not None and self.max_level < 4:
            yield lambda param: f"{sql.level(param, scope)} <= {param(self.max_level)}"
        if least := self.min_salience:
            yield lambda param: sql.is_salient(param, scope, least)
        if self.min_recalls:
            yield lambda param: f"m.uses >= {param(self.min_recalls)}"
        if self.pinned is not None:
            yield lambda param: f"(m.pinned_at IS NOT NULL) = {param(self.pinned)}"


class DateRange(Filter):
    start: TimeText | None = None
    end: TimeText | None = None
    """A date alone includes that day."""

    def selection(self, scope: Scope, project_ids: tuple[int, ...] | None) -> Selection:
        if not (self.start or self.end):
            raise Invalid.field("start", "give `start`, `end` or both")
        if self.since or self.until:
            raise Invalid.field("since", "here the period is `start` and `end`")
        start, end = period(scope, self.start, self.end, "end")
        return replace(super().selection(scope, project_ids), since=start, until=end)


def period(
    scope: Scope, first: str | None, last: str | None, field: str
) -> tuple[datetime | None, datetime | None]:
    """Parses a period's two ends. `field` is blamed if they are the wrong way round."""
    start = scope.time(first) if first else None
    end = scope.end_time(last) if last else None
    if start and end and end < start:
        raise Invalid.field(field, "the period ends before it starts")
    return start, end


class Reach(NamedTuple):
    """The loops, scripts and skills that a forget selects, which no `Filter` covers."""

    project_ids: tuple[int, ...] | None
    matches: Callable[[str], object] | None = None
    """Tests a text. None selects all, and also the marks that deleted skills have left."""

    def takes(self, project_id: int, texts: Iterable[str]) -> bool:
        if self.project_ids is not None and project_id not in self.project_ids:
            return False
        return not self.matches or any(map(self.matches, texts))
