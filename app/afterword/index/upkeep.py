"""Says whether everything that is stored can be found, and repairs what cannot."""

from pydantic import BaseModel

from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.index import vectors

# Without these a search still answers, but reads every row.
_SEARCH_INDEXES = {
    "passage_terms_by_term": "passage_terms USING gin (terms) WITH (gin_pending_list_limit = 256)",
    "passage_vectors_e5_small_v2": """
        passage_vectors USING hnsw ((embedding::halfvec(384)) halfvec_ip_ops)
        WHERE model = 'e5-small-v2'
    """,
}
_UNEMBEDDED = """
    SELECT p.memory_id FROM passages p WHERE p.user_id = $1 AND NOT EXISTS (
        SELECT FROM passage_vectors v
        WHERE (v.user_id, v.memory_id, v.position, v.model) = ($1, p.memory_id, p.position, $2)
    )
"""
_WAITING = "memory_id IN (SELECT memory_id FROM jobs WHERE user_id = $1 AND NOT failed)"


class Readiness(BaseModel):
    passages: int
    waiting: int
    """Passages that are found by their words, and will be embedded."""
    stranded: int
    """Passages without a vector that no job will embed."""
    broken_indexes: list[str]
    ready: bool


async def readiness(db: Connection, user_id: str, model: str) -> Readiness:
    [(passages, waiting, stranded)] = await db.fetch(
        f"""
        SELECT (SELECT count(*) FROM passages WHERE user_id = $1),
               count(*) FILTER (WHERE waits), count(*) FILTER (WHERE NOT waits)
        FROM (SELECT {_WAITING} AS waits FROM ({_UNEMBEDDED}) unembedded) each
        """,
        user_id,
        model,
    )
    broken = await _broken_indexes(db)
    return Readiness(
        passages=passages,
        waiting=waiting,
        stranded=stranded,
        broken_indexes=broken,
        ready=not (waiting or stranded or broken),
    )


async def repair(database: Database, user_id: str, model: str) -> Readiness:
    """Builds the broken indexes again, and queues the stranded passages and failed jobs."""
    async with database.writing(user_id) as db:
        for name in await _broken_indexes(db):
            await db.execute(f"DROP INDEX IF EXISTS {name}")
            await db.execute(f"CREATE INDEX {name} ON {_SEARCH_INDEXES[name]}")
        rows = await db.fetch(
            f"""
            SELECT memory_id FROM ({_UNEMBEDDED}) unembedded WHERE NOT {_WAITING}
            UNION SELECT memory_id FROM jobs WHERE user_id = $1 AND kind = $3 AND failed
            """,
            *(user_id, model, vectors.EMBED_JOB),
        )
        await jobs.enqueue(db, user_id, vectors.EMBED_JOB, [row[0] for row in rows])
        return await readiness(db, user_id, model)


async def _broken_indexes(db: Connection) -> list[str]:
    rows = await db.fetch(
        """
        SELECT name FROM unnest($1::text[]) name
        WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid)
        """,
        list(_SEARCH_INDEXES),
    )
    return [row[0] for row in rows]
