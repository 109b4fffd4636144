"""Finds a memory's near-duplicates by recall, and scores them by meaning and by words."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from afterword.core.scope import Scope
from afterword.extraction.english import text_similarity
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
from afterword.summaries.extractive import segments_of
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
    """Returns similar memories of the same kind.

    They are from the memory's project or global, or for a global memory from any project.
    """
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
    candidate_ids = [hit.id for hit in found.ranking.ranked if hit.id != memory.number]
    async with resources.database.connection() as db:
        others = [
            other
            for other in await views.view(db, scope, candidate_ids)
            if other.kind == memory.kind
        ]
    texts = list(map(_text, others))
    meanings = await _by_meaning(resources.models.embedder, text, texts) or [0.0] * len(texts)
    scores = combined(np.array(meanings, np.float32), by_words([text, *texts])[0, 1:]).tolist()
    near = [
        match for match in zip(scores, others, texts, strict=True) if match[0] >= request.threshold
    ]
    near = sorted(near, key=lambda match: -match[0])[: request.limit]
    async with resources.database.connection() as db:
        shown = await resources.show(db, scope, [other for _, other, _ in near])
    return Page(
        results=[
            Similar(**dict(item), similarity=round(score, 3), same=is_same(text, other_text))
            for item, (score, _, other_text) in zip(shown, near, strict=True)
        ]
    )


def combined(by_meaning: Score, by_words: Score) -> Score:
    """Joins two scores as a noisy OR: a small model misses some restatements, and words others."""
    return 1 - (1 - by_meaning) * (1 - by_words)


def _text(memory: AnyMemory) -> str:
    segments = segments_of(memory)
    each = _COMPARED_CHARS // max(len(segments), 1)
    text = "\n".join(segment.text[:each] for segment in segments)
    # A turn may be nothing but code, and a note may open with blanks.
    return text if any(map(str.isalnum, text)) else f"{memory.text[:_COMPARED_CHARS]}."


def is_same(one: str, other: str) -> bool:
    is_short = max(len(one), len(other)) <= text_similarity.LONGEST_CHARS
    return one == other or (is_short and text_similarity.may_be_same(one, other))


async def _by_meaning(embedder: Embeds | None, text: str, others: Sequence[str]) -> list[float]:
    """Returns the text's similarity to each of the others, or nothing if the embedder is down."""
    if not (embedder and others):
        return []
    unrelated = await unrelated_cosine(embedder)
    if unrelated is None or not (vectors := await embedder.passages_now([text, *others])):
        return []
    cosines = np.array(vectors[1:]) @ vectors[0]
    return list(map(float, above_unrelated(cosines, unrelated)))


def above_unrelated(cosines: NDArray[np.float32], unrelated: float) -> NDArray[np.float32]:
    """Rescales cosines to run from 0, at what the embedder gives unrelated texts, up to 1."""
    return ((cosines - unrelated) / max(1 - unrelated, 0.01)).clip(0, 1)


async def unrelated_cosine(embedder: Embeds) -> float | None:
    """Returns the embedder's usual cosine for unrelated texts, or None while it is down."""
    if embedder not in _unrelated and (vectors := await embedder.passages_now(PASSAGES)):
        _unrelated[embedder] = calibration.levels(vectors, vectors)[0]
    return _unrelated.get(embedder)


def by_words(texts: Sequence[str]) -> NDArray[np.float32]:
    """Returns the matrix of Dice coefficients between the texts' terms."""
    holders: dict[str, list[int]] = {}
    sizes = np.zeros(len(texts), np.float32)
    for place, terms in enumerate(map(query_terms, texts)):
        sizes[place] = len(terms)
        for term in terms:
            holders.setdefault(term, []).append(place)
    shared = np.zeros((len(texts), len(texts)), np.float32)
    for places in holders.values():
        if places[1:]:
            shared[np.ix_(places, places)] += 2
    return np.asarray(shared / np.maximum(sizes[:, None] + sizes, 1))
