"""Finds near-duplicates by meaning and by words: those of one memory, or pairs among all notes.

It also lists the merges of duplicates, which can be undone.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.extraction.english import text_similarity
from afterword.index.selection import GLOBAL, Selection
from afterword.inference import calibration
from afterword.inference.calibration import PASSAGES
from afterword.inference.protocols import Embeds
from afterword.memory import projects, records, views
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.schemas.memories import AnyMemory, Listed, Similar
from afterword.schemas.replies import Limit, Page, cursor_after, offset_of, page_of
from afterword.schemas.requests import Name, Number, ProjectRequest, UserRequest
from afterword.summaries.extractive import segments_of
from afterword.text.splitter import PASSAGE_CHARS
from afterword.text.terms import query_terms

COMPARED = 2_000
"""How many of the latest notes are compared, each with each."""


THRESHOLD = 0.65
Score = TypeVar("Score", float, NDArray[np.float32])
_LEAST_COMPARED = 20
_COMPARED_CHARS = 2 * PASSAGE_CHARS
_unrelated: WeakKeyDictionary[Embeds, float] = WeakKeyDictionary()


class MergesRequest(ProjectRequest):
    limit: Limit = 20
    cursor: Name | None = None


class DuplicatesRequest(MergesRequest):
    threshold: Annotated[float, Field(ge=0, le=1), Number] = THRESHOLD


class Pair(BaseModel):
    one: Listed
    other: Listed
    """In a merge, this is the memory that stayed."""
    similarity: float | None = None
    same: bool | None = None
    """Whether no name, number or negation differs."""


async def duplicates(resources: Resources, scope: Scope, request: DuplicatesRequest) -> Page[Pair]:
    """Pairs each note with the nearest one that it could be merged with, the nearest pair first."""
    embedder, param = resources.models.embedder, Params()
    async with resources.database.connection() as db:
        project_ids, hint = await projects.for_reading(db, scope)
        chosen = Selection(scope.user_id, project_ids, ("note",)).memories(param)
        first = f"user_id = {param(scope.user_id)} AND memory_id = m.id AND position = 0"
        notes = await db.fetch(
            f"""
            SELECT m.id, m.project_id, (SELECT text FROM passages WHERE {first}), (
                SELECT embedding FROM passage_vectors
                WHERE {first} AND model = {param(embedder.name if embedder else "")}
            )
            FROM memories m WHERE {chosen} ORDER BY m.at DESC, m.id DESC LIMIT {COMPARED}
            """,
            *param,
        )
    unrelated = await _unrelated_cosine(embedder) if embedder else None
    nearest = await asyncio.to_thread(_nearest, notes, unrelated, request.threshold)
    page = page_of(nearest, request.limit, request.cursor)
    async with resources.database.connection() as db:
        shown = await _shown(db, scope, [note["id"] for _, *pair in page.results for note in pair])
    pairs = [
        Pair(
            one=shown[one["id"]],
            other=shown[other["id"]],
            similarity=round(score, 3),
            same=_is_same(shown[one["id"]].text, shown[other["id"]].text),
        )
        for score, one, other in page.results
        if one["id"] in shown and other["id"] in shown
    ]
    if len(notes) == COMPARED:
        hint = f"Only the latest {COMPARED:,} notes were compared."
    return Page(results=pairs, cursor=page.cursor, hint=hint)


def _nearest(
    notes: Sequence[Row], unrelated: float | None, threshold: float
) -> list[tuple[float, Row, Row]]:
    if not notes[1:]:
        return []
    texts = [note["text"] or "" for note in notes]
    scores = _combined(_by_stored_vectors(notes, unrelated), _by_words(texts))
    project_ids = np.array([note["project_id"] for note in notes])
    is_global = project_ids == GLOBAL
    may_merge = (project_ids[:, None] == project_ids) | is_global[:, None] | is_global
    scores[~may_merge | np.eye(len(notes), dtype=bool)] = -1
    pairs = {(min(pair), max(pair)) for pair in enumerate(scores.argmax(axis=1).tolist())}
    near = sorted((-float(scores[pair]), pair) for pair in pairs if scores[pair] >= threshold)
    return [(-score, notes[one], notes[other]) for score, (one, other) in near]


def _by_stored_vectors(notes: Sequence[Row], unrelated: float | None) -> NDArray[np.float32]:
    """Returns the notes' similarities by meaning, as a matrix with 0 where a vector is missing."""
    stored = {n: note["embedding"].to_numpy() for n, note in enumerate(notes) if note["embedding"]}
    if unrelated is None or not stored:
        return np.zeros((len(notes), len(notes)), np.float32)
    vectors = np.zeros((len(notes), len(next(iter(stored.values())))), np.float32)
    vectors[list(stored)] = list(stored.values())
    return _above_unrelated(vectors @ vectors.T, unrelated)


