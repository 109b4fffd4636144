"""Loads a session's turns in chunks for the extractor, with the turns before them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from afterword.capture.attribution import without_pastes
from afterword.capture.turns import Part, final_reply, stored_parts
from afterword.db.connection import Connection
from afterword.facts.statements import Statement
from afterword.memory.records import neighbours

CHUNK_TURNS = 4
"""The local rules see a turn together with those before it, this many in all."""


@dataclass(frozen=True)
class Turn:
    id: int
    at: datetime
    parts: Sequence[Part]
    files: Sequence[str] = ()
    project_id: int = 0
    updated_at: datetime | None = None
    undone: bool = False
    origin: str = "user"
    previous_id: int | None = None

    @cached_property
    def user(self) -> str:
        """What the user typed, without what they pasted."""
        return "\n\n".join(without_pastes(part).text for part in self.parts if part.role == "user")

    @cached_property
    def user_with_pastes(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.role == "user")

    @cached_property
    def reply(self) -> str:
        """The turn's final reply. Earlier ones tell of work in progress."""
        return final_reply(self.parts)

    @cached_property
    def looked(self) -> bool:
        """Whether the agent used a tool, and so speaks of this project and not in general."""
        return bool(self.files or self.texts("command"))

    def proves(self, statement: Statement) -> bool:
        """An undone turn proves nothing, and a channel, where others can write, proves no rule."""
        is_rule = statement.kind == "note" and not statement.by_assistant
        return not (self.undone or (is_rule and self.origin == "channel"))

    def texts(self, kind: str) -> list[str]:
        return [part.text for part in self.parts if part.kind == kind]


class Chunk(NamedTuple):
    before: Sequence[Turn]
    """The turns that were read already, and are given only as context."""
    turns: Sequence[Turn]


class Waiting(NamedTuple):
    """A turn of a session, and whether a job of some kind waits for it."""

    id: int
    waits: bool


async def around(
    db: Connection, user_id: str, memory_id: int, kind: str, reach: int
) -> list[Waiting]:
    """Returns a turn with up to `reach` turns of its session on each side, in order."""
    sides = " UNION ".join(
        f"""(SELECT o.id, o.at FROM memories o
             WHERE o.user_id = $1 AND o.session_id = m.session_id AND o.kind = 'episode'
               AND (o.at, o.id) {comparison} (m.at, m.id)
             ORDER BY o.at {order}, o.id {order} LIMIT $4)"""
        for comparison, order in (("<", "DESC"), (">", "ASC"))
    )
    rows = await db.fetch(
        f"""
        SELECT near.id, EXISTS (
            SELECT FROM jobs WHERE (user_id, memory_id, kind) = ($1, near.id, $3) AND NOT failed
        )
        FROM memories m, LATERAL (SELECT m.id, m.at UNION {sides}) near
        WHERE m.user_id = $1 AND m.id = $2 AND m.kind = 'episode' ORDER BY near.at, near.id
        """,
        *(user_id, memory_id, kind, reach),
    )
    return [Waiting(turn_id, waits or turn_id == memory_id) for turn_id, waits in rows]


def stretch(session: Sequence[Waiting], memory_id: int) -> range:
    """Returns the indices of the unbroken run of waiting turns around this one."""
    start = end = next((n for n, turn in enumerate(session) if turn.id == memory_id), 0)
    while start and session[start - 1].waits:
        start -= 1
    while end < len(session) and session[end].waits:
        end += 1
    return range(start, end)


async def load(db: Connection, user_id: str, before: Sequence[int], ids: Sequence[int]) -> Chunk:
    turns = await load_turns(db, user_id, [*before, *ids])
    context = [turn for turn in turns if turn.id in before and not turn.undone]
    return Chunk(context, [t for t in turns if t.id in ids])


async def load_turns(db: Connection, user_id: str, ids: Sequence[int]) -> list[Turn]:
    rows = await db.fetch(
        f"""
        SELECT m.id, m.at, e.parts, m.files, m.project_id, m.updated_at, m.undone, e.origin,
               ({neighbours("$1", "<", 1)})
        FROM memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.id = ANY($2) ORDER BY m.at, m.id
        """,
        *(user_id, ids),
    )
    return [Turn(r[0], r[1], stored_parts(r[2]), *r[3:]) for r in rows]
