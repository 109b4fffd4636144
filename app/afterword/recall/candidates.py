"""Finds the memories that are worth scoring: the best of each leg."""

from dataclasses import dataclass

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import bm25, passages, vectors
from afterword.index.selection import Selection
from afterword.inference.local import Embedder, Vector
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe

# Vectors from each sampled memory that go into the mean, so that one huge log is not all of it.
_MEAN_PASSAGES = 8
_RARE_ANYWHERE = 20


@dataclass(frozen=True)
class Survey:
    """What the scope is like, whatever the question."""

    sample: list[int]
    mean: Vector | None
    """The sample's mean vector, if any of it is embedded."""
    passages: int
    """All of the user's."""
    selected: float
    """About how many of them the filter selects."""


@dataclass(frozen=True)
class Words:
    """A question's terms as the index knows them."""

    frequencies: dict[int, int]
    weights: dict[int, float]
    """IDFs, as shares of the whole query's, so that a score means the same in any store."""
    terms: list[int]
    identifiers: list[int]
    """The rare ones."""
    focus: list[int]


async def survey(db: Connection, selection: Selection, recipe: Recipe) -> Survey:
    param = Params()
    user = param(selection.user_id)
    # A random uuid orders the rows, so the sample is fair and the same from call to call.
    draw = f"ORDER BY uuid LIMIT {param(recipe.sample)}"
    columns = f"m.id, m.uuid, ({selection.memories(param)}) IS TRUE AS selected"
    if selection.project_ids is None:
        drawn = f"SELECT {columns} FROM memories m WHERE m.user_id = {user} {draw}"
    else:
        drawn = f"""
            SELECT own.* FROM unnest({param(selection.project_ids)}::bigint[]) project, LATERAL (
                SELECT {columns} FROM memories m
                WHERE m.user_id = {user} AND m.project_id = project {draw}
            ) own {draw}
        """
    [(sample, share, mean)] = await db.fetch(
        f"""
        WITH sample AS MATERIALIZED ({drawn})
        SELECT array_agg(id), avg(selected::integer)::float8, (
            SELECT avg(v.embedding) FROM sample, LATERAL (
                SELECT embedding FROM passage_vectors
                WHERE user_id = {user} AND memory_id = sample.id AND model = {param(Embedder.name)}
                ORDER BY position LIMIT {_MEAN_PASSAGES}
            ) v
        )
        FROM sample
        """,
        *param,
    )
    counts = await passages.counts(db, selection.user_id)
    in_scope = sum(counts.get(project, 0) for project in selection.project_ids or counts)
    return Survey(
        sample=sample or [],
        mean=None if mean is None else mean.to_numpy().astype(np.float32),
        passages=sum(counts.values()),
        selected=in_scope * max(share or 0, 1 / recipe.sample),
    )


async def look_up(
    db: Connection, user_id: str, question: Question, survey: Survey, recipe: Recipe
) -> Words:
    terms, identifiers, focus = (
        [bm25.term_id(user_id, term) for term in group]
        for group in (question.terms, question.identifiers, question.focus)
    )
    frequencies = await bm25.frequencies(db, user_id, terms)
    # A term that no passage holds counts as much as the rarest that one does: a small store
    # lacks most words.
    idfs = {term: bm25.idf(frequencies.get(term, 1), survey.passages) for term in terms}
    total = sum(idfs.values())
    rare = max(_RARE_ANYWHERE, recipe.rare_share * survey.passages)
    if question.identifier_share == 1:
        rare = survey.passages
    return Words(
        frequencies=frequencies,
        weights={term: idfs[term] / total for term in frequencies},
        terms=terms,
        identifiers=[term for term in identifiers if 0 < frequencies.get(term, 0) <= rare],
        focus=focus,
    )


async def by_words(
    db: Connection, selection: Selection, words: Words, survey: Survey, recipe: Recipe
) -> set[int]:
    if not words.weights:
        return set()
    budget = recipe.postings * survey.passages / max(survey.selected, 1)
    query = bm25.sparse(words.weights)
    find_by = bm25.rarest(words.frequencies, budget)
    found = await bm25.best_memories(db, selection, find_by, query, recipe.per_leg)
    if words.identifiers:
        # Many passages full of an identifier's parts can outscore the one that holds it whole.
        found |= await bm25.best_memories(db, selection, words.identifiers, query, recipe.per_leg)
    return found


async def by_meaning(
    db: Connection, selection: Selection, query: Vector, survey: Survey, recipe: Recipe
) -> set[int]:
    """Chooses the plan itself: Postgres would use HNSW under a filter that it then starves."""
    search = (db, selection, Embedder.name, query, recipe.per_leg)
    if survey.selected >= recipe.graph_from:
        everyone = max(survey.passages, await vectors.index_size(db))
        if survey.selected >= recipe.graph_share * everyone:
            found = await vectors.nearest_by_graph(*search)
            # Too few means that the graph's nearest were others' rows, or forgotten ones.
            if len(found) >= recipe.per_leg // 2:
                return found
    return await vectors.nearest_exactly(*search)
