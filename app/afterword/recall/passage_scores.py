"""Scores each passage of the best memories on how likely it is to hold the answer.

The weights are those of a softmax regression, fitted on real sessions.
"""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.db.connection import Connection, Params
from afterword.index import bm25
from afterword.index.scan import Column, Scan, rows_of, scan
from afterword.recall.retrievers.candidates import Pool

MEMORY_WEIGHT = 0.43
"""What a unit of its memory's score adds to a passage, when those of several are compared."""
# BM25 counts as a share of the best passage's.
_WORDS, _MEANING, _IDENTIFIER = 5.3, 4.2, 3.0
_OPENS_PART, _LOG_LENGTH = 0.9, 0.9
# A note or a fact is all answer, so it counts as a final reply of full length.
_PARTS = {
    "final": 1.5,
    "text": 1.5,
    "prompt": 0.6,
    "aside": 0.6,
    "answer": 0.6,
    "command": 0.6,
    "error": 0.6,
    "files": 0.6,
    "plan": 0.45,
    # The fit gives less, which hides what a subagent found and gains nothing elsewhere.
    "report": 0.7,
    "pasted": -1.0,
}
_FULL_BYTES = 600
# A shorter final reply, such as "Done.", sums nothing up, and gains nothing.
_SUMMARY_BYTES = 150
_GAINS = " ".join(f"WHEN part = '{part}' THEN {gain}" for part, gain in _PARTS.items())
_PRIOR = f"""(
    SELECT CASE WHEN part = 'final' AND place = 0 AND octet_length(text) < {_SUMMARY_BYTES} THEN 0
                {_GAINS} ELSE 0 END
         + {_OPENS_PART} * (place = 0)::integer
         + {_LOG_LENGTH} * (part <> 'text')::integer
             * ln(greatest(octet_length(text), 1)::float8 / {_FULL_BYTES})
    FROM passages WHERE (user_id, memory_id, position) = ({{user}}, t.memory_id, t.position)
)"""


class PassageKey(NamedTuple):
    memory_id: int
    from_user: bool
    position: int


async def score_passages(db: Connection, pool: Pool, ids: Sequence[int]) -> dict[PassageKey, float]:
    param, user_id = Params(), pool.selection.user_id
    columns = {
        "words": bm25.score(param, pool.terms.weights),
        "identifier": bm25.holds_any(param, pool.terms.identifiers),
        "prior": _PRIOR.format(user=param(user_id)),
        "position": "position",
    }
    passages = await scan(db, param, f"{rows_of(param, 'passage_terms', user_id, ids)} t", columns)
    words, identifier, prior = (passages.columns[name] for name in ("words", "identifier", "prior"))
    share = words / (words.max(initial=0) or 1)
    scores = _by_key(passages, _WORDS * share + _IDENTIFIER * identifier + prior)
    if pool.query_vector:
        passages = await pool.query_vector.passages(db, user_id, ids)
        for key, meaning in _by_key(passages, pool.query_vector.meanings(passages)).items():
            scores[key] = scores.get(key, 0) + _MEANING * meaning
    return scores


def _by_key(passages: Scan, values: Column) -> dict[PassageKey, float]:
    arrays = (passages.memory_ids, passages.from_user, passages.columns["position"].astype(int))
    keys = map(PassageKey, *(array.tolist() for array in arrays))
    return dict(zip(keys, values.tolist(), strict=True))
