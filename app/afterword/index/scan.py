"""Scores many passages in one SQL statement, and keeps each memory's best score."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from afterword.db.connection import Connection, Params

Column = NDArray[np.float64]
Ids = Sequence[int] | NDArray[np.int64]
ZERO = "0"
"""The SQL for a column of zeros, which `scan` fills in without asking Postgres."""


@dataclass(frozen=True)
class Scan:
    """The scores of some passages. Each array has one entry for each passage."""

    memory_ids: NDArray[np.int64]
    from_user: NDArray[np.bool_]
    columns: Mapping[str, Column]

    def users_only(self, values: Column) -> Column:
        return np.where(self.from_user, values, np.nan)


async def scan(db: Connection, param: Params, source: str, columns: Mapping[str, str]) -> Scan:
    """Computes `columns` for each row of `source`, which has `memory_id` and `from_user`.

    A column comes back as one string of bytes. For thousands of passages, that takes half the
    time of grouping and sorting them in Postgres.
    """
    computed = {name: sql for name, sql in columns.items() if sql != ZERO}
    packed = [
        "int8send(2 * memory_id + from_user::integer)",
        *(f"float8send({sql})" for sql in computed.values()),
    ]
    strings = ", ".join(f"coalesce(string_agg({value}, ''), '')" for value in packed)
    [(keys, *values)] = await db.fetch(f"SELECT {strings} FROM {source}", *param)
    memory_ids, from_user = np.divmod(np.frombuffer(keys, ">i8"), 2)
    arrays = (np.frombuffer(value, ">f8").astype(np.float64) for value in values)
    zeros = dict.fromkeys(columns, np.zeros(len(memory_ids)))
    return Scan(memory_ids, from_user == 1, zeros | dict(zip(computed, arrays, strict=True)))


def rows_of(param: Params, table: str, user_id: str, memory_ids: Collection[int]) -> str:
    """Returns SQL for these memories' rows in `table`, found by key. The caller adds an alias."""
    return f"""
        unnest({param(list(memory_ids))}::bigint[]) wanted, LATERAL (
            SELECT * FROM {table} WHERE user_id = {param(user_id)} AND memory_id = wanted OFFSET 0
        )
    """


@dataclass(frozen=True)
class Scores:
    """A table of each memory's highest value in each column, or NaN where it has none."""

    ids: NDArray[np.int64]
    """The memories' ids, in ascending order."""
    columns: Mapping[str, Column]

    @classmethod
    def highest(cls, memory_ids: NDArray[np.int64], **columns: Column) -> "Scores":
        # A memory's rows mostly lie together, and a stable sort is quick on such runs.
        order = np.argsort(memory_ids, kind="stable")
        ids = memory_ids[order]
        starts = np.flatnonzero(np.diff(ids, prepend=ids[:1] - 1))
        highest = {
            name: np.fmax.reduceat(column[order], starts) for name, column in columns.items()
        }
        return cls(ids[starts], highest)

    def lacking(self, ids: Collection[int]) -> list[int]:
        return [
            int(memory_id) for memory_id in np.setdiff1d(list(ids), self.ids, assume_unique=True)
        ]

    def joined(self, other: "Scores") -> "Scores":
        both = {
            name: np.append(column, other.columns[name]) for name, column in self.columns.items()
        }
        return Scores.highest(np.append(self.ids, other.ids), **both)

    def of(self, ids: Ids, name: str, missing: float = np.nan) -> Column:
        if not len(self.ids):
            return np.full(len(ids), missing)
        ids = np.asarray(ids, np.int64)
        places = np.minimum(np.searchsorted(self.ids, ids), len(self.ids) - 1)
        values = self.columns[name][places]
        return np.where((self.ids[places] == ids) & ~np.isnan(values), values, missing)

    def best(self, names: Sequence[str], most: int, without: Collection[int] = ()) -> set[int]:
        """Returns the top `most` memories of each named column. Ties go to the later stored."""
        allowed = ~np.isin(self.ids, list(without))
        found: set[int] = set()
        for name in names:
            known = allowed & ~np.isnan(self.columns[name])
            ids, values = self.ids[known], self.columns[name][known]
            if len(ids) > most:
                high = values >= np.partition(values, -most)[-most]
                ids = ids[high][np.argsort(values[high], kind="stable")[-most:]]
            found.update(ids.tolist())
        return found
