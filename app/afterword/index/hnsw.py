"""The HNSW indexes. Widths differ, so each embedder has one of its own."""

import hashlib

from afterword.db.connection import Connection
from afterword.inference.catalogue import EMBEDDER

DEFAULT_WIDTH = 384
# The schema brings the default embedder's, and it stays.
_DEFAULT = "passage_vectors_e5_small_v2"
_OTHERS = "passage_vectors_graph_"


def name_of(model: str) -> str:
    if model == EMBEDDER.name:
        return _DEFAULT
    return _OTHERS + hashlib.sha256(model.encode()).hexdigest()[:12]


def literal(model: str) -> str:
    """Its name in SQL. The planner picks a partial index only if it sees that."""
    return "'" + model.replace("'", "''") + "'"


def definition(model: str, width: int) -> str:
    return f"""
        passage_vectors USING hnsw ((embedding::halfvec({width})) halfvec_ip_ops)
        WHERE model = {literal(model)}
    """


async def ensure(db: Connection, model: str, width: int) -> None:
    """Holds up no write. A build that was cut short leaves an invalid index, which is replaced."""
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
        *(_OTHERS, name_of(model)),
    )
    for [name] in rows:
        await db.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
