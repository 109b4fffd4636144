"""Reads a prompt for its subject, its orders and a question about the past. No I/O."""

import re
from collections.abc import Mapping, Sequence

from afterword.schemas.distilling import Trigger
from afterword.text.splitter import typed_sentences
from afterword.text.terms import (
    identifier_terms,
    is_bigram,
    query_terms,
    terms_of,
    token_terms,
    tokens_of,
)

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
_FILLER = r"^\W*(?:(?:ok(?:ay)?|so|and|but|also|hey|hi|hm+|btw|now|q)\W+)*"
_QUESTION = re.compile(
    rf"{_FILLER}(?:what|which|why|where|when (?:did|do|does|is|was|were)|who|how)\b|\?\W*$",
    re.IGNORECASE,
)
_ASKS = re.compile(
    rf"{_FILLER}(?:what(?! about)|which|why|where|who|did|does|is|are|was|were|has|have)\b.*\?",
    re.IGNORECASE,
)
_NOT_ORDERED = re.compile(
    r"\b(?:(?:do|wo|should|must)(?:n['’]?t| not)(?! forget)|never|without|no need to|already)"
    r"\b[^,;]*",
    re.IGNORECASE,
)
# These ask for work or advice, in the form of a question.
_REQUEST = re.compile(
    rf"{_FILLER}(?:(?:will|shall|should)(?:n'?t)? (?:you|we|i)|please|let'?s"
    r"|how (?:about|would|could)|what (?:about|if|would|do you)|(?:do|are) you|any )\b"
    r"|\b(?:can|could|would) (?:you|we|it)\b(?! (?:remind|tell) me)",
    re.IGNORECASE,
)
# These point at something that is before the agent now, or that the code itself tells.
_POINTS = re.compile(
    r"\b(?:this|these(?! days)|here|above|below|attached|right now)\b"
    r"|\bI(?:['’]ve| have)? just\b|\bI(?:['’]m| am) \w+ing\b|\bwhat (?:does|do) .{1,60} do\W*$"
    r"|https?://|(?<!\w)@",
    re.IGNORECASE,
)
_PAST = re.compile(
    r"\b(?:last (?:time|week|month|session)|yesterday|the other day|a while (?:back|ago)"
    r"|(?:previous|earlier) (?:session|conversation|chat)|remind me"
    r"|do you (?:remember|recall)|(?:we|you|i) (?:discussed|decided|agreed|settled)"
    r"|(?:why|how|when|where|what|which(?: \w+)?) (?:did|had) (?:we|i)|didn'?t we|haven'?t we"
    r"|(?:did|have) we (?:ever|already|decide|agree|try|tried|settle)"
    r"|what was the (?:reason|fix))\b",
    re.IGNORECASE,
)
_RECALLS = re.compile(r"\b(?:remember|recall|remind me|last time)\b", re.IGNORECASE)
_APPEAL = re.compile(
    r"\b(?:(?:can|could) you )?(?:remind me|do you (?:remember|recall)|last time|the other day"
    r"|a while (?:back|ago)|in (?:an?|the|our) (?:last|previous|earlier)"
    r" (?:session|conversation|chat))\b[,:]? ?",
    re.IGNORECASE,
)
_REMIND = re.compile(r"\b(?:remind me|(?:like|as) (?:we did )?last time)\b", re.IGNORECASE)
_AGAIN = re.compile(r"\bagain\W*$", re.IGNORECASE)
_OURS_OR_PAST = re.compile(
    r"\b(?:did(?:n'?t)?|was|were|had|we|our|us|my|me|became|happened|should|supposed)\b",
    re.IGNORECASE,
)
_COMMAND = re.compile(r"\b(?:command|run|ran|invoke|call)", re.IGNORECASE)
_PATH = re.compile(r"[/\\@]|\.[a-z]{1,4}\b")
_SHORT_CHARS = 300
# A trigger's words make one order only if they lie within this many.
_ORDER_WORDS = 10
# In a longer sentence, "again" is seldom said of the trouble itself.
_BACK_WORDS = 12
# A prompt is about its error code or name if that is this share of its words.
_IDENTIFIER_SHARE = 0.3


