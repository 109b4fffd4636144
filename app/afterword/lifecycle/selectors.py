"""Selectors: the ways to say what to forget. Each also takes the filter, which narrows it."""

import asyncio
from dataclasses import replace
from datetime import timedelta
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from afterword.core import limits
from afterword.core.batches import batches_of
from afterword.core.errors import Invalid
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.memory import records
from afterword.memory.filters import DateRange, Filter, Importance, Reach
from afterword.schemas.memories import AnyMemory, Summary
from afterword.schemas.requests import Name, NotEmpty, Number, Tags
from afterword.text.patterns import compile_pattern

_READ_AT_ONCE = 200


class Selector(Filter):
    dry_run: bool = False
    """Says what would go, and changes nothing."""

    async def narrow(self, db: Connection, scope: Scope, ids: list[MemoryId]) -> list[MemoryId]:
        """Drops from the selected memories those that SQL alone cannot rule out."""
        return ids

    def reach(self, project_ids: tuple[int, ...] | None) -> Reach | None:
        """Returns the loops, scripts and skills that the selector selects."""
        return None


class _SparingPins(Selector):
    async def narrow(self, db: Connection, scope: Scope, ids: list[MemoryId]) -> list[MemoryId]:
        """Spares pins, and the sources of a pinned memory or of an accepted skill."""
        rows = await db.fetch(
            """
            SELECT spared.id FROM memories m, LATERAL (
                SELECT m.id
                UNION ALL SELECT unnest(source_id || context_ids) FROM statements
                WHERE user_id = $1 AND memory_id = m.id AND m.derived
                -- A note that is its twin would take it along.
                UNION ALL SELECT twin.memory_id FROM statements s, statements twin
                WHERE (s.user_id, twin.user_id, s.memory_id) = ($1, $1, m.id) AND m.derived
                  AND twin.source_id = s.source_id
                UNION ALL SELECT source_id FROM web_pages WHERE user_id = $1 AND memory_id = m.id
                UNION ALL SELECT source_id FROM summary_sources
                WHERE user_id = $1 AND memory_id = m.id
            ) spared
            WHERE m.user_id = $1 AND m.pinned_at IS NOT NULL
            UNION ALL
            SELECT source.source_id FROM skills s
            JOIN skill_texts t ON (t.user_id, t.skill_id) = ($1, s.id)
            JOIN skill_sources source ON (source.user_id, source.text_id) = ($1, t.id)
            WHERE s.user_id = $1 AND t.accepted AND t.author <> 'user' AND NOT s.rejected
            """,
            scope.user_id,
        )
        spared = {row[0] for row in rows}
        return [memory_id for memory_id in ids if memory_id.number not in spared]


class ByAge(_SparingPins):
    days: Annotated[float, Field(ge=0, le=100_000), Number]
    """Memories whose event is older than this."""

    def selection(self, scope: Scope, project_ids: tuple[int, ...] | None) -> Selection:
        selection = super().selection(scope, project_ids)
        cutoff = scope.now - timedelta(days=self.days)
        return replace(selection, until=min(cutoff, selection.until or cutoff))


class ByImportance(_SparingPins):
    threshold: Importance
    """Memories less important than this."""

    def selection(self, scope: Scope, project_ids: tuple[int, ...] | None) -> Selection:
        return replace(super().selection(scope, project_ids), importance_below=self.threshold)


class ByTags(Selector):
    tags: Annotated[Tags, Field(min_length=1)]


class ByDate(Selector, DateRange):
    pass


class BySession(Selector):
    session_id: Name


class Everything(Selector):
    confirm: Name
    """The `user_id`, once more."""

    def selection(self, scope: Scope, project_ids: tuple[int, ...] | None) -> Selection:
        if self.confirm != scope.user_id:
            raise Invalid.field("confirm", f"must be the user_id, {scope.user_id!r}")
        return super().selection(scope, project_ids)

    def reach(self, project_ids: tuple[int, ...] | None) -> Reach:
        return Reach(project_ids)


class ByPattern(Selector):
    pattern: Annotated[str, StringConstraints(max_length=limits.PATTERN_CHARS), NotEmpty]
    """An RE2 regular expression, found anywhere in a memory or its earlier revisions."""

    @field_validator("pattern")
    @classmethod
    def _selects_something(cls, pattern: str) -> str:
        if compile_pattern(pattern).search(""):
            raise ValueError("it matches an empty text, and so everything; use /forget/all")
        return pattern

    async def narrow(self, db: Connection, scope: Scope, ids: list[MemoryId]) -> list[MemoryId]:
        matching: list[MemoryId] = []
        summaries: list[Summary] = []
        for batch in batches_of([memory_id.number for memory_id in ids], _READ_AT_ONCE):
            memories = await records.load(db, scope.user_id, batch)
            found = await asyncio.to_thread(self._matching, memories)
            matching += [MemoryId.parse(memory.id) for memory in found]
            summaries += [memory for memory in found if isinstance(memory, Summary)]
        going = set(map(str, matching))
        outdated = {summary.id for summary in summaries if self._only_quotes(summary, going)}
        return [memory_id for memory_id in matching if str(memory_id) not in outdated]

    def reach(self, project_ids: tuple[int, ...] | None) -> Reach:
        return Reach(project_ids, compile_pattern(self.pattern).search)

    def _matching(self, memories: list[AnyMemory]) -> list[AnyMemory]:
        pattern = compile_pattern(self.pattern)
        return [memory for memory in memories if any(map(pattern.search, memory.texts()))]

    def _only_quotes(self, summary: Summary, going: set[str]) -> bool:
        """Says whether the summary matches by a turn that goes, and so is worded again anyway."""
        given = [level.text for level in summary.levels.values() if level.by == "user"]
        pattern = compile_pattern(self.pattern)
        return not (going.isdisjoint(summary.sources) or any(map(pattern.search, given)))
