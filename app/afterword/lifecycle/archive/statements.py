"""Restores what was read from the memories, and what was learned of them."""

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
from afterword.lifecycle.archive.restore_state import Restoring
from afterword.summaries import consolidation, summary_rows
from afterword.text.terms import terms_of

_BATCH = 200


class Statements:
    """They are entered together, since one's key can be another's, before or after it."""

    def __init__(self, run: Restoring) -> None:
        self._run = run
        self._entered: list[LedgerEntry] = []
        self._keys: dict[int, int] = {}
        """A key is salted with its user."""

    async def restore(self, batch: Sequence[lines.StatementLine]) -> None:
        run = self._run
        for own in batch:
            what = (own.body.kind, own.body.claim.identity)
            self._keys[digest(run.header.user_id, *what)] = digest(run.user_id, *what)
            # A note that has left the project is still to be read again.
            if own.project_id in run.projects and run.supports([own.source_id, *own.context_ids]):
                said = replace(
                    own.body,
                    source_id=run.here[own.source_id],
                    context_ids=tuple(run.here[number] for number in own.context_ids),
                    error_id=run.here.get(own.error_id or 0),
                )
                place = (own.key, run.project(own.project_id), own.at, own.recorded_at, own.by_llm)
                memory_id = run.here.get(own.memory_id or 0)
                self._entered.append(LedgerEntry(0, said, *place, memory_id, own.ended_at))

    async def finish(self) -> None:
        """Beside other statements, or without some of its own, a fact may end or hold again."""
        run, parts = self._run, batches_of(list(map(self._rekeyed, self._entered)), _BATCH)
        for part in parts:
            await ledger.add(run.db, run.user_id, part)
        for part in [] if run.is_exact else parts:
            await settle(run.db, run.scope, await ledger.of_keys(run.db, run.user_id, part))

    def _rekeyed(self, own: LedgerEntry) -> LedgerEntry:
        keys, said = self._keys, own.statement
        replaces = frozenset(keys.get(key, key) for key in said.claim.replaces)
        said = replace(said, claim=replace(said.claim, replaces=replaces))
        return replace(own, key=keys.get(own.key, own.key), statement=said)


async def restore_relations(run: Restoring, batch: Sequence[Line]) -> None:
    """Those of which one end is new, and none is missing."""
    rows = []
    for row in batch:
        ends = {name: getattr(row, name) for name in lines.RELATIONS[type(row)]}
        numbers = [number for number in ends.values() if number is not None]
        here = {name: number and run.here.get(number) for name, number in ends.items()}
        needed = all if isinstance(row, lines.SummarySource | lines.MergedWording) else any
        if all(n in run.here for n in numbers) and needed(n in run.new for n in numbers):
            if isinstance(row, lines.Link):
                here = dict(zip(here, sorted(run.here[n] for n in numbers), strict=True))
            rows.append((row, here))
    await run.insert(rows, "ON CONFLICT DO NOTHING")


async def finish_redactions(run: Restoring) -> None:
    """Call it last, when the file's tombstones and the summaries' sources are in."""
    turns = {run.here[n]: texts for n, texts in run.redactions.turns.items() if n in run.new}
    for uuid, before, after in turns.values():
        await secrets.keep_refused(run.db, run.user_id, uuid, before, after)
    summaries = await summary_rows.of_turns(run.db, run.user_id, turns)
    await consolidation.rewrite(run.db, run.scope, list(set(summaries.values())))


async def respell_lessons(run: Restoring) -> None:
    """A judged query's words are hashed with their user. Those that a passage holds are found."""
    db, user_id, former = run.db, run.user_id, run.header.user_id
    if former == user_id:
        return
    judged = await db.fetch(
        """
        SELECT memory_id, id, terms FROM feedback
        WHERE user_id = $1 AND memory_id = ANY($2) AND terms <> '{}'
        """,
        *(user_id, [run.here[number] for number in run.new]),
    )
    if not judged:
        return
    words: set[str] = set()
    cursor = await db.cursor("SELECT text FROM passages WHERE user_id = $1", user_id)
    while texts := await cursor.fetch(_BATCH):
        words.update(await asyncio.to_thread(terms_of, "\n".join(row[0] for row in texts)))
    spelled = {bm25.term_id(former, word): bm25.term_id(user_id, word) for word in words}
    await db.executemany(
        "UPDATE feedback SET terms = $4 WHERE user_id = $1 AND memory_id = $2 AND id = $3",
        [(user_id, *row[:2], [spelled.get(term, term) for term in row[2]]) for row in judged],
    )
