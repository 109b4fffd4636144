"""BM25 as an inner product: a passage stores its term weights, and a query brings the IDFs."""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain

from pgvector import SparseVector

from afterword.db.connection import Connection, Params
from afterword.index.scan import ZERO
from afterword.index.selection import Selection
from afterword.text.terms import token_terms, tokens_of

_K1 = 1.2
_B = 0.75
# The average length is a constant, so that a stored weight never depends on other passages.
_AVERAGE_TERMS = 60
# The most dimensions that a sparsevec can have.
_DIMENSIONS = 1_000_000_000


@lru_cache(maxsize=20_000)
def term_id(user_id: str, term: str) -> int:
    """Hashes a term, salted with the user so that tenants never share a posting list."""
    digest = hashlib.blake2b(f"{user_id}\0{term}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % _DIMENSIONS


def passage_weights(user_id: str, text: str) -> dict[int, float]:
    # An import spends much of its time here, so each loop is one of Python's built-in ones.
    counts = Counter(chain.from_iterable(map(partial(_term_ids, user_id), tokens_of(text))))
    damping = _K1 * (1 - _B + _B * counts.total() / _AVERAGE_TERMS)
    weights = {count: count * (_K1 + 1) / (count + damping) for count in set(counts.values())}
    return dict(zip(counts, map(weights.__getitem__, counts.values()), strict=True))


@lru_cache(maxsize=100_000)
def _term_ids(user_id: str, token: str) -> tuple[int, ...]:
    return tuple(term_id(user_id, term) for term in token_terms(token))


def idf(frequency: int, passages: int) -> float:
    return math.log(1 + (max(passages - frequency, 0) + 0.5) / (frequency + 0.5))


def sparse(weights: Mapping[int, float]) -> SparseVector:
    return SparseVector(dict(weights), _DIMENSIONS)


def rarest(frequencies: Mapping[int, int], budget: float) -> list[int]:
    """Returns the rarest terms whose postings together fit the budget, and at least one."""
    chosen: list[int] = []
    for term, frequency in sorted(frequencies.items(), key=lambda item: item[1]):
        budget -= frequency
        if budget < 0 and chosen:
            break
        chosen.append(term)
    return chosen


async def frequencies(db: Connection, user_id: str, terms: Sequence[int]) -> dict[int, int]:
    """Counts the user's passages that hold each term. A term that occurs in none is left out."""
    rows = await db.fetch(
        """
        SELECT wanted, (SELECT passages FROM term_counts WHERE user_id = $1 AND term = wanted)
        FROM unnest($2::integer[]) wanted
        """,
        user_id,
        terms,
    )
    return {term: passages for term, passages in rows if passages}


def score(param: Params, idfs: Mapping[int, float]) -> str:
    """Returns SQL for the BM25 score of `passage_terms t`."""
    return f"-(t.weights <#> {param(sparse(idfs))})" if idfs else ZERO


def holds_any(param: Params, terms: Sequence[int]) -> str:
    """Returns SQL that is 1 if `passage_terms t` holds any of the terms, and otherwise 0."""
    return f"(t.terms && {param(terms)}::integer[])::integer" if terms else ZERO


def holds_all(param: Params, terms: Sequence[int], user_id: str | None = None) -> str:
    """Returns SQL that is 1 if `passage_terms t` holds all of the terms, and otherwise 0.

    It asks the GIN index once, which takes half the time of testing each row.
    """
    if not terms:
        return ZERO
    found = f"SELECT ctid FROM passage_terms WHERE terms @> {param(terms)}::integer[]"
    found += f' AND user_id = {param(user_id)} COLLATE "C"' if user_id else ""
    return f"(t.ctid IN ({found}))::integer"


def holding(
    param: Params, selection: Selection, terms: Sequence[int], also: Sequence[int] = ()
) -> str:
    """Returns SQL for the selected `passage_terms t` that hold any of the terms."""
    return f"""
        passage_terms t
        WHERE t.terms && {param(terms)}::integer[]
          -- The collation keeps the primary key out of the plan, which leaves the GIN index.
          AND t.user_id = {param(selection.user_id)} COLLATE "C"
          AND {selection.projects(param, "t")} AND {selection.passages(param, "t", also)}
    """


def in_scope(param: Params, selection: Selection, also: Sequence[int] = ()) -> str:
    """Returns SQL for all the selected `passage_terms t`, found through their memories."""
    return f"""
        passage_terms t
        WHERE t.user_id = {param(selection.user_id)} AND t.memory_id = ANY(ARRAY(
            SELECT m.id FROM memories m WHERE {selection.scope(param, "m")}
        )) AND {selection.passages(param, "t", also)}
    """
