"""Restores statements, links and lessons: what was read from the memories and learned of them."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from afterword.core.batches import batches_of
from afterword.facts import ledger
from afterword.facts.projection import settle
from afterword.facts.statements import LedgerEntry, digest
from afterword.index import bm25
from afterword.lifecycle import secrets
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import Line
from afterword.lifecycle.archive.restore_state import RestoreState
from afterword.summaries import consolidation, summary_rows
from afterword.text.terms import terms_of

_BATCH = 200


class StatementRestorer:
    """Enters all statements at the end, since one may name the key of another that comes later."""

    def __init__(self, state: RestoreState) -> None:
        self._state = state
        self._entries: list[LedgerEntry] = []
        self._keys: dict[int, int] = {}
        """Maps each key in the file to this user's, since a key is salted with its user."""

    async def restore(self, batch: Sequence[lines.StatementLine]) -> None:
        state, stored_ids = self._state, self._state.stored_ids
        for line in batch:
            identity = (line.body.kind, line.body.claim.identity)
            self._keys[digest(state.header.user_id, *identity)] = digest(state.user_id, *identity)
            # A note that has left the project is still to be read again.
            sources = [line.source_id, *line.context_ids]
            if line.project_id in state.projects and state.supports(sources):
                statement = replace(
                    line.body,
                    source_id=stored_ids[line.source_id],
                    context_ids=tuple(stored_ids[source_id] for source_id in line.context_ids),
                    error_id=stored_ids.get(line.error_id or 0),
                )
                place = (line.key, state.project(line.project_id), line.at, line.recorded_at)
                memory_id = stored_ids.get(line.memory_id or 0)
                entry = LedgerEntry(0, statement, *place, line.by_llm, memory_id, line.ended_at)
                self._entries.append(entry)

    async def finish(self) -> None:
        """Enters the statements. Beside others, or without some of its own, a fact may change."""
        state, parts = self._state, batches_of(list(map(self._rekeyed, self._entries)), _BATCH)
        for part in parts:
            await ledger.add(state.db, state.user_id, part)
        for part in [] if state.is_exact else parts:
            await settle(state.db, state.scope, await ledger.of_keys(state.db, state.user_id, part))

    def _rekeyed(self, entry: LedgerEntry) -> LedgerEntry:
        keys, statement = self._keys, entry.statement
        replaces = frozenset(keys.get(key, key) for key in statement.claim.replaces)
        statement = replace(statement, claim=replace(statement.claim, replaces=replaces))
        return replace(entry, key=keys.get(entry.key, entry.key), statement=statement)


async def restore_relations(state: RestoreState, batch: Sequence[Line]) -> None:
    """Restores the rows that join two memories, if one of them is new and neither is missing."""
    rows = []
    for row in batch:
        columns = lines.RELATIONS[type(row)]
        ends = {name: file_id for name in columns if (file_id := getattr(row, name)) is not None}
        if not all(file_id in state.stored_ids for file_id in ends.values()):
            continue
        needed = all if isinstance(row, lines.SummarySource | lines.MergedWording) else any
        if needed(file_id in state.new for file_id in ends.values()):
            stored = {name: state.stored_ids[file_id] for name, file_id in ends.items()}
            if isinstance(row, lines.Link):
                stored["low_id"], stored["high_id"] = sorted(stored.values())
            rows.append((row, dict.fromkeys(columns) | stored))
    await state.insert(rows, "ON CONFLICT DO NOTHING")


async def finish_redactions(state: RestoreState) -> None:
    """Updates the tombstones and summaries of redacted turns. Call it last, when both are in."""
    turns = {
        state.stored_ids[n]: texts for n, texts in state.redactions.turns.items() if n in state.new
    }
    for uuid, before, after in turns.values():
        await secrets.keep_refused(state.db, state.user_id, uuid, before, after)
    summaries = await summary_rows.of_turns(state.db, state.user_id, turns)
    await consolidation.rewrite(state.db, state.scope, list(set(summaries.values())))


async def rehash_lessons(state: RestoreState) -> None:
    """Hashes the terms of judged queries for the new user, as far as a passage holds them."""
    db, user_id, former_user = state.db, state.user_id, state.header.user_id
    if former_user == user_id:
        return
    judged = await db.fetch(
        """
        SELECT memory_id, id, terms FROM feedback
        WHERE user_id = $1 AND memory_id = ANY($2) AND terms <> '{}'
        """,
        *(user_id, [state.stored_ids[file_id] for file_id in state.new]),
    )
    if not judged:
        return
    words: set[str] = set()
    cursor = await db.cursor("SELECT text FROM passages WHERE user_id = $1", user_id)
    while texts := await cursor.fetch(_BATCH):
        words.update(await asyncio.to_thread(terms_of, "\n".join(row[0] for row in texts)))
    rehashed = {bm25.term_id(former_user, word): bm25.term_id(user_id, word) for word in words}
    await db.executemany(
        "UPDATE feedback SET terms = $4 WHERE user_id = $1 AND memory_id = $2 AND id = $3",
        [(user_id, *row[:2], [rehashed.get(term, term) for term in row[2]]) for row in judged],
    )
