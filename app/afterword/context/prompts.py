"""Recalls memories for each prompt, unasked. Noise costs more here than a miss."""

import re
from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field, StringConstraints

from afterword.context.layout import one_line
from afterword.core import limits
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.index import bm25
from afterword.recall import confidence
from afterword.recall.fusion import Hit
from afterword.recall.packing import pack
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.recall.stages import Excerpt
from afterword.schemas.recall import Result
from afterword.schemas.requests import Listed, Name, ProjectRequest
from afterword.text.authorship import attribute
from afterword.text.terms import query_terms

_STEERING = frozenset(
    query_terms(
        """
        yes yeah yep yup y n no nope not don't can't won't doesn't didn't isn't ok okay k sure fine
        right wrong correct exactly great good nice perfect cool awesome better thanks thank thx
        sorry hi hello hey hmm oops wait stop lgtm sounds looks seems like maybe really just only
        also too still again now next first second third last previous other another same both all
        each every everything anything something nothing whatever one two three more less most much
        rest else instead before after back up down out over off away ahead here about once until
        while way thing stuff part option step idea actually already yet very quick quickly never
        mind go let let's get got give take make made keep leave left put use try retry redo undo
        skip continue carry proceed resume start begin finish done need want think know mean see
        look show tell say explain summarize summary describe list print read open check double
        verify help work fix broken break add remove delete change update edit write rewrite apply
        implement handle move clean cleanup tidy simplify run rerun ran short shorter long new old
        detail example recommend suggest
        """
    )
)
# Any coding session is full of these. They can narrow a subject, but are none by themselves.
_WORKADAY = frozenset(
    query_terms(
        """
        test suite build lint linter format type typecheck commit message push pull merge rebase
        revert stash squash amend pr branch main master diff status git repo code file line function
        error bug issue problem fail failure pass warning output result comment review plan refactor
        rename install dependency package restart server dev deploy ship release version bump log
        docs readme changelog debug edge case ci app project
        """
    )
)
# A word with a capital, within a sentence.
_NAME = re.compile(r"(?<=[\w,;] )[A-Z]\w+")
_QUESTION = re.compile(
    r"(?:^|[.,;?] )\W{0,3}(?:what|which|why|where|when|who|how)\b", re.IGNORECASE
)


class Subject(NamedTuple):
    """A prompt's search terms, less those that steer."""

    specific: list[str]
    workaday: list[str]
    names: list[str]
    """Those of the specific ones that are written as names."""
    asks: bool
    """Whether it is a question."""


def subject_of(prompt: str) -> Subject:
    terms = [t for t in _terms(prompt) if t not in _STEERING and not (t.isdigit() and len(t) < 3)]
    specific = [term for term in terms if term not in _WORKADAY]
    names = [] if prompt.isupper() else _terms(" ".join(_NAME.findall(prompt)))
    return Subject(
        specific=specific,
        workaday=[term for term in terms if term in _WORKADAY],
        names=[term for term in names if term in specific],
        asks=bool(_QUESTION.search(prompt)),
    )


def _terms(text: str) -> list[str]:
    # With this word the function words are dropped, even from a text that has no other.
    return query_terms(f"ok {text}")


_LEAD = (
    "From earlier sessions, possibly relevant to this prompt (afterword). These are records of "
    "the past, and may be out of date. The `fetch` tool gives one whole by its id."
)
_TOKENS_A_RESULT = 200
_MOST_RESULTS = 3
# A hit needs this confidence and two of the prompt's words. At 0.5 there is thrice the noise.
_CONFIDENCE = 0.75
# A hit that holds a name from the prompt needs only that word, and this confidence.
_NAME_CONFIDENCE = 0.5
# A rare identifier is enough in a hit that holds this share of the prompt's IDF.
_IDENTIFIER_COVERAGE = 0.2
# A hit that is not embedded yet must hold this share of the prompt's IDF.
_UNEMBEDDED_COVERAGE = 0.5
# An earlier prompt with fewer other words than this only repeats the present one.
_LEAST_NEW_TERMS = 2
_SPEAKERS = {"user": "User: ", "assistant": "Agent: ", "mixed": ""}


