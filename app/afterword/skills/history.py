"""Reads the latest turns to mine for skills, a batch at a time and under no lock."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence

from afterword.capture.attribution import without_pastes
from afterword.capture.turns import stored_parts
from afterword.core.batches import batches_of
from afterword.db.connection import Connection, Database, Row
from afterword.memory import identities
from afterword.skills.evidence import Origin
from afterword.skills.findings import Evidence, ReadTurn

MOST_TURNS = 10_000
_BATCH = 250
# A longer part is a paste or a script. It is left out whole, since a cut could make quoted text
# pass for the speaker's own.
_LONGEST_PART = 6_000
_ERROR_CHARS = 500
# An id this long is a UUID or the like, and so means the same turn in every session.
_UNIQUE_ID_CHARS = 20


async def read(
    database: Database, user_id: str, project_ids: Sequence[int] | None
) -> tuple[Evidence, dict[int, Origin]]:
    """Returns the evidence in the latest turns, and those turns by their ids."""
    async with database.connection() as db:
        turns = await _latest(db, user_id, project_ids)
        roots = _root_sessions(await _forks(db, user_id, turns))
    evidence, places = Evidence(), Counter[str]()
    origins = []
    for order, turn in enumerate(turns):
        session = roots.get(turn["session_id"], turn["session_id"])
        places[session] += 1
        origins.append(Origin(turn["id"], turn["project_id"], session, order, places[session], ""))
    for batch in batches_of(origins, _BATCH):
        async with database.connection() as db:
            rows = await _parts(db, user_id, [origin.memory_id for origin in batch])
        await asyncio.to_thread(_add, evidence, batch, rows)
    return evidence, {origin.memory_id: origin for origin in origins}


async def _latest(db: Connection, user_id: str, project_ids: Sequence[int] | None) -> list[Row]:
    """Returns turns oldest first, chosen round-robin so that no project crowds out the others."""
    return await db.fetch(
        """
        WITH chosen AS MATERIALIZED (
            SELECT id, project_id, session_id, at FROM memories
            WHERE user_id = $1 AND kind = 'episode' AND session_id IS NOT NULL
              AND (project_id = ANY($2) OR $2 IS NULL)
            ORDER BY row_number() OVER (PARTITION BY project_id ORDER BY at DESC, id DESC), id DESC
            LIMIT $3
        )
        SELECT c.id, c.project_id, c.session_id, e.turn_id, e.parent_id
        FROM chosen c JOIN episodes e ON (e.user_id, e.memory_id) = ($1, c.id) ORDER BY c.at, c.id
        """,
        *(user_id, project_ids, MOST_TURNS),
    )


async def _forks(db: Connection, user_id: str, turns: Sequence[Row]) -> list[tuple[str, str]]:
    """Returns the pairs of sessions of which one continues or repeats a turn of the other."""
    pairs: list[tuple[str, str]] = []
    first_in: dict[str, str] = {}
    for turn in turns:
        for name in (turn["turn_id"], turn["parent_id"]):
            if name and len(name) >= _UNIQUE_ID_CHARS:
                pairs.append((first_in.setdefault(name, turn["session_id"]), turn["session_id"]))
    turn_ids = {(turn["session_id"], turn["turn_id"]) for turn in turns}
    parent_ids = {(turn["session_id"], turn["parent_id"]) for turn in turns if turn["parent_id"]}
    if not (outside := parent_ids - turn_ids):
        return pairs
    # A copied turn is stored once, and is known by its id in the fork too.
    key = await identities.hash_key(db, user_id)
    sessions: dict[bytes, str] = {}
    for session_id, parent_id in outside:
        identity = identities.named(key, "id", session_id, parent_id)
        sessions |= dict.fromkeys(identities.under_each_key(identity), session_id)
    rows = await db.fetch(
        """
        SELECT i.digest, m.session_id
        FROM turn_identities i JOIN memories m ON (m.user_id, m.id) = ($1, i.memory_id)
        WHERE i.user_id = $1 AND i.digest = ANY($2) ORDER BY m.id
        """,
        *(user_id, list(sessions)),
    )
    return pairs + [(original, sessions[digest]) for digest, original in rows]


def _root_sessions(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Maps each forked session to one session that stands for all its relatives (union-find)."""
    parents: dict[str, str] = {}

    def root(session: str) -> str:
        while session in parents:
            session = parents[session]
        return session

    for one, other in pairs:
        if (first := root(one)) != (second := root(other)):
            parents[second] = first
    return {session: root(session) for session in parents}


async def _parts(db: Connection, user_id: str, memory_ids: list[int]) -> dict[int, Row]:
    rows = await db.fetch(
        """
        SELECT e.memory_id, e.parser_version > 0 AS from_transcript,
               e.read_by_llm IS TRUE AS is_distilled,
               EXISTS (SELECT FROM web_pages WHERE user_id = $1 AND source_id = e.memory_id)
                   AS read_pages,
               (SELECT json_agg(json_build_array(kind, CASE
                           WHEN kind = 'error' THEN left(text, $4)
                           WHEN kind IN ('report', 'plan', 'answer') OR length(text) > $3 THEN ''
                           -- Others can write in a channel.
                           WHEN kind IN ('prompt', 'aside') AND e.origin = 'channel' THEN ''
                           ELSE text
                       END) ORDER BY place)
                FROM jsonb_array_elements(e.parts) WITH ORDINALITY AS p (part, place),
                     LATERAL (SELECT part ->> 0 AS kind, part ->> 1 AS text) fields) AS parts
        FROM episodes e JOIN memories m ON (m.user_id, m.id) = (e.user_id, e.memory_id)
        WHERE e.user_id = $1 AND e.memory_id = ANY($2) AND NOT m.undone
        """,
        *(user_id, memory_ids, _LONGEST_PART, _ERROR_CHARS),
    )
    return {row["memory_id"]: row for row in rows}


def _add(evidence: Evidence, origins: Sequence[Origin], rows: dict[int, Row]) -> None:
    for origin in origins:
        if row := rows.get(origin.memory_id):
            parts = list(map(without_pastes, stored_parts(row["parts"] or "[]")))
            read_others = row["read_pages"] or any(part.kind == "report" for part in parts)
            flags = (row["from_transcript"], read_others, row["is_distilled"])
            evidence.add(ReadTurn(origin, parts, *flags))