async def merges(db: Connection, scope: Scope, request: MergesRequest) -> Page[Pair]:
    project_ids, hint = await projects.for_reading(db, scope)
    param, start = Params(), offset_of(request.cursor)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.merged_into FROM memories m
        WHERE {Selection(scope.user_id, project_ids).scope(param, "m")}
          AND m.merged_into IS NOT NULL
        ORDER BY m.id DESC LIMIT {param(request.limit + 1)} OFFSET {param(start)}
        """,
        *param,
    )
    page = rows[: request.limit]
    shown = await _shown(db, scope, [memory_id for row in page for memory_id in row])
    return Page(
        results=[Pair(one=shown[a], other=shown[b]) for a, b in page if a in shown and b in shown],
        cursor=cursor_after(start, request.limit, rows),
        hint=hint,
    )


async def _shown(db: Connection, scope: Scope, memory_ids: list[int]) -> dict[int, Listed]:
    memories = await views.view(db, scope, memory_ids)
    return {memory.number: Listed.of(memory) for memory in memories}


class SimilarRequest(UserRequest):
    threshold: Annotated[float, Field(ge=0, le=1), Number] = THRESHOLD
    """The least similarity to list.

    It is about 0 for unrelated texts, up to 0.6 for one subject, and more for a restatement.
    """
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
    limit = 1 + max(request.limit, _LEAST_COMPARED)
    search = RecallRequest(query=text, kinds=[memory.kind], effort="fast", limit=limit)
    here = replace(scope, project=(memory.project,) if memory.project else ())
    found = await rank(resources, here, search)
    candidate_ids = [hit.id for hit in found.hits if hit.id != memory.number]
    async with resources.database.connection() as db:
        candidates = await views.view(db, scope, candidate_ids)
    others = [other for other in candidates if other.kind == memory.kind]
    texts = list(map(_text, others))
    meanings = await _by_meaning(resources.models.embedder, text, texts) or [0.0] * len(texts)
    scores = _combined(np.array(meanings, np.float32), _by_words([text, *texts])[0, 1:]).tolist()
    ranked = sorted(zip(scores, others, texts, strict=True), key=lambda match: -match[0])
    near = [match for match in ranked if match[0] >= request.threshold][: request.limit]
    async with resources.database.connection() as db:
        shown = await resources.show(db, scope, [other for _, other, _ in near])
    return Page(
        results=[
            Similar(**dict(item), similarity=round(score, 3), same=_is_same(text, other_text))
            for item, (score, _, other_text) in zip(shown, near, strict=True)
        ]
    )


def _combined(meaning: Score, words: Score) -> Score:
    """Joins two scores as a noisy OR: a small model misses some restatements, and words others."""
    return 1 - (1 - meaning) * (1 - words)


def _text(memory: AnyMemory) -> str:
    segments = segments_of(memory)
    each = _COMPARED_CHARS // max(len(segments), 1)
    text = "\n".join(segment.text[:each] for segment in segments)
    # A turn may be nothing but code, and a note may open with blanks.
    return text if any(map(str.isalnum, text)) else f"{memory.text[:_COMPARED_CHARS]}."


def _is_same(one: str, other: str) -> bool:
    is_short = max(len(one), len(other)) <= text_similarity.LONGEST_CHARS
    return one == other or (is_short and text_similarity.may_be_same(one, other))


async def _by_meaning(embedder: Embeds | None, text: str, others: Sequence[str]) -> list[float]:
    """Returns the text's similarity to each of the others, or nothing if the embedder is down."""
    if not (embedder and others):
        return []
    unrelated = await _unrelated_cosine(embedder)
    if unrelated is None or not (vectors := await embedder.passages_now([text, *others])):
        return []
    cosines = np.array(vectors[1:]) @ vectors[0]
    return list(map(float, _above_unrelated(cosines, unrelated)))


def _above_unrelated(cosines: NDArray[np.float32], unrelated: float) -> NDArray[np.float32]:
    """Rescales cosines to run from 0, at what the embedder gives unrelated texts, up to 1."""
    return ((cosines - unrelated) / max(1 - unrelated, 0.01)).clip(0, 1)


async def _unrelated_cosine(embedder: Embeds) -> float | None:
    """Returns the embedder's usual cosine for unrelated texts, or None while it is down."""
    if embedder not in _unrelated and (vectors := await embedder.passages_now(PASSAGES)):
        _unrelated[embedder] = calibration.levels(vectors, vectors)[0]
    return _unrelated.get(embedder)


def _by_words(texts: Sequence[str]) -> NDArray[np.float32]:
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
