"""Reads and writes the summaries of sessions. Writers hold the user's lock.

A summary has no passages. It is found through its turns, so making one changes no other result.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from afterword.core import limits
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection
from afterword.memory import bodies, level_texts, writer
from afterword.memory.importance import as_type
from afterword.schemas.memories import Episode

CONDENSE_JOB = "condense"
"""The job that brings the summaries of a turn's session up to that turn."""


class Loss(NamedTuple):
    """The summaries that lose a source."""

    erased: set[int]
    rewritten: list[int]
    """The summaries that the user pinned or gave level texts, which are rewritten under their id.
    """
    last_turns: list[int]
    """The latest remaining turn of each erased summary."""


async def write(
    db: Connection,
    scope: Scope,
    summary_id: int,
    project_id: int,
    turns: Sequence[Episode],
    text: str,
) -> None:
    user_id, sources = scope.user_id, [turn.number for turn in turns]
    row = writer.MemoryRow(
        id=summary_id,
        kind="summary",
        project_id=project_id,
        at=turns[-1].at,
        user_words="",
        last_words="",
        session_id=turns[-1].session_id,
        memory_type=as_type(max(turns, key=lambda turn: turn.importance).memory_type),
        files=list(dict.fromkeys(path for turn in turns for path in turn.files))[: limits.IDS],
        derived=True,
        chars=len(text),
    )
    await writer.save(db, scope, [row])
    entities = {entity.name.lower() for turn in turns for entity in turn.entities}
    await writer.count_entities(db, user_id, {summary_id: len(entities)})
    await level_texts.outdate(db, user_id, [summary_id], given_too=False)
    mostly_personal = 2 * sum(turn.group_id == "personal" for turn in turns) > len(turns)
    await bodies.save_summary(db, user_id, summary_id, text, personal=mostly_personal)
    await db.execute(
        """
        INSERT INTO summary_sources AS s (user_id, source_id, memory_id, updated_at, importance)
        SELECT user_id, id, $2, updated_at, importance FROM memories
        WHERE user_id = $1 AND id = ANY($3)
        ON CONFLICT (user_id, source_id) DO UPDATE
        SET memory_id = excluded.memory_id, updated_at = excluded.updated_at,
            importance = excluded.importance
        WHERE (s.memory_id, s.updated_at, s.importance)
           <> (excluded.memory_id, excluded.updated_at, excluded.importance)
        """,
        *(user_id, summary_id, sources),
    )


async def of_turns(db: Connection, user_id: str, turns: Collection[int]) -> dict[int, int]:
    """Returns the id of the summary of each turn that has one."""
    found = await db.fetch(
        """
        SELECT source_id, memory_id FROM summary_sources
        WHERE user_id = $1 AND source_id = ANY($2) AND memory_id IS NOT NULL
        """,
        *(user_id, list(turns)),
    )
    return {row[0]: row[1] for row in found}


async def loss_of(db: Connection, user_id: str, forgotten_ids: Sequence[int]) -> Loss:
    summaries = set((await of_turns(db, user_id, forgotten_ids)).values())
    left = await db.fetch(
        """
        SELECT DISTINCT ON (s.memory_id) s.memory_id, m.id, s.memory_id <> ALL($3) AND EXISTS (
            SELECT FROM memories WHERE user_id = $1 AND id = s.memory_id AND pinned_at IS NOT NULL
            UNION ALL
            SELECT FROM level_texts WHERE user_id = $1 AND memory_id = s.memory_id AND given
        )
        FROM summary_sources s JOIN memories m ON (m.user_id, m.id) = (s.user_id, s.source_id)
        WHERE s.user_id = $1 AND s.memory_id = ANY($2) AND s.source_id <> ALL($3)
        ORDER BY s.memory_id, m.at DESC, m.id DESC
        """,
        *(user_id, list(summaries), forgotten_ids),
    )
    rewritten = [summary for summary, _, is_kept in left if is_kept]
    last_turns = [turn for _, turn, is_kept in left if not is_kept]
    return Loss(summaries.difference(rewritten), rewritten, last_turns)


async def withdraw(db: Connection, user_id: str, forgotten_ids: Sequence[int], loss: Loss) -> None:
    """Erases the summaries that lose a source, and queues them to be made again.

    Call it before the memories are erased. A summary that is itself forgotten is not made again.
    """
    await writer.erase(db, user_id, list(loss.erased))
    await db.execute(
        "UPDATE summary_sources SET memory_id = NULL WHERE user_id = $1 AND memory_id = ANY($2)",
        *(user_id, forgotten_ids),
    )
    await jobs.enqueue(db, user_id, CONDENSE_JOB, loss.last_turns)
