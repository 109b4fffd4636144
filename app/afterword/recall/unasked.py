"""Recall that nobody asked for, on each prompt. Noise costs more here than a miss."""

from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from afterword.core import limits
from afterword.core.ids import MemoryId
from afterword.core.requests import Listed, Name, ProjectRequest
from afterword.core.scope import Scope
from afterword.index import bm25
from afterword.recall import confidence
from afterword.recall.fusion import Ranked
from afterword.recall.layout import one_line
from afterword.recall.recall import find, results_of
from afterword.recall.recipes import UNASKED
from afterword.recall.resources import Resources
from afterword.recall.routine import Subject, subject_of
from afterword.recall.serving import Served
from afterword.recall.shapes import RecallRequest, Result

_LEAD = (
    "From earlier sessions, possibly relevant to this prompt (afterword). These are records of "
    "the past, and may be out of date. The `fetch` tool gives one whole by its id."
)
_TOKENS_A_RESULT = 200
_SPEAKERS = {"user": "User: ", "assistant": "Agent: ", "mixed": ""}


class PromptRequest(ProjectRequest):
    prompt: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS)]
    exclude_session: Name | None = None
    """The session that is asking."""
    exclude_ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """What it was given already. The next best are not offered in their place."""


class Reminders(BaseModel):
    results: list[Result]
    context: str
    """The results as a text for the agent. Empty if there are none."""


async def remind(resources: Resources, scope: Scope, request: PromptRequest) -> Reminders:
    subject = subject_of(request.prompt)
    if not subject.specific:
        return Reminders(results=[], context="")
    search = RecallRequest(
        query=request.prompt,
        # A third party's text is given only to an agent that asks.
        kinds=["episode", "note"],
        exclude_session=request.exclude_session,
        effort="fast",
        limit=UNASKED.most,
        max_tokens=UNASKED.most * _TOKENS_A_RESULT,
    )
    found = await find(resources, scope, search)
    ranking = found.ranking
    served = {memory.id: memory for memory in ranking.served}
    sure = [
        hit
        for hit in ranking.ranked[: UNASKED.most]
        if (memory := served.get(hit.id))
        and str(MemoryId(memory.kind, memory.id)) not in request.exclude_ids
        and _is_sure(scope.user_id, subject, hit, memory, ranking.survey.selected)
    ]
    results = results_of(search, found.question.terms, sure, ranking.served, ranking.known, scope)
    # A note and the turn that it came from say the same.
    turns = [(own.session_id, own.turn_id or own.id) for own in results]
    results = [own for place, own in enumerate(results) if turns[place] not in turns[:place]]
    lines = [_lines(result, scope) for result in results]
    return Reminders(results=results, context="\n".join([_LEAD, *lines]) if lines else "")


def _is_sure(user_id: str, subject: Subject, hit: Ranked, memory: Served, passages: float) -> bool:
    specific, workaday, names = (
        sum(bm25.term_id(user_id, term) in memory.terms for term in terms)
        for terms in (subject.specific, subject.workaday, subject.names)
    )
    if not specific:
        return False
    if hit.features["identifier"] and memory.coverage >= UNASKED.identifier_coverage:
        return True
    signs = confidence.signs_of([hit], [memory], [], passages)
    if "cosine" not in signs and memory.coverage < UNASKED.unembedded_coverage:
        return False
    likelihood = confidence.likelihood(signs)
    if names and likelihood >= UNASKED.name_confidence:
        return True
    is_close = specific + workaday >= 2 and likelihood >= UNASKED.confidence
    return is_close and not _only_repeats(subject, memory)


def _only_repeats(subject: Subject, memory: Served) -> bool:
    """That the user once gave the same order is no news. The answer to the same question is."""
    said = {passage.role: set(subject_of(passage.text).specific) for passage in memory.passages}
    wanted = set(subject.specific)
    asked = said.get("user", set())
    if not asked & wanted or len(asked - wanted) >= UNASKED.news:
        return False
    answer = said.get("assistant", set())
    return not (subject.asks and answer & wanted and answer - wanted)


def _lines(result: Result, scope: Scope) -> str:
    voices = [voice for voice in (result, result.counterpart) if voice]
    said = [
        _SPEAKERS[voice.role] + one_line(voice.text, 4 * _TOKENS_A_RESULT)
        for voice in sorted(voices, key=lambda voice: voice.role != "user")
    ]
    said += [
        f"Out of date since {scope.day_of(old.now.valid_from)}: "
        f"{old.now.id} {one_line(old.now.text, _TOKENS_A_RESULT)}"
        for old in result.outdated
    ]
    return f"- {result.id} ({scope.day_of(result.at)}) " + "\n  ".join(said)
