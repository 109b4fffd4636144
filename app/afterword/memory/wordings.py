"""Knows a note by each wording that it has had, with that wording's time.

When two notes are folded into one, the second's UUID goes and its wording becomes a revision. An
older export still has it as a note of its own, and a restore recognises it by this.
"""

from collections.abc import Sequence
from datetime import datetime

from afterword.db.connection import Connection, Row
from afterword.memory import identities
from afterword.text.redaction import redact


def name_of(key: bytes, at: datetime, body: str) -> bytes:
    # An export may be from a release that knew fewer secrets.
    return identities.named(key, "wording", str(at.timestamp()), redact(body))


async def of_revised_notes(db: Connection, user_id: str, key: bytes) -> dict[bytes, int]:
    """The id of each note that has revisions, under the name of each of its wordings."""
    return {name_of(key, at, body): number for number, at, body in await _load(db, user_id, None)}


async def bury(db: Connection, user_id: str, going: Sequence[int]) -> None:
    """Leaves a tombstone of each wording that only these notes have."""
    if not (wordings := {(at, body) for _, at, body in await _load(db, user_id, going)}):
        return
    staying = await db.fetch(
        """
        SELECT m.at, n.body FROM memories m JOIN notes n ON (n.user_id, n.memory_id) = ($1, m.id)
        WHERE m.user_id = $1 AND m.at = ANY($2) AND m.id <> ALL($3)
        """,
        *(user_id, [at for at, _ in wordings], going),
    )
    key = await identities.hash_key(db, user_id)
    names = [name_of(key, *wording) for wording in wordings.difference(map(tuple, staying))]
    await identities.add_tombstones(db, user_id, names)


async def _load(db: Connection, user_id: str, ids: Sequence[int] | None) -> list[Row]:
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
