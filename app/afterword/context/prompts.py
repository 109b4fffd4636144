"""Recalls memories for each prompt, unasked. Noise costs more here than a miss.

Similarity is no reason to speak. A question about the past is one, and so is a note that bears on
what is about to be done.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated

from pydantic import BaseModel, Field, StringConstraints

from afterword.context import current_notes
from afterword.context.layout import one_line
from afterword.context.prompt_cues import (
    asks_for_a_command,
    fired_by,
    looks_back,
    orders_the_same,
    question_in,
    subject_of,
    terms_in,
)
from afterword.context.sentences import Sentence, best_sentences
from afterword.core import limits
from afterword.core.ids import MemoryId, number_in
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import note_triggers
from afterword.index.selection import Selection
from afterword.memory import projects
from afterword.recall import confidence
from afterword.recall.fusion import Hit
from afterword.recall.packing import pack
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.recall.stages import Excerpt, Search, history, reversals
from afterword.schemas.recall import PassagePart, Result
from afterword.schemas.requests import Listed, Name, ProjectRequest, TimeText
from afterword.text.authorship import attribute
from afterword.text.pastes import segments

_LEAD = "From earlier sessions (afterword). These are records of the past, and may be out of date."
# A session's opening question has no other context, so its answer gets more room.
_OPENING_TOKENS, _LATER_TOKENS = 400, 160
# Among an agent's sessions recall doubts more, so an opening question needs less confidence there.
_CONFIDENCE, _OPENING_RELIEF = 0.65, 0.35
# There, many turns are on any subject. If the best has no lead over the fifth, none is the answer.
_RIVAL, _LEAST_LEAD, _CLEAR_LEAD = 4, 1.0, 2.0
_VAGUE_TERMS = 2
# A later question's answer must hold this share of its IDF too.
_LATER_COVERAGE = 0.45
_NOTES_TRIED = 3
_NOTE_CHARS = 400
# A note is sought by this much of a prompt, since a request comes first.
_REQUEST_CHARS = 600
# A note bears on a prompt if it is this near in meaning, and holds this share of the prompt's IDF.
_NOTE_COSINE, _NOTE_COVERAGE = 0.475, 0.3
# The prompt says already what a note says if it has this share of the note's words.
_SAID_SHARE = 0.4
# The session has it already if the agent's last reply has this share.
_HEARD_SHARE, _HEARD_PASSAGES = 0.2, 2
# Either has a triggered note already if it has this share of the words that no trigger has.
_KNOWN_SHARE = 0.6
_ORDER_CHARS = 4_000
_MOST_NOTES = 3
_Reminder = tuple[Result, str]
"""A memory, and what the agent is told of it."""
_SPEAKERS = {"user": "User: ", "assistant": "Agent: ", "mixed": ""}


class PromptRequest(ProjectRequest):
    prompt: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS)]
    exclude_session: Name | None = None
    """The session that is asking."""
    exclude_ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The memories that the session was given already. The next best do not take their place."""
    as_of: TimeText | None = None
    """Answers as it would have at that time."""


class Reminders(BaseModel):
    results: list[Result]
    context: str
    """The results as a text for the agent. Empty if there are none."""


async def remind(resources: Resources, scope: Scope, request: PromptRequest) -> Reminders:
    # An orchestrator's instructions, or a pasted log, would match every turn that had them.
    whole = attribute(request.prompt).typed
    typed = "\n".join(text for text, is_pasted in segments(whole) if not is_pasted).strip()
    if request.as_of:
        scope = replace(scope, now=scope.end_time(request.as_of))
    async with resources.database.connection() as db:
        heard = await _last_words(db, scope, request)
        triggered = await _triggered(db, scope, request, typed, heard or "")
    opens = typed == whole.strip() and heard is None
    question = question_in(typed, opens_session=opens)
    if question and subject_of(question):
        search, sentences = await _answer(resources, scope, request, question, opens=opens)
    elif terms_in(typed) and not triggered:
        search, sentences = await _notes(resources, scope, request, typed, heard or "")
    else:
        return _reminders(triggered, scope)
    return _reminders(_found(search, sentences) or triggered, scope)


async def _triggered(
    db: Connection, scope: Scope, request: PromptRequest, typed: str, heard: str
) -> list[_Reminder]:
    project_ids, _ = await projects.for_reading(db, scope)
    selection = Selection(scope.user_id, project_ids, as_of=scope.now if request.as_of else None)
    fired = fired_by(typed[:_ORDER_CHARS], await note_triggers.by_note(db, selection))
    notes = await current_notes.new_to(
        db, selection, fired, request.exclude_session, request.exclude_ids
    )
    triggering = terms_in(" ".join(words for one in fired.values() for words in one.all))
    known = terms_in(typed), terms_in(heard)

    def is_news(note: Result) -> bool:
        added = terms_in(note.text) - triggering
        return all(len(added & terms) < _KNOWN_SHARE * len(added) for terms in known)

    news = list(filter(is_news, notes))[:_MOST_NOTES]
    return [(note, one_line(note.text, _NOTE_CHARS)) for note in news]


async def _last_words(db: Connection, scope: Scope, request: PromptRequest) -> str | None:
    """Returns how the asking session's last turn ended, or None if it has no turn yet."""
    if not request.exclude_session:
        return None
    query = f"""
        SELECT array_to_string(ARRAY(
            SELECT text FROM passages
            WHERE user_id = $1 AND memory_id = m.id AND part IN ('reply', 'final')
            ORDER BY position DESC LIMIT {_HEARD_PASSAGES}
        ), ' ')
        FROM memories m
        WHERE user_id = $1 AND session_id = $2 AND kind = 'episode' AND (at > $3) IS NOT TRUE
        ORDER BY at DESC LIMIT 1
    """
    until = scope.now if request.as_of else None
    words: str | None = await db.fetchval(query, scope.user_id, request.exclude_session, until)
    return words


