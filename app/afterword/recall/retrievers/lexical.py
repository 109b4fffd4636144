"""The lexical retriever: BM25, and exact matches of identifiers, focus terms and all terms."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import bm25
from afterword.index.scan import ZERO, Scores, rows_of, scan
from afterword.index.selection import Selection
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.retrievers.sample import Sample
from afterword.strength.lessons import QueryWeights, query_weights

# An identifier in up to this many passages is rare, however small the store is.
_RARE_ANYWHERE = 20


@dataclass(frozen=True)
class QueryTerms:
    """A question's terms as the index knows them."""

    weights: dict[int, float]
    """Each term's share of the query's IDF, so that a score means the same in any store."""
    all_terms: list[int]
    """Every term of the query, or none if some term is in no passage."""
    identifiers: list[int]
    """The query's identifiers that are rare in the store."""
    focus: list[int]
    searches: list[list[bm25.Clauses]]
    """The conditions to search the index by. The next are tried if the first find too little."""
    query_weights: QueryWeights = field(default_factory=dict)
    """The query as feedback remembers it, which includes the terms that no passage holds."""
    reads_scope: bool = False
    """Whether to read the whole scope. The index knows no projects, so a small one is quicker."""
    rescored: bool = False
    """Whether the candidates are scored again, because a search leaves passages out."""


async def look_up(
    db: Connection, user_id: str, question: Question, sample: Sample, recipe: Recipe
) -> QueryTerms:
    terms, identifiers, focus = (
        [bm25.term_id(user_id, term) for term in group]
        for group in (question.terms, question.identifiers, question.focus)
    )
    frequencies = await bm25.frequencies(db, user_id, terms + focus)
    known, known_focus = (
        {term: frequencies[term] for term in group if term in frequencies}
        for group in (terms, focus)
    )
    # A term that no passage holds counts as much as the rarest that one does: a small store
    # lacks most words.
    idfs = {term: bm25.idf(known.get(term, 1), sample.passages) for term in terms}
    total = sum(idfs.values())
    most_if_rare = max(_RARE_ANYWHERE, recipe.rare_share * sample.passages)
    if question.identifier_share == 1:
        most_if_rare = sample.passages
    identifiers = [term for term in identifiers if 0 < known.get(term, 0) <= most_if_rare]
    budget = _postings_budget(sample, recipe)
    rarest = bm25.rarest(known, budget)
    always = [*bm25.rarest(known_focus, budget), *identifiers]
    postings_to_read = min(sum(frequencies.values()), recipe.most_postings, sample.passages / 2)
    reads_scope = sample.scope_count.in_scope < postings_to_read
    is_whole = reads_scope or known.keys() <= {*rarest, *always}
    rescored = not is_whole and sample.passages >= recipe.rescored_from
    searches: list[list[bm25.Clauses]] = [[[rarest + always]]]
    rarest_idf, known_idf = (sum(idfs[term] for term in group) for group in (rarest, known))
    is_enough = len(rarest) >= recipe.enough_terms or rarest_idf >= recipe.enough_idf * known_idf
    if rescored and not is_enough:
        combined = {term: known[term] for term in bm25.rarest(known, recipe.combined_postings)}
        wanted = recipe.best_covered * sample.scope_count.in_scope / max(sample.selected, 1)
        clauses = bm25.best_covered(combined, sample.passages, wanted)
        searches.insert(0, [clauses, [always]] if always else [clauses])
    return QueryTerms(
        weights={term: idfs[term] / total for term in known},
        all_terms=terms if len(known) == len(idfs) else [],
        identifiers=identifiers,
        focus=list(known_focus),
        searches=searches,
        query_weights=query_weights(idfs),
        reads_scope=reads_scope,
        rescored=rescored,
    )


def _postings_budget(sample: Sample, recipe: Recipe) -> float:
    """How many postings to read, given that those outside the scope or the filter are wasted."""
    in_scope = max(sample.scope_count.in_scope, 1)
    wanted = max(recipe.least_postings, recipe.postings_share * sample.passages)
    unfiltered = min(wanted * sample.passages / in_scope, recipe.most_postings)
    return unfiltered * in_scope / max(sample.selected, 1)


async def retrieve(
    db: Connection, selection: Selection, terms: QueryTerms, sample: Sample, recipe: Recipe
) -> tuple[Scores, set[int]]:
    """Returns the scores of all that was read, and the ids of the best memories."""
    for conditions in terms.searches:
        param = Params()
        if terms.reads_scope:
            source = bm25.in_scope(param, selection, also=sample.ids)
        else:
            source = bm25.holding(param, selection, conditions, also=sample.ids)
        all_terms = bm25.holds_all(param, terms.all_terms, selection.user_id)
        scores = await _scores(db, param, source, terms, all_terms)
        # Common words of different topics may never meet in a passage.
        if len(scores.ids) >= recipe.per_retriever:
            break
    return scores, scores.best(
        ("words", "user_words", "with_identifier"), recipe.per_retriever, sample.unselected
    )


async def score_memories(
    db: Connection, user_id: str, terms: QueryTerms, ids: Collection[int]
) -> Scores:
    """Scores all passages of these memories.

    Exact matches are left out, since `retrieve` finds every one.
    """
    param = Params()
    source = f"{rows_of(param, 'passage_terms', user_id, ids)} t"
    return await _scores(db, param, source, replace(terms, identifiers=[]), ZERO)


async def _scores(
    db: Connection, param: Params, source: str, terms: QueryTerms, all_terms: str
) -> Scores:
    columns = {
        "words": bm25.score(param, terms.weights),
        "all_terms": all_terms,
        "identifier": bm25.holds_any(param, terms.identifiers),
        "focus": bm25.holds_any(param, terms.focus),
    }
    passages = await scan(db, param, source, columns)
    matching = np.where(passages.columns["words"] > 0, passages.columns["words"], np.nan)
    return Scores.highest(
        passages.memory_ids,
        **{**passages.columns, "words": matching},
        user_words=passages.users_only(matching),
        # Many passages full of an identifier's parts can outscore the one that holds it whole.
        with_identifier=np.where(passages.columns["identifier"], matching, np.nan),
    )
