"""Says whether everything that is stored can be found, and repairs what cannot."""

from pydantic import BaseModel

from afterword.db import jobs, schema
from afterword.db.connection import Connection, Database
from afterword.index import graphs, languages, vectors
from afterword.index.graphs import DEFAULT_WIDTH
from afterword.index.searching import sampled_models
from afterword.inference.catalogue import EMBEDDER
from afterword.inference.models import Models

_WAITING = (
    "memory_id IN (SELECT memory_id FROM jobs WHERE user_id = $1 AND kind = $3 AND NOT failed)"
)


class Readiness(BaseModel):
    passages: int
    waiting: int
    """Passages that are found by their words, and will be embedded."""
    stranded: int
    """Passages without a vector that no job will embed."""
    broken_indexes: list[str]
    ready: bool
    foreign_share: float = 0
    """About how much of the store is in other languages than English."""


async def embedder_of(db: Connection, user_id: str, models: Models) -> tuple[str, int | None]:
    """Its name and width. While none is loaded, the name that most of the vectors have."""
    if models.embedder:
        return models.embedder.name, models.embedder.width
    counts = await sampled_models(db, user_id)
    name = max(counts, key=counts.__getitem__, default=EMBEDDER.name)
    return name, DEFAULT_WIDTH if name == EMBEDDER.name else None


async def readiness(
    db: Connection, user_id: str, model: str, width: int | None = DEFAULT_WIDTH
) -> Readiness:
    [(passages, waiting, stranded)] = await db.fetch(
        f"""
        SELECT (SELECT count(*) FROM passages WHERE user_id = $1),
               count(*) FILTER (WHERE waits), count(*) FILTER (WHERE NOT waits)
        FROM (SELECT {_WAITING} AS waits FROM ({vectors.LACKING}) unembedded) each
        """,
        *(user_id, model, vectors.EMBED_JOB),
    )
    broken = await broken_indexes(db, _search_indexes(model, width))
    return Readiness(
        passages=passages,
        waiting=waiting,
        stranded=stranded,
        broken_indexes=broken,
        ready=not (waiting or stranded or broken),
        foreign_share=await languages.foreign_share(db, user_id),
    )


async def repair(
    database: Database, user_id: str, model: str, width: int | None = DEFAULT_WIDTH
) -> Readiness:
    """Builds the broken indexes again, and queues the stranded passages and failed jobs."""
    indexes = _search_indexes(model, width)
    async with database.writing(user_id) as db:
        for name in await broken_indexes(db, indexes):
            await db.execute(f"DROP INDEX IF EXISTS {name}")
            await db.execute(f"CREATE INDEX {name} ON {indexes[name]}")
        rows = await db.fetch(
            f"""
            SELECT memory_id FROM ({vectors.LACKING}) unembedded WHERE NOT {_WAITING}
            UNION SELECT memory_id FROM jobs WHERE user_id = $1 AND kind = $3 AND failed
            """,
            *(user_id, model, vectors.EMBED_JOB),
        )
        await jobs.enqueue(db, user_id, vectors.EMBED_JOB, [row[0] for row in rows])
        return await readiness(db, user_id, model, width)


def _search_indexes(model: str, width: int | None) -> dict[str, str]:
    """Without these a search still answers, but reads every row."""
    graph = {graphs.name_of(model): graphs.definition(model, width)} if width else {}
    return schema.indexes() | graph


async def broken_indexes(db: Connection, indexes: dict[str, str]) -> list[str]:
    rows = await db.fetch(
        """
        SELECT name FROM unnest($1::text[]) name
        WHERE NOT EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(name) AND indisvalid)
        """,
        list(indexes),
    )
    return [row[0] for row in rows]
