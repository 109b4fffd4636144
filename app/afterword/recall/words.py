"""The words leg: BM25, and whether a passage holds an identifier, a focus term or every term."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import bm25
from afterword.index.scan import ZERO, Scores, rows_of, scan
from afterword.index.selection import Selection
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.survey import Survey
from afterword.strength.lessons import QueryWeights, query_weights

_RARE_ANYWHERE = 20


@dataclass(frozen=True)
class Words:
    """A question's terms as the index knows them."""

    weights: dict[int, float]
    """IDFs, as shares of the whole query's, so that a score means the same in any store."""
    all_terms: list[int]
    """Empty if some term is in no passage."""
    identifiers: list[int]
    """The rare ones."""
    focus: list[int]
    find_by: list[int]
    """The rarest terms that fit the budget."""
    cue: QueryWeights = field(default_factory=dict)
    """Of all its terms, also those that no passage holds."""
    reads_scope: bool = False
    """The index of terms knows no projects, so a small one is quicker to read whole."""
    rescored: bool = False
    """Too many terms are left out of `find_by`, so the candidates are scored again."""


async def look_up(
    db: Connection, user_id: str, question: Question, survey: Survey, recipe: Recipe
) -> Words:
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
    idfs = {term: bm25.idf(known.get(term, 1), survey.passages) for term in terms}
    total = sum(idfs.values())
    rare = max(_RARE_ANYWHERE, recipe.rare_share * survey.passages)
    if question.identifier_share == 1:
        rare = survey.passages
    identifiers = [term for term in identifiers if 0 < known.get(term, 0) <= rare]
    budget = _budget(survey, recipe)
    find_by = [*bm25.rarest(known, budget), *bm25.rarest(known_focus, budget), *identifiers]
    otherwise = min(sum(frequencies.values()), recipe.most_postings, survey.passages / 2)
    reads_scope = survey.scope_count.in_scope < otherwise
    is_whole = reads_scope or known.keys() <= set(find_by)
    return Words(
        weights={term: idfs[term] / total for term in known},
        all_terms=terms if len(known) == len(idfs) else [],
        identifiers=identifiers,
        focus=list(known_focus),
        find_by=find_by,
        cue=query_weights(idfs),
        reads_scope=reads_scope,
        rescored=not is_whole and survey.passages >= recipe.rescored_from,
    )


def _budget(survey: Survey, recipe: Recipe) -> float:
    """The postings to read. Those of other projects, and those that a filter drops, are wasted."""
    in_scope = max(survey.scope_count.in_scope, 1)
    wanted = max(recipe.least_postings, recipe.postings_share * survey.passages)
    unfiltered = min(wanted * survey.passages / in_scope, recipe.most_postings)
    return unfiltered * in_scope / max(survey.selected, 1)


async def by_words(
    db: Connection, selection: Selection, words: Words, survey: Survey, recipe: Recipe
) -> tuple[Scores, set[int]]:
    """The scores, and the memories that they put forward."""
    param = Params()
    if words.reads_scope:
        source = bm25.in_scope(param, selection, also=survey.sample)
    else:
        source = bm25.holding(param, selection, words.find_by, also=survey.sample)
    all_terms = bm25.holds_all(param, words.all_terms, selection.user_id)
    scores = await _scores(db, param, source, words, all_terms)
    return scores, scores.best(
        ("words", "user_words", "with_identifier"), recipe.per_leg, survey.unselected
    )


async def of_memories(db: Connection, user_id: str, words: Words, ids: Collection[int]) -> Scores:
    """Of all their passages. One with every term holds a rare one, so `by_words` has found it."""
    param = Params()
    source = f"{rows_of(param, 'passage_terms', user_id, ids)} t"
    return await _scores(db, param, source, replace(words, identifiers=[]), ZERO)


async def _scores(
    db: Connection, param: Params, source: str, words: Words, all_terms: str
) -> Scores:
    columns = {
        "words": bm25.score(param, words.weights),
        "all_terms": all_terms,
        "identifier": bm25.holds_any(param, words.identifiers),
        "focus": bm25.holds_any(param, words.focus),
    }
    passages = await scan(db, param, source, columns)
    own = passages.columns
    matching = np.where(own["words"] > 0, own["words"], np.nan)
    return Scores.highest(
        passages.memory_ids,
        **{**own, "words": matching},
        user_words=passages.users_only(matching),
        # Many passages full of an identifier's parts can outscore the one that holds it whole.
        with_identifier=np.where(own["identifier"], matching, np.nan),
    )
