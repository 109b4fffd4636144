"""Finds the notes that bear on the work that a prompt orders."""

import math

from afterword.context import current_notes
from afterword.context.layout import one_line
from afterword.context.prompt_cues import (
    fired_by,
    orders_the_same,
    terms_in,
)
from afterword.context.prompt_request import PromptRequest
from afterword.context.sentences import Sentence
from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.facts import note_triggers
from afterword.index.selection import Selection
from afterword.memory import projects
from afterword.recall.fusion import Hit
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.recall.stages import Excerpt, Search
from afterword.schemas.recall import Result

_NOTES_TRIED = 3
_NOTE_CHARS = 400
# A note is sought by this much of a prompt, since a request comes first.
_REQUEST_CHARS = 600
# A note bears on a prompt if it is this near in meaning, and holds this share of the prompt's IDF.
_NOTE_COSINE, _NOTE_COVERAGE = 0.475, 0.3
# The prompt says already what a note says if it has this share of the note's words.
_SAID_SHARE = 0.4
# The session has it already if the agent's last reply has this share.
_HEARD_SHARE = 0.2
# Either has a triggered note already if it has this share of the words that no trigger has.
_KNOWN_SHARE = 0.6
_ORDER_CHARS = 4_000
_MOST_NOTES = 3


async def triggered(
    db: Connection, scope: Scope, request: PromptRequest, typed: str, heard: str
) -> list[Result]:
    """`heard` is how the agent's last reply in the session ended."""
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
    return [note.model_copy(update={"text": one_line(note.text, _NOTE_CHARS)}) for note in news]


async def guessed(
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
        if note and not request.has(note) and _bears_on(typed, heard, hit, note)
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
