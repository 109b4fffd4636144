"""Records which files `afterword brief --write` put a memory's text into, for a forget to name.

Callers that write hold the user's lock.
"""

from collections.abc import Collection

from afterword.db.connection import Connection


async def record(db: Connection, user_id: str, path: str, memory_ids: Collection[int]) -> None:
    """Makes these the only memories that the file holds."""
    await db.execute(
        """
        UPDATE memories
        SET written_to = CASE WHEN id = ANY($3) THEN array_append(written_to, $2)
                              ELSE array_remove(written_to, $2) END
        WHERE user_id = $1 AND kind IN ('note', 'fact')
          AND (id = ANY($3)) <> ($2::text = ANY(written_to))
        """,
        *(user_id, path, list(memory_ids)),
    )


async def holding(db: Connection, user_id: str, memory_ids: Collection[int]) -> list[str]:
    """Returns the paths of the files that hold one of these memories."""
    rows = await db.fetch(
        """
        SELECT DISTINCT unnest(written_to) FROM memories WHERE user_id = $1 AND id = ANY($2)
        ORDER BY 1
        """,
        *(user_id, list(memory_ids)),
    )
    return [row[0] for row in rows]


async def inherit(db: Connection, user_id: str, former: int, heirs: Collection[int]) -> None:
    """Gives a memory's files to those that take over its wording."""
    if heirs and (paths := await holding(db, user_id, [former])):
        await db.execute(
            """
            UPDATE memories SET written_to = ARRAY(SELECT DISTINCT unnest(written_to || $3::text[]))
            WHERE user_id = $1 AND id = ANY($2)
            """,
            *(user_id, list(heirs), paths),
        )
