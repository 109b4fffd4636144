"""Creates and drops the HNSW indexes. Vector widths differ, so each embedder has its own."""

import hashlib

from afterword.db.connection import Connection
from afterword.inference.catalogue import EMBEDDER

DEFAULT_WIDTH = 384
# A migration creates the default embedder's index, which is never dropped.
_DEFAULT_INDEX = "passage_vectors_e5_small_v2"
_INDEX_PREFIX = "passage_vectors_graph_"


def name_of(model: str) -> str:
    if model == EMBEDDER.name:
        return _DEFAULT_INDEX
    return _INDEX_PREFIX + hashlib.sha256(model.encode()).hexdigest()[:12]


def literal(model: str) -> str:
    """Quotes a model's name for SQL. The planner picks a partial index only for a literal."""
    return "'" + model.replace("'", "''") + "'"


def definition(model: str, width: int) -> str:
    return f"""
        passage_vectors USING hnsw ((embedding::halfvec({width})) halfvec_ip_ops)
        WHERE model = {literal(model)}
    """


async def ensure(db: Connection, model: str, width: int) -> None:
    """Builds the model's index without blocking writes, replacing one that was left invalid."""
    name = name_of(model)
    if not await db.fetchval(
        "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)", name
    ):
        await db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
        await db.execute(f"CREATE INDEX CONCURRENTLY {name} ON {definition(model, width)}")


async def drop_others(db: Connection, model: str) -> None:
    rows = await db.fetch(
        """
        SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE indrelid = 'passage_vectors'::regclass AND starts_with(relname, $1) AND relname <> $2
        """,
        *(_INDEX_PREFIX, name_of(model)),
    )
    for [name] in rows:
        await db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
