"""The words leg: BM25, and whether a passage holds an identifier, a focus term or every term."""

from dataclasses import dataclass, field

import numpy as np

from afterword.db.connection import Connection, Params
from afterword.index import bm25
from afterword.index.scan import Scores, scan
from afterword.index.selection import Selection
from afterword.recall.question import Question
from afterword.recall.recipes import Recipe
from afterword.recall.survey import Survey
from afterword.strength.lessons import Cue, cue_of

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
    """The rarest terms that fit the budget. A passage with none of them scores 0."""
    cue: Cue = field(default_factory=dict)
    """Of all its terms, also those that no passage holds."""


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
    postings = max(recipe.least_postings, recipe.postings_share * survey.passages)
    budget = min(postings, recipe.most_postings) * survey.passages / max(survey.selected, 1)
    return Words(
        weights={term: idfs[term] / total for term in known},
        all_terms=terms if len(known) == len(idfs) else [],
        identifiers=identifiers,
        focus=list(known_focus),
        find_by=[*bm25.rarest(known, budget), *bm25.rarest(known_focus, budget), *identifiers],
        cue=cue_of(idfs),
    )


async def by_words(
    db: Connection, selection: Selection, words: Words, survey: Survey, recipe: Recipe
) -> tuple[Scores, set[int]]:
    """The scores, and the memories that they put forward."""
    param = Params()
    columns = {
        "words": bm25.score(param, words.weights),
        "all_terms": bm25.holds_all(param, words.all_terms),
        "identifier": bm25.holds_any(param, words.identifiers),
        "focus": bm25.holds_any(param, words.focus),
    }
    source = bm25.holding(param, selection, words.find_by, also=survey.sample)
    passages = await scan(db, param, source, columns)
    own = passages.columns
    matching = np.where(own["words"] > 0, own["words"], np.nan)
    scores = Scores.highest(
        passages.memory_ids,
        **{**own, "words": matching},
        user_words=passages.users_only(matching),
        # Many passages full of an identifier's parts can outscore the one that holds it whole.
        with_identifier=np.where(own["identifier"], matching, np.nan),
    )
    return scores, scores.best(
        ("words", "user_words", "with_identifier"), recipe.per_leg, survey.unselected
    )
