"""Enters a note or a timeline entry that a request stored in the ledger, beside what it repeats."""

import asyncio
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.core.times import TICK
from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.extraction import deduplication
from afterword.extraction.deduplication import Judge, LlmJudge
from afterword.extraction.english import dates, happenings, preferences, text_similarity
from afterword.extraction.english.entities import entities_of
from afterword.facts import derived_memories, ledger, updates
from afterword.facts.claims import Claim
from afterword.facts.forget import READ_JOB
from afterword.facts.statements import LedgerEntry, Span, Statement, digest
from afterword.inference.extraction_models import Ner
from afterword.memory import writer
from afterword.memory.records import note_text
from afterword.text.english.personal import is_personal

_ENTITY_CHARS = 600


class _Curated(NamedTuple):
    id: int
    kind: str
    project_id: int
    at: datetime
    updated_at: datetime
    hook: str | None
    """The note's hook, or None if that was taken from the body."""
    body: str
    is_timed: bool
    """Whether the entry's time was given to the minute."""
    replaces_at: datetime | None
    """The time of what a request had it supersede."""
    is_mirrored: bool
    """Whether a file or a commit holds the memory too, and would store it again."""
    is_folded: bool

    @property
    def may_match(self) -> bool:
        return not (self.is_mirrored or self.replaces_at or self.is_folded)


async def reconcile(
    database: Database,
    scope: Scope,
    memory_id: int,
    judge: Judge,
    ner: Ner | None = None,
    later_judge: Judge | None = None,
) -> bool:
    """Reconciles a memory, and says whether that is done.

    `later_judge`, the LLM, gets a job if it has a pair to see.
    """
    user_id, second_opinion = scope.user_id, isinstance(judge, LlmJudge)
    async with database.connection() as db:
        memory = await _load(db, user_id, memory_id)
        attached = await ledger.of_memories(db, user_id, [memory_id])
    if memory is None:
        return True
    current = _entry_for(scope, memory)
    strays = _strays(current, attached, memory.updated_at)
    if agreeing := [entry for entry in attached if not entry.is_curated and entry not in strays]:
        current = replace(current, key=agreeing[-1].key)
    same = [
        s for s in attached if s.statement.source_id == memory_id and _says(s) == _says(current)
    ]
    if same and not second_opinion:
        return True
    current = same[-1] if same else current
    if memory.may_match:
        [current] = await deduplication.matched(database, user_id, judge, [current])
    again = later_judge and await deduplication.neighbours(database, user_id, later_judge, current)
    entities = None
    if not second_opinion:
        entities = await asyncio.to_thread(entities_of, memory.body[:_ENTITY_CHARS], ner)
    async with database.writing(user_id) as db:
        read = {memory_id: (memory.updated_at, memory.project_id)}
        if not await updates.unchanged(db, user_id, read):
            return False
        if entities is not None:
            await derived_memories.set_mentions(db, user_id, {memory_id: entities})
            await _label(db, user_id, memory)
        if again and memory.may_match:
            await jobs.enqueue(db, user_id, READ_JOB, [memory_id])
        if current not in same:
            await ledger.detach(db, user_id, strays)
            going = await ledger.of_sources(db, user_id, [memory_id])
            await updates.swap(db, scope, going, [current], attached)
    return True


def _says(entry: LedgerEntry) -> tuple[object, ...]:
    return entry.statement.text, entry.project_id, entry.at


def _strays(
    current: LedgerEntry, attached: list[LedgerEntry], edited_at: datetime
) -> list[LedgerEntry]:
    """Returns the turns' statements that joined a note by its old wording, after it was edited."""
    wordings = {entry.statement.text for entry in attached if entry.is_curated}
    if wordings <= {current.statement.text}:
        return []
    return [entry for entry in attached if not entry.is_curated and entry.recorded_at > edited_at]


def _entry_for(scope: Scope, memory: _Curated) -> LedgerEntry:
    text = note_text(memory.hook, memory.body) if memory.hook else memory.body
    is_long = len(text) > text_similarity.LONGEST_CHARS
    if memory.kind == "timeline":
        when = dates.span_of(scope.day_of(memory.at), "day", scope.zone)
        when = Span(memory.at, memory.at + TICK, "time") if memory.is_timed else when
        claim = Claim() if is_long else happenings.claim_of(text)
        statement = Statement("timeline", text, "", memory.id, True, claim, when)
    else:
        claim = Claim(whole=False)
        if not (is_long or memory.is_mirrored):
            claim = preferences.of_note(memory.body, memory.hook or "")
        statement = Statement(
            "note", text[: text_similarity.LONGEST_CHARS], "", memory.id, True, claim
        )
    at = max(memory.at, memory.replaces_at + TICK) if memory.replaces_at else memory.at
    key = digest(scope.user_id, memory.id, text)
    return LedgerEntry(0, statement, key, memory.project_id, at, scope.now, memory_id=memory.id)


async def _load(db: Connection, user_id: str, memory_id: int) -> _Curated | None:
    row = await db.fetchrow(
        """
        SELECT m.id, m.kind, m.project_id, m.at, m.updated_at,
               CASE WHEN n.hook_digest IS NOT NULL THEN n.hook END, coalesce(n.body, h.text),
               (h.precision = 'time' AND m.at <> m.created_at AND h.commit IS NULL) IS TRUE,
               (SELECT max(at) FROM memories
                WHERE user_id = $1 AND superseded_by = m.id AND NOT inferred_end),
               h.commit IS NOT NULL OR (m.kind = 'note' AND EXISTS (
                   SELECT FROM turn_identities WHERE user_id = $1 AND memory_id = m.id
               )),
               m.merged_into IS NOT NULL
        FROM memories m
        LEFT JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        LEFT JOIN happenings h ON (h.user_id, h.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.id = $2 AND NOT m.derived AND m.kind IN ('note', 'timeline')
        """,
        *(user_id, memory_id),
    )
    return _Curated(*row) if row else None


async def _label(db: Connection, user_id: str, memory: _Curated) -> None:
    """A timeline entry got its group when it was stored."""
    if memory.kind == "note":
        await writer.set_personal(db, user_id, memory.id, is_personal(memory.body[:2000]))