async def _answer(
    resources: Resources, scope: Scope, request: PromptRequest, question: str, *, opens: bool
) -> tuple[Search, list[Sentence]]:
    """The asking session is searched too, since it needs no reminder of what it has itself."""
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
    if _is_had(search.excerpts[hits[0].id], request) or (is_only_a_name and not is_found):
        return search, []
    async with resources.database.connection() as db:
        await reversals.find_reversals(db, search, hits)
    holding = [
        hit
        for hit in hits
        if not _is_had(search.excerpts[hit.id], request) and _still_holds(search, hit)
    ]
    room = _OPENING_TOKENS if opens else _LATER_TOKENS
    left_out: set[PassagePart] = {"files"} if asks_for_a_command(question) else {"files", "command"}
    return search, best_sentences(search, holding, room, left_out)


def is_sure_enough(
    question: str, likelihood: float, scores: Sequence[float], *, sessions: float, opens: bool
) -> bool:
    """`scores` are the hits', and `sessions` is how far the scope counts as an agent's work."""
    lead = scores[0] - scores[_RIVAL] if len(scores) > _RIVAL else math.inf
    relief = (opens and (looks_back(question) or lead >= _CLEAR_LEAD)) * _OPENING_RELIEF * sessions
    least_lead = _CLEAR_LEAD if len(subject_of(question)) <= _VAGUE_TERMS else _LEAST_LEAD
    return likelihood >= _CONFIDENCE - relief and (sessions < 0.5 or lead >= least_lead)


def _is_had(memory: Excerpt, request: PromptRequest) -> bool:
    is_own = request.exclude_session is not None and memory.session_id == request.exclude_session
    return is_own or str(MemoryId(memory.kind, memory.id)) in request.exclude_ids


def _still_holds(search: Search, hit: Hit) -> bool:
    is_reversed = hit.id in search.reversals or history.outdated_in(search.revisions, hit.id)
    return not (is_reversed or search.excerpts[hit.id].undone)


async def _notes(
    resources: Resources, scope: Scope, request: PromptRequest, typed: str, heard: str
) -> tuple[Search, list[Sentence]]:
    """Guesses which note bears on the prompt, of those for which no reader has said when."""
    asked = RecallRequest(
        query=typed[:_REQUEST_CHARS],
        kinds=["note"],
        exclude_session=request.exclude_session,
        as_of=request.as_of,
        effort="fast",
        limit=_NOTES_TRIED,
    )
    hits, search, *_ = await rank(resources, scope, asked)
    notes = ((hit, search.excerpts.get(hit.id)) for hit in hits[:_NOTES_TRIED])
    near = [
        Sentence(note.id, note.passages[0], note.passages[0].text[:_NOTE_CHARS], hit.score)
        for hit, note in notes
        if note and not _is_had(note, request) and _bears_on(typed, heard, hit, note)
    ]
    if not near:
        return search, []
    async with resources.database.connection() as db:
        weighed = await note_triggers.weighed(db, scope.user_id, [one.memory_id for one in near])
    return search, [sentence for sentence in near if sentence.memory_id not in weighed][:1]


def _bears_on(typed: str, heard: str, hit: Hit, note: Excerpt) -> bool:
    # A fix is for when its error comes again.
    if note.memory_type == "Error" or note.coverage < _NOTE_COVERAGE:
        return False
    text = note.passages[0].text
    asked, noted = terms_in(typed), terms_in(text)
    # A note that is not embedded yet must hold all of the prompt.
    is_near = hit.cosine >= _NOTE_COSINE or (math.isnan(hit.cosine) and asked <= noted)
    is_said = len(noted & asked) >= _SAID_SHARE * len(noted) or orders_the_same(typed, text)
    is_heard = len(noted & terms_in(heard)) >= _HEARD_SHARE * len(noted)
    return is_near and bool(noted & asked) and not (is_said or is_heard)


def _found(search: Search, sentences: Sequence[Sentence]) -> list[_Reminder]:
    by_memory = {n: list(group) for n, group in groupby(sentences, key=lambda one: one.memory_id)}
    hits = [Hit(memory_id, group[0].score, {}, 0) for memory_id, group in by_memory.items()]
    found = []
    for result in pack(replace(search, by_passage=False), hits, limits.QUERY_CHARS):
        group = by_memory[number_in(result.id)]
        runs = [
            (passage, " ".join(one.text for one in run))
            for passage, run in groupby(group, key=lambda one: one.passage)
        ]
        passage, text = runs[0]
        shown = {"text": text, "role": passage.role, "part": passage.part, "offset": passage.offset}
        alone = {"counterpart": None, "passages": [], "pasted": passage.part == "pasted"}
        said = (
            ("User (pasted): " if passage.part == "pasted" else _SPEAKERS[passage.role])
            + one_line(text, len(text))
            for passage, text in runs
        )
        found.append((result.model_copy(update=shown | alone), "\n  ".join(said)))
    return found


def _reminders(found: Sequence[_Reminder], scope: Scope) -> Reminders:
    lines = [f"- {result.id} ({scope.day_of(result.at)}) {said}" for result, said in found]
    context = "\n".join([_LEAD, *lines]) if lines else ""
    return Reminders(results=[result for result, _ in found], context=context)