def terms_in(text: str) -> set[str]:
    """Returns the search terms, less those that only steer."""
    # With this word the function words are dropped, even from a text that has no other.
    terms = set(query_terms(f"ok {text}")) - _STEERING
    return {term for term in terms if not (term.isdigit() and len(term) < 3)}


def subject_of(text: str) -> set[str]:
    """Returns the terms that can be a question's subject."""
    return terms_in(text) - _WORKADAY


def orders_the_same(prompt: str, note: str) -> bool:
    """Says whether the prompt has the verb that opens a note, and one of its next two words."""
    said = set(query_terms(prompt))
    words = (set(query_terms(f"ok {word}")) - {"ok"} for word in note.split()[:8])
    first, *following = [not said.isdisjoint(terms) for terms in words if terms][:3] or [False]
    return first and any(following)


def fired_by(prompt: str, triggers: Mapping[int, Sequence[Trigger]]) -> dict[int, Trigger]:
    """Returns for each note a trigger that one of the prompt's orders fires.

    A question orders nothing, and nor does what the user forbids or has done.
    """
    sentences = (one for one in typed_sentences(prompt) if not _ASKS.match(one))
    orders = [_words(_NOT_ORDERED.sub("", sentence)) for sentence in sentences]
    whole = terms_of(prompt)

    def fires(trigger: Trigger) -> bool:
        wanted = list(map(_words, trigger.all))
        firsts = {words[0] for words in wanted if words}
        # In a script without spaces, each character counts as a word.
        reach = max(_ORDER_WORDS, 3 * sum(map(len, wanted)))
        stretches = (
            order[place : place + reach]
            for order in orders
            for place, word in enumerate(order)
            if word in firsts
        )
        is_ordered = any(all(_has(stretch, words) for words in wanted) for stretch in stretches)
        return is_ordered and not any(_has(whole, _words(words)) for words in trigger.none)

    return {
        note_id: trigger
        for note_id, given in triggers.items()
        for trigger in given
        if trigger.on == "prompt" and fires(trigger)
    }


def _words(text: str) -> list[str]:
    """Returns the stems. A name stays whole, so `/review-pr` orders no review."""
    tokens = (token for token in tokens_of(text) if not is_bigram(token))
    return [term for token in tokens for term in token_terms(token)[:1]]


def _has(words: Sequence[str], wanted: Sequence[str]) -> bool:
    """Whether the wanted words are there in their order, with any others between them."""
    rest = iter(words)
    return bool(wanted) and all(word in rest for word in wanted)


def question_in(prompt: str, *, opens_session: bool) -> str | None:
    """Returns the words that ask about the past, if any do.

    A session's first prompt has nothing else to go on, so any short question that stands alone
    counts. Later ones are mostly about the work at hand, and must say that they mean the past.
    """
    sentences = typed_sentences(prompt.strip())
    is_short = len(prompt) <= _SHORT_CHARS
    questions = [one for one in sentences if _QUESTION.search(one) or _REMIND.search(one)]
    if asking := [one for one in questions if _PAST.search(one) and not _is_work(one)]:
        return prompt if is_short else " ".join(asking)
    # A path alone is an order to open that file.
    share = 0 if _PATH.search(prompt) else identifier_terms(prompt)[1]
    is_work = any(map(_is_work, sentences))
    is_back = bool(_AGAIN.search(prompt)) and not is_work
    is_a_name = share == 1 and len(prompt.split()) == 1
    if is_short and (is_a_name or (share >= _IDENTIFIER_SHARE and is_back)):
        return prompt
    stands_alone = is_short and not _POINTS.search(prompt)
    is_question = (is_back and len(prompt.split()) <= _BACK_WORDS) or (questions and not is_work)
    return prompt if opens_session and is_question and stands_alone else None


def looks_back(question: str) -> bool:
    """Says whether a question is about what the team did, and not only about how the code is."""
    return bool(_OURS_OR_PAST.search(question))


def without_appeal(question: str) -> str:
    """Drops the words that call on memory, such as "remind me", since no answer holds them."""
    return _APPEAL.sub("", question)


def asks_for_a_command(question: str) -> bool:
    return bool(_COMMAND.search(question))


def _is_work(sentence: str) -> bool:
    return bool(_REQUEST.search(sentence)) and not _RECALLS.search(sentence)
