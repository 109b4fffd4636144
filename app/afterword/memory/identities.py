"""Identities: keyed hashes of the names that a memory goes by.

They find a turn that is sent again, or a memory that is restored again. When a memory is forgotten
its identities stay as tombstones, which keep it from coming back and hold no text.
"""

import hmac
import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from uuid import UUID

from afterword.capture.turns import Turn
from afterword.db.connection import Connection, Row
from afterword.text.redaction import redact

MOST_KEYS = 64


class Key(bytes):
    """A user's hashing key."""

    adopted: Sequence[bytes] = ()
    """The keys of the other stores that the user has restored an export from."""


class _Name(bytes):
    """A name's digest under the user's own key."""

    others: Sequence[bytes] = ()
    """The same name's digest under each adopted key."""


def identities_of(turn: Turn, key: bytes) -> list[bytes]:
    """Returns a turn's identities. Text alone is none, since the same words may be said again."""
    names: list[tuple[str | None, ...]] = [("id", turn.session_id, turn.id)]
    if turn.copy_of:
        names.append(("id", *turn.copy_of))
    names += [("alias", alias) for alias in turn.aliases]
    if turn.at and turn.is_timed and (prompt := turn.recorded_prompt or turn.prompt):
        # Only the prompt counts, since the user's other words grow as they type mid-turn.
        names.append(("said", turn.at.isoformat(timespec="milliseconds"), prompt))
    return [named(key, *name) for name in names]


def named(key: bytes, *name: str | None) -> bytes:
    keys, text = [key, *(key.adopted if isinstance(key, Key) else ())], json.dumps(name).encode()
    first, *others = (hmac.digest(each_key, text, "sha256")[:16] for each_key in keys)
    digest = _Name(first)
    digest.others = others
    return digest


def of_uuid(key: bytes, uuid: UUID) -> bytes:
    """Returns the identity by which a restore knows any memory, loop or skill."""
    return named(key, "uuid", str(uuid))


def under_each_key(digest: bytes) -> list[bytes]:
    """Returns a name's digest under the user's own key and under each adopted one."""
    return [digest, *(digest.others if isinstance(digest, _Name) else ())]


async def hash_key(db: Connection, user_id: str) -> Key:
    """Returns the user's key, which is empty until their first write."""
    row = await db.fetchrow("SELECT hash_key, adopted_keys FROM users WHERE user_id = $1", user_id)
    key = Key(row[0] if row else b"")
    key.adopted = row[1] if row else ()
    return key


async def adopt(db: Connection, user_id: str, keys: Sequence[bytes]) -> bool:
    """Adds other stores' keys to the user's, and says whether there was room for them."""
    current = await hash_key(db, user_id)
    adopted = [key for key in dict.fromkeys([*current.adopted, *keys]) if key != current]
    await db.execute("UPDATE users SET adopted_keys = $2 WHERE user_id = $1", user_id, adopted)
    return len(adopted) < MOST_KEYS


async def known(
    db: Connection, user_id: str, digests: Iterable[bytes], *, forgotten_too: bool = True
) -> dict[bytes, int | None]:
    """Maps each digest that was seen before to its memory's id, or to None for a tombstone."""
    wanted = [(digest, variant) for digest in digests for variant in under_each_key(digest)]
    rows = await db.fetch(
        "SELECT digest, memory_id FROM turn_identities WHERE user_id = $1 AND digest = ANY($2)",
        user_id,
        [variant for _, variant in wanted],
    )
    stored = {row["digest"]: row["memory_id"] for row in rows if row["memory_id"] or forgotten_too}
    found: dict[bytes, int | None] = {}
    for digest, variant in wanted:
        if variant in stored:
            # A tombstone from another store never hides what is stored here.
            found[digest] = found.get(digest) or stored[variant]
    return found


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


async def add_tombstones(db: Connection, user_id: str, digests: Sequence[bytes]) -> None:
    """Records these digests as forgotten, except those that name a stored memory."""
    await db.execute(
        """
        INSERT INTO turn_identities (user_id, digest) SELECT $1, unnest($2::bytea[])
        ON CONFLICT DO NOTHING
        """,
        *(user_id, digests),
    )


async def drop_names(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    query = "DELETE FROM turn_identities WHERE user_id = $1 AND memory_id = ANY($2)"
    await db.execute(query, user_id, memory_ids)


async def tombstone_names(db: Connection, user_id: str, memory_ids: Sequence[int]) -> None:
    """Turns the identities of these memories into tombstones."""
    await db.execute(
        "UPDATE turn_identities SET memory_id = NULL WHERE user_id = $1 AND memory_id = ANY($2)",
        user_id,
        memory_ids,
    )


async def tombstone_uuids(db: Connection, user_id: str, uuids: Iterable[UUID]) -> None:
    key = await hash_key(db, user_id)
    await add_tombstones(db, user_id, [of_uuid(key, uuid) for uuid in uuids])


def of_wording(key: bytes, at: datetime, body: str) -> bytes:
    """Returns the identity of one wording of a note, with that wording's time.

    When two notes are folded into one, the second's UUID goes and its wording becomes a revision.
    An older export still has it as a note of its own, and a restore recognises it by this.
    """
    # An export may be from a release that knew fewer secrets.
    return named(key, "wording", str(at.timestamp()), redact(body))


async def of_revised_notes(db: Connection, user_id: str, key: bytes) -> dict[bytes, int]:
    """Maps the identity of each wording of a note that has revisions to that note's id."""
    return {
        of_wording(key, at, body): note_id
        for note_id, at, body in await _wordings(db, user_id, None)
    }


async def tombstone_wordings(db: Connection, user_id: str, note_ids: Sequence[int]) -> None:
    """Leaves a tombstone of each wording that only these notes have."""
    if not (wordings := {(at, body) for _, at, body in await _wordings(db, user_id, note_ids)}):
        return
    staying = await db.fetch(
        """
        SELECT m.at, n.body FROM memories m JOIN notes n ON (n.user_id, n.memory_id) = ($1, m.id)
        WHERE m.user_id = $1 AND m.at = ANY($2) AND m.id <> ALL($3)
        """,
        *(user_id, [at for at, _ in wordings], note_ids),
    )
    key = await hash_key(db, user_id)
    names = [of_wording(key, *wording) for wording in wordings.difference(map(tuple, staying))]
    await add_tombstones(db, user_id, names)


async def _wordings(db: Connection, user_id: str, ids: Sequence[int] | None) -> list[Row]:
    return await db.fetch(
        """
        SELECT m.id, wording.at, wording.body
        FROM notes n JOIN memories m ON (m.user_id, m.id) = (n.user_id, n.memory_id), LATERAL (
            SELECT m.at, n.body
            UNION SELECT at, body FROM note_revisions WHERE user_id = $1 AND memory_id = m.id
        ) wording
        WHERE n.user_id = $1 AND (n.memory_id = ANY($2) OR $2 IS NULL)
          AND n.revision > 1 AND NOT m.derived
        """,
        *(user_id, ids),
    )
