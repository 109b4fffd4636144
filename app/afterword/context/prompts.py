"""Recalls memories for each prompt, unasked. Noise costs more here than a miss.

Similarity is no reason to speak. A question about the past is one, and so is a note that bears on
what is about to be done.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from pydantic import BaseModel

from afterword.context import prompt_notes
from afterword.context.layout import one_line
from afterword.context.prompt_answers import answer
from afterword.context.prompt_cues import question_in, subject_of, terms_in, without_appeal
from afterword.context.prompt_request import PromptRequest
from afterword.context.sentences import Sentence
from afterword.core import limits
from afterword.core.ids import number_in
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.recall.fusion import Hit
from afterword.recall.packing import pack
from afterword.recall.resources import Resources
from afterword.recall.stages import Search
from afterword.schemas.recall import Result
from afterword.text.authorship import attribute
from afterword.text.pastes import segments

_LEAD = "From earlier sessions (afterword). These are records of the past, and may be out of date."
_HEARD_PASSAGES = 2
_Reminder = tuple[Result, str]
"""A memory, and what the agent is told of it."""
_SPEAKERS = {"user": "User: ", "assistant": "Agent: ", "mixed": ""}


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
        notes = await prompt_notes.triggered(db, scope, request, typed, heard or "")
    triggered = [(note, note.text) for note in notes]
    opens = typed == whole.strip() and heard is None
    question = question_in(typed, opens_session=opens)
    if question and subject_of(without_appeal(question)):
        search, sentences = await answer(resources, scope, request, question, opens=opens)
    elif terms_in(typed) and not triggered:
        search, sentences = await prompt_notes.guessed(
            resources, scope, request, typed, heard or ""
        )
    else:
        return _reminders(triggered, scope)
    return _reminders(_found(search, sentences) or triggered, scope)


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
