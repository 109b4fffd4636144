"""A memory's near-duplicates: found by the one search, and then compared text with text."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from afterword.condensing.voices import voices_of
from afterword.core.paging import Page
from afterword.core.requests import Number, UserRequest
from afterword.core.scope import Scope
from afterword.index.cutting import PASSAGE_CHARS
from afterword.index.terms import query_terms
from afterword.inference.calibration import PASSAGES
from afterword.inference.protocols import Embeds
from afterword.knowledge.english import likeness
from afterword.memory import records, viewing
from afterword.memory.listing import Listed
from afterword.memory.shapes import Whole
from afterword.recall.recall import RecallRequest, find
from afterword.recall.resources import Resources

THRESHOLD = 0.65
Score = TypeVar("Score", float, NDArray[np.float32])
_LEAST_COMPARED = 20
_COMPARED_CHARS = 2 * PASSAGE_CHARS


class SimilarRequest(UserRequest):
    threshold: Annotated[float, Field(ge=0, le=1), Number] = THRESHOLD
    """About 0 for unrelated texts, up to 0.6 for one subject, and more for a restatement."""
    limit: Annotated[int, Field(ge=1, le=100)] = 10


class Similar(Listed):
    similarity: float
    same: bool
    """Whether no name, number or negation differs. Similar is not the same."""


async def similar(
    resources: Resources, scope: Scope, memory_id: str, request: SimilarRequest
) -> Page[Similar]:
    """Of its own kind, in its project or global; for a global memory, in any project."""
    async with resources.database.connection() as db:
        memory = await records.get(db, scope.user_id, memory_id)
    text = _text(memory)
    search = RecallRequest(
        query=text,
        kinds=[memory.kind],
        effort="fast",
        limit=1 + max(request.limit, _LEAST_COMPARED),
    )
    here = replace(scope, project=(memory.project,) if memory.project else ())
    found = await find(resources, here, search)
    numbers = [hit.id for hit in found.ranking.ranked if hit.id != memory.number]
    async with resources.database.connection() as db:
        others = [own for own in await viewing.view(db, scope, numbers) if own.kind == memory.kind]
    texts = list(map(_text, others))
    meanings = await _by_meaning(resources.models.embedder, text, texts) or [0.0] * len(texts)
    scores = [either(*own) for own in zip(meanings, _by_words(text, texts), strict=True)]
    near = [own for own in zip(scores, others, texts, strict=True) if own[0] >= request.threshold]
    near = sorted(near, key=lambda own: -own[0])[: request.limit]
    async with resources.database.connection() as db:
        shown = await resources.show(db, scope, [other for _, other, _ in near])
    return Page(
        results=[
            Similar(**dict(item), similarity=round(score, 3), same=is_same(text, own))
            for item, (score, _, own) in zip(shown, near, strict=True)
        ]
    )


def either(by_meaning: Score, by_words: Score) -> Score:
    """A small model misses some restatements, and words miss others, so either sign counts."""
    return 1 - (1 - by_meaning) * (1 - by_words)


def _text(memory: Whole) -> str:
    voices = voices_of(memory)
    each = _COMPARED_CHARS // max(len(voices), 1)
    said = "\n".join(voice.text[:each] for voice in voices)
    # A turn may be nothing but code, and a note may open with blanks.
    return said if any(map(str.isalnum, said)) else f"{memory.text[:_COMPARED_CHARS]}."


def is_same(one: str, other: str) -> bool:
    is_short = max(len(one), len(other)) <= likeness.LONGEST_CHARS
    return one == other or (is_short and likeness.may_be_same(one, other))


async def _by_meaning(embedder: Embeds | None, text: str, others: Sequence[str]) -> list[float]:
    """Empty if the embedder is down."""
    if not (embedder and others):
        return []
    unrelated = await unrelated_cosine(embedder)
    if unrelated is None or not (vectors := await embedder.passages_now([text, *others])):
        return []
    own = np.array(vectors[1:]) @ vectors[0]
    return list(map(float, above_unrelated(own, unrelated)))


def above_unrelated(cosines: NDArray[np.float32], unrelated: float) -> NDArray[np.float32]:
    """From 0, at what the embedder gives unrelated texts, up to 1."""
    return ((cosines - unrelated) / max(1 - unrelated, 0.01)).clip(0, 1)


async def unrelated_cosine(embedder: Embeds) -> float | None:
    """None while the embedder is down."""
    if not (known := _unrelated(embedder)) and (vectors := await embedder.passages_now(PASSAGES)):
        cosines = await asyncio.to_thread(np.inner, vectors, vectors)
        known.append(float(cosines[~np.eye(len(PASSAGES), dtype=bool)].mean()))
    return next(iter(known), None)


@lru_cache(maxsize=2)
def _unrelated(embedder: Embeds) -> list[float]:
    """Holds its usual cosine of unrelated texts, once that is measured."""
    return []


def _by_words(text: str, others: Sequence[str]) -> list[float]:
    own = set(query_terms(text))
    theirs = (set(query_terms(other)) for other in others)
    return [2 * len(own & terms) / max(len(own) + len(terms), 1) for terms in theirs]
