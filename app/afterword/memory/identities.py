"""The names that a turn goes by, kept as keyed hashes. They outlive it, as its tombstone."""

import hmac
import json
from collections.abc import Iterable, Mapping, Sequence

from afterword.capture.turns import Turn
from afterword.db.connection import Connection


def identities_of(turn: Turn, key: bytes) -> list[bytes]:
    """Text alone is never one: the same words said at another time are another turn."""
    names: list[tuple[str | None, ...]] = [("id", turn.session_id, turn.id)]
    if turn.copy_of:
        names.append(("id", *turn.copy_of))
    names += [("alias", alias) for alias in turn.aliases]
    if turn.at and turn.prompt:
        # The prompt and not all the user's words, which grow as they type mid-turn.
        names.append(("said", turn.at.isoformat(timespec="milliseconds"), turn.prompt))
    return [named(key, *name) for name in names]


def named(key: bytes, *name: str | None) -> bytes:
    return hmac.digest(key, json.dumps(name).encode(), "sha256")[:16]


async def hash_key(db: Connection, user_id: str) -> bytes:
    key: bytes = await db.fetchval("SELECT hash_key FROM users WHERE user_id = $1", user_id)
    return key


async def known(
    db: Connection, user_id: str, digests: Iterable[bytes], *, forgotten_too: bool = True
) -> dict[bytes, int | None]:
    """For each digest that was seen before: its memory, or None if that was forgotten."""
    rows = await db.fetch(
        "SELECT digest, memory_id FROM turn_identities WHERE user_id = $1 AND digest = ANY($2)",
        user_id,
        list(digests),
    )
    return {row["digest"]: row["memory_id"] for row in rows if row["memory_id"] or forgotten_too}


async def record(db: Connection, user_id: str, new: Mapping[bytes, int | None]) -> None:
    if new:
        await db.execute(
            """
            INSERT INTO turn_identities (user_id, digest, memory_id)
            SELECT $1, * FROM unnest($2::bytea[], $3::bigint[])
            ON CONFLICT (user_id, digest) DO UPDATE SET memory_id = excluded.memory_id
            """,
            user_id,
            list(new),
            list(new.values()),
        )


async def bury(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    await db.execute(
        "UPDATE turn_identities SET memory_id = NULL WHERE user_id = $1 AND memory_id = ANY($2)",
        user_id,
        memory_ids,
    )
