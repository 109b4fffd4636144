"""Finds the sentences that answer a prompt's question about the past."""

import math
from collections.abc import Sequence

from afterword.context.prompt_cues import (
    asks_for_a_command,
    looks_back,
    subject_of,
    without_appeal,
)
from afterword.context.prompt_request import PromptRequest
from afterword.context.sentences import Sentence, best_sentences
from afterword.core.scope import Scope
from afterword.recall import confidence
from afterword.recall.fusion import Hit
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.recall.stages import Search, history, reversals
from afterword.schemas.recall import PassagePart

# A session's opening question has no other context, so its answer gets more room, unless it may be
# about the code as it is and recall is less than this sure.
_LONG_TOKENS, _SHORT_TOKENS, _SURE = 500, 170, 0.9
# Among an agent's sessions recall doubts more, so an opening question needs less confidence there.
_CONFIDENCE, _OPENING_RELIEF = 0.65, 0.35
# There, many turns are on any subject. If the best has no lead over the fifth, none is the answer.
_RIVAL, _LEAST_LEAD, _CLEAR_LEAD = 4, 1.0, 2.0
_VAGUE_TERMS = 2
# A later question's answer must hold this share of its IDF too.
_LATER_COVERAGE = 0.45


async def answer(
    resources: Resources, scope: Scope, request: PromptRequest, typed: str, *, opens: bool
) -> tuple[Search, list[Sentence]]:
    """The asking session is searched too, since it needs no reminder of what it has itself."""
    question = without_appeal(typed)
    # One who calls on memory in so many words is answered as at a session's start.
    opens = opens or question != typed
    # A third party's text is given only to an agent that asks.
    kinds = ["episode", "note", "fact"]
    asked = RecallRequest(
        query=question, kinds=kinds, as_of=request.as_of, effort="fast", order="passage"
    )
    hits, search, *_ = await rank(resources, scope, asked)
    hits, sample = [hit for hit in hits if hit.id in search.excerpts], search.candidates.pool.sample
    signs = confidence.signs_of(hits, list(search.excerpts.values()), [], sample.selected)
    likelihood = confidence.estimate(question, signs, hits, sample.worked)
    is_sure = is_sure_enough(
        question,
        likelihood,
        [hit.score for hit in hits],
        sessions=confidence.share_of_sessions(signs, sample.worked),
        opens=opens,
    )
    if not (is_sure and (opens or signs["coverage"] >= _LATER_COVERAGE)):
        return search, []
    is_only_a_name = search.candidates.question.identifier_share == 1
    is_found = hits[0].signals["identifier"] or hits[0].signals["named"]
    if request.has(search.excerpts[hits[0].id]) or (is_only_a_name and not is_found):
        return search, []
    async with resources.database.connection() as db:
        await reversals.find_reversals(db, search, hits)
    holding = [
        hit
        for hit in hits
        if not request.has(search.excerpts[hit.id]) and _still_holds(search, hit)
    ]
    room = (
        _LONG_TOKENS if opens and (looks_back(question) or likelihood >= _SURE) else _SHORT_TOKENS
    )
    left_out: set[PassagePart] = {"files"} if asks_for_a_command(question) else {"files", "command"}
    return search, best_sentences(search, holding, room, left_out)


def is_sure_enough(
    question: str, likelihood: float, scores: Sequence[float], *, sessions: float, opens: bool
) -> bool:
    """`scores` are the hits', and `sessions` is how far the scope counts as an agent's work."""
    lead = scores[0] - scores[_RIVAL] if len(scores) > _RIVAL else math.inf
    relief = (opens and (looks_back(question) or lead >= _CLEAR_LEAD)) * _OPENING_RELIEF * sessions
    least_lead = _CLEAR_LEAD if len(subject_of(question)) <= _VAGUE_TERMS else _LEAST_LEAD
    # An exact match needs no lead, as an error that keeps coming back has none.
    stands_out = sessions < 0.5 or likelihood == 1 or lead >= least_lead
    return stands_out and likelihood >= _CONFIDENCE - relief


def _still_holds(search: Search, hit: Hit) -> bool:
    is_reversed = hit.id in search.reversals or history.outdated_in(search.revisions, hit.id)
    return not (is_reversed or search.excerpts[hit.id].undone)
