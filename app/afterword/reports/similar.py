"""A memory's near-duplicates: found by the one search, and then compared text with text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from afterword.core.scope import Scope
from afterword.extraction.english import likeness
from afterword.inference import calibration
from afterword.inference.calibration import PASSAGES
from afterword.inference.protocols import Embeds
from afterword.memory import records, views
from afterword.recall.recall import find
from afterword.recall.resources import Resources
from afterword.recall.shapes import RecallRequest
from afterword.schemas.memories import AnyMemory, Similar
from afterword.schemas.replies import Page
from afterword.schemas.requests import Number, UserRequest
from afterword.summaries.extractive import voices_of
from afterword.text.splitter import PASSAGE_CHARS
from afterword.text.terms import query_terms

THRESHOLD = 0.65
Score = TypeVar("Score", float, NDArray[np.float32])
_LEAST_COMPARED = 20
_COMPARED_CHARS = 2 * PASSAGE_CHARS
_unrelated: WeakKeyDictionary[Embeds, float] = WeakKeyDictionary()


class SimilarRequest(UserRequest):
    threshold: Annotated[float, Field(ge=0, le=1), Number] = THRESHOLD
    """About 0 for unrelated texts, up to 0.6 for one subject, and more for a restatement."""
    limit: Annotated[int, Field(ge=1, le=100)] = 10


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
        others = [own for own in await views.view(db, scope, numbers) if own.kind == memory.kind]
    texts = list(map(_text, others))
    meanings = await _by_meaning(resources.models.embedder, text, texts) or [0.0] * len(texts)
    scores = either(np.array(meanings, np.float32), by_words([text, *texts])[0, 1:]).tolist()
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


def _text(memory: AnyMemory) -> str:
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
    if embedder not in _unrelated and (vectors := await embedder.passages_now(PASSAGES)):
        _unrelated[embedder] = calibration.levels(vectors, vectors)[0]
    return _unrelated.get(embedder)


def by_words(texts: Sequence[str]) -> NDArray[np.float32]:
    """Dice's coefficient, of each text with each."""
    holders: dict[str, list[int]] = {}
    sizes = np.zeros(len(texts), np.float32)
    for place, terms in enumerate(map(query_terms, texts)):
        sizes[place] = len(terms)
        for term in terms:
            holders.setdefault(term, []).append(place)
    shared = np.zeros((len(texts), len(texts)), np.float32)
    for own in holders.values():
        if own[1:]:
            shared[np.ix_(own, own)] += 2
    return np.asarray(shared / np.maximum(sizes[:, None] + sizes, 1))
