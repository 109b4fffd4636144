"""Lists pairs of notes that may say the same, and the merges that can be undone."""

import asyncio
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.index.selection import GLOBAL, Selection
from afterword.memory import projects, views
from afterword.recall.resources import Resources
from afterword.reports.similar import (
    THRESHOLD,
    above_unrelated,
    by_words,
    combined,
    is_same,
    unrelated_cosine,
)
from afterword.schemas.memories import Listed
from afterword.schemas.replies import Limit, Page, cursor_after, offset_of, page_of
from afterword.schemas.requests import Name, Number, ProjectRequest

COMPARED = 2_000
"""How many of the latest notes are compared, each with each."""


class MergesRequest(ProjectRequest):
    limit: Limit = 20
    cursor: Name | None = None


class DuplicatesRequest(MergesRequest):
    threshold: Annotated[float, Field(ge=0, le=1), Number] = THRESHOLD


class Pair(BaseModel):
    one: Listed
    other: Listed
    """In a merge, the one that stayed."""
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
    unrelated = await unrelated_cosine(embedder) if embedder else None
    nearest = await asyncio.to_thread(_nearest, notes, unrelated, request.threshold)
    page = page_of(nearest, request.limit, request.cursor)
    async with resources.database.connection() as db:
        shown = await _shown(db, scope, [note["id"] for _, *pair in page.results for note in pair])
    pairs = [
        Pair(
            one=shown[one["id"]],
            other=shown[other["id"]],
            similarity=round(score, 3),
            same=is_same(shown[one["id"]].text, shown[other["id"]].text),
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
    scores = combined(
        _by_meaning(notes, unrelated), by_words([note["text"] or "" for note in notes])
    )
    project_ids = np.array([note["project_id"] for note in notes])
    may_merge = (
        (project_ids[:, None] == project_ids)
        | (project_ids[:, None] == GLOBAL)
        | (project_ids == GLOBAL)
    )
    scores[~may_merge | np.eye(len(notes), dtype=bool)] = -1
    pairs = {(min(pair), max(pair)) for pair in enumerate(scores.argmax(axis=1).tolist())}
    near = sorted((-float(scores[pair]), pair) for pair in pairs if scores[pair] >= threshold)
    return [(-score, notes[one], notes[other]) for score, (one, other) in near]


def _by_meaning(notes: Sequence[Row], unrelated: float | None) -> NDArray[np.float32]:
    stored = {n: note["embedding"].to_numpy() for n, note in enumerate(notes) if note["embedding"]}
    if unrelated is None or not stored:
        return np.zeros((len(notes), len(notes)), np.float32)
    vectors = np.zeros((len(notes), len(next(iter(stored.values())))), np.float32)
    vectors[list(stored)] = list(stored.values())
    return above_unrelated(vectors @ vectors.T, unrelated)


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