class PromptRequest(ProjectRequest):
    prompt: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS)]
    exclude_session: Name | None = None
    """The session that is asking."""
    exclude_ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The memories that the session was given already. The next best do not take their place."""


class Reminders(BaseModel):
    results: list[Result]
    context: str
    """The results as a text for the agent. Empty if there are none."""


async def remind(resources: Resources, scope: Scope, request: PromptRequest) -> Reminders:
    # An orchestrator's instructions would match every turn that had them.
    prompt = attribute(request.prompt).typed
    subject = subject_of(prompt)
    if not subject.specific:
        return Reminders(results=[], context="")
    search = RecallRequest(
        query=prompt,
        # A third party's text is given only to an agent that asks.
        kinds=["episode", "note"],
        exclude_session=request.exclude_session,
        effort="fast",
        limit=_MOST_RESULTS,
        max_tokens=_MOST_RESULTS * _TOKENS_A_RESULT,
    )
    ranking = await rank(resources, scope, search)
    passages = ranking.search.candidates.pool.sample.selected
    sure = [
        hit
        for hit in ranking.hits[:_MOST_RESULTS]
        if (memory := ranking.search.excerpts.get(hit.id))
        and not memory.undone
        and str(MemoryId(memory.kind, memory.id)) not in request.exclude_ids
        and _is_sure(scope.user_id, subject, hit, memory, passages)
    ]
    results = pack(ranking.search, sure, search.max_tokens)
    # A note and the turn that it came from say the same.
    turns = [(result.session_id, result.turn_id or result.id) for result in results]
    results = [result for place, result in enumerate(results) if turns[place] not in turns[:place]]
    lines = [_lines(result, scope) for result in results]
    return Reminders(results=results, context="\n".join([_LEAD, *lines]) if lines else "")


def _is_sure(user_id: str, subject: Subject, hit: Hit, memory: Excerpt, passages: float) -> bool:
    specific, workaday, names = (
        sum(bm25.term_id(user_id, term) in memory.terms for term in terms)
        for terms in (subject.specific, subject.workaday, subject.names)
    )
    if not specific:
        return False
    if hit.signals["identifier"] and memory.coverage >= _IDENTIFIER_COVERAGE:
        return True
    signs = confidence.signs_of([hit], [memory], [], passages)
    if "cosine" not in signs and memory.coverage < _UNEMBEDDED_COVERAGE:
        return False
    likelihood = confidence.likelihood(signs)
    if names and likelihood >= _NAME_CONFIDENCE:
        return True
    is_close = specific + workaday >= 2 and likelihood >= _CONFIDENCE
    return is_close and not _only_repeats(subject, memory)


def _only_repeats(subject: Subject, memory: Excerpt) -> bool:
    """That the user once gave the same order is no news. The answer to the same question is."""
    said = {passage.role: set(subject_of(passage.text).specific) for passage in memory.passages}
    wanted = set(subject.specific)
    asked = said.get("user", set())
    if not asked & wanted or len(asked - wanted) >= _LEAST_NEW_TERMS:
        return False
    answer = said.get("assistant", set())
    return not (subject.asks and answer & wanted and answer - wanted)


def _lines(result: Result, scope: Scope) -> str:
    voices = [voice for voice in (result, result.counterpart) if voice]
    said = [
        ("User (pasted): " if voice.pasted else _SPEAKERS[voice.role])
        + one_line(voice.text, 4 * _TOKENS_A_RESULT)
        for voice in sorted(voices, key=lambda voice: voice.role != "user")
    ]
    said += [
        f"Out of date since {scope.day_of(old.now.valid_from)}: "
        f"{old.now.id} {one_line(old.now.text, _TOKENS_A_RESULT)}"
        for old in result.outdated
    ]
    return f"- {result.id} ({scope.day_of(result.at)}) " + "\n  ".join(said)
