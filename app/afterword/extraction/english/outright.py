"""Tells what a user states outright from a remark on the task at hand.

While an agent works, most of what its user says describes the code on the screen, often just before
it is changed. Such a remark has the grammar of a fact, so it is known by what it names.
"""

import re

from afterword.extraction.english import claims
from afterword.extraction.english.clauses import Clause
from afterword.extraction.english.utterances import Utterance
from afterword.facts.claims import NAME
from afterword.text.english import lexicon
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token

# Redaction cannot tell every short code from a port or a count, and so leaves some in the turn.
_CODE_WORD = (
    r"otp|totp|2fa|mfa|pin|pass(?:code|word|phrase)|(?<!status )(?<!exit )(?<!error )code"
    r"|token|secret"
)
_CODE_VALUE = r"(?<![\w./:-])(?:\d{4,}|\d{3}[ -]\d{3}|(?=[a-z-]*\d)(?=[\d-]*[a-z])[a-z\d-]{6,})\b"
_CREDENTIAL = re.compile(
    rf"(?i)\b(?:{_CODE_WORD})\b(?:[^.,;\n]{{0,30}}?(?:\b(?:is|was|to|now)\b|[:=]))?\W{{1,4}}"
    rf"{_CODE_VALUE}|{_CODE_VALUE}\W+(?:is|was|as|for)\b[^.,;\n]{{0,30}}\b(?:{_CODE_WORD})\W*$"
    r"|\bpass(?:code|word|phrase) (?:is|was) (?:now )?\S+$"
)
_POINTS = re.compile(
    r"(?i)(?<!\blike )\b(?:this|these|those)\b(?! (?:repo|repository|project|codebase|team|company"
    r"|release|morning|afternoon|evening|days|week|month|year|in future)\b)|…"
    r"|\b(?:that|there)(?: again)?\W*$|\b(?:option|approach|solution|variant) (?:\d|[a-d])\b"
    r"|\b(?:first|second|third|last) (?:option|approach|solution|idea)\b"
)
_AT_HAND = re.compile(
    r"(?i)\b(?:the|that|my|your) (?:other|new|old|next|last|current|first|second|previous|latest"
    r"|same)\b(?! \w+ days?\b)|\b(?:the|that|my|your) (?:pr|pull request|branch|commit|diff|change"
    r"|fix|bug|issue)\b|#\d|\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b|\.\w{1,4}:\d|->"
)
_UNSURE = re.compile(
    r"(?i)\b(?:maybe|perhaps|probably|potentially|alternatively|might|in my (?:head|mind)"
    r"|i (?:think|guess|feel|believe|assume)|afaik|iirc)\b(?! in\b)"
)
# The speaker describes how things are only to have them changed, or quotes them to ask.
_TO_BE_CHANGED = re.compile(
    r"(?i)\b(?:right now|currently|at the moment|should(?:n['’]?t)?|instead of"
    r"|(?:explain|clarify)(?: this)?:)"
)
_REVIEW = re.compile(r"(?m)(?:^|[.;] )(?:Consider|This (?:means|could|can|may|will|causes))\b")
# A longer message specifies a task, and its "always" and "never" are that task's.
_BRIEF_CHARS = 1_000
_RULE = words("always never only")
_REGULARLY = re.compile(
    r"(?i)\b(?:(?:hour|dai|night|week|month)ly|(?:every|per) \w+|(?:day|week|month)s?)\b"
)
_PLACES = words("live locate keep store go sit call name key host deploy read")
_STEPS = words("add create fix merge push commit rebase run test try open check see notice work")
_IN_CODE = re.compile(r"^`|\w_\w|^[a-z]{2,}[A-Z]|^--|\w=|::|^[\w.-]+\.[a-z]{1,4}$|[a-z]/[a-z]")
_ON_THE_SCREEN = words(
    """function method variable field parameter argument struct class interface type constant test
    file line comment flag button page modal output error message command script hook
    option step check tab sidebar dialog header footer screen form card menu icon user"""
)
# These say what a program does when it runs.
_BEHAVES = words("show display return render exit throw print hide sort contain")


def holds_a_credential(text: str) -> bool:
    return bool(_CREDENTIAL.search(text))


def stands_alone(text: str) -> bool:
    """Says whether the text points at nothing that only its conversation shows."""
    return not _POINTS.search(text)


def is_sure(text: str) -> bool:
    return not _UNSURE.search(text)


def is_a_brief(message: str) -> bool:
    return len(message) > _BRIEF_CHARS


def is_stated(utterance: Utterance, message: str) -> bool:
    """Says whether a fact that was said during work on a project is more than a remark on it."""
    clause, sentence = utterance.clause, utterance.sentence
    if is_at_hand(clause) or _tells_of_the_moment(clause) or _is_a_purpose(utterance):
        return False
    if sentence.lead or not is_sure(sentence.text) or _REVIEW.search(message):
        return False
    if is_a_brief(message) and clause.words[0] not in ("i", "we", "my", "our"):
        return False
    if clause.verb in lexicon.CHOICES:
        return True
    if _TO_BE_CHANGED.search(sentence.text) or _is_then_changed(utterance):
        return False
    return is_a_rule(clause) or _is_ours(clause) or _names_something(clause)


def is_news(clause: Clause) -> bool:
    """Says whether an event that was told during work on a project is more than a step of it."""
    return not (is_at_hand(clause) or (clause.verb in _STEPS and clause.who != "we"))


def _is_about_code(clause: Clause) -> bool:
    """The code says best how it works. Where a thing lies, and a setting's value, are more."""
    if clause.verb in _BEHAVES and clause.who != "we" and "me" not in clause.words:
        return True
    is_setting = clause.verb == "be" and len(clause.rest) == 1 and clause.rest[0].word[0].isdigit()
    if any(_is_code(token) for token in clause.subject) and not is_setting:
        return True
    if clause.subject and clause.subject[-1].word.removesuffix("s") in _ON_THE_SCREEN:
        return not (clause.verb == "use" and claims.is_a_tool(clause.rest))
    is_chosen = clause.who == "we" and clause.verb != "have" and clause.tense != "progressive"
    is_placed = clause.verb in _PLACES and clause.tense != "progressive"
    return any(map(_is_code, clause.rest)) and not (is_chosen or is_placed or clause.verb == "be")


def is_at_hand(clause: Clause) -> bool:
    """Says whether it speaks of the code, or of a branch, a commit or the like of the moment."""
    text = clause.text
    return not stands_alone(text) or bool(_AT_HAND.search(text)) or _is_about_code(clause)


def _is_code(token: Token) -> bool:
    return bool(_IN_CODE.search(token.text)) and not claims.is_a_tool([token])


def _is_then_changed(utterance: Utterance) -> bool:
    """In "the limit is 5, make it 10", the first clause is about to be untrue."""
    after = utterance.following.clause if utterance.following else None
    is_order = after and after.mood == "order" and after.verb in lexicon.CHANGES | {"make"}
    return bool(is_order and after and after.rest_words[:1] in (["it"], ["them"], ["that"]))


def _is_a_purpose(utterance: Utterance) -> bool:
    """In "commit it so we keep a copy", the second clause says what the order is for."""
    before = utterance.previous
    return bool(utterance.clause.joint == "so" and before and before.mood == "order")


def _tells_of_the_moment(clause: Clause) -> bool:
    """Says whether it tells what is being done, or what happens to be there."""
    if len(clause.subject) > 3 and lexicon.verb(clause.words[0])[0] in _STEPS:
        return True
    if clause.tense == "progressive":
        return clause.verb not in ("use", "go", "stick", "host")
    if clause.is_past:
        return clause.verb in _STEPS or not (clause.verb in lexicon.CHOICES or _has_value(clause))
    if clause.verb == "have" and not is_a_rule(clause):
        return clause.who == "we" or not _has_value(clause)
    return False


def is_a_rule(clause: Clause) -> bool:
    is_duty = "must" in clause.helpers or (clause.verb, *clause.rest_words[:1]) == ("have", "to")
    is_ruled = clause.verb in ("allow", "forbid", "require") and clause.tense == "passive"
    return is_duty or is_ruled or (clause.who == "we" and bool(clause.helpers & _RULE))


def _is_ours(clause: Clause) -> bool:
    """The speaker tells of themselves, their team, or what it works with."""
    is_used = clause.who == "we" and clause.verb == "use" and not clause.negated
    return is_used or clause.words[0] in ("our", "my") or clause.who == "i"


def _has_value(clause: Clause) -> bool:
    """Says whether a tool, a number or a proper name follows the verb."""
    plain = [token for token in clause.rest if not token.is_code]
    is_named = any(token.text[0].isupper() and not token.text.isupper() for token in plain)
    return is_named or any(value.sort != NAME for value in claims.specifics(plain))


def _names_something(clause: Clause) -> bool:
    """Says whether it gives a value, a place, a schedule, or the one whose job something is."""
    is_placed = clause.verb in _PLACES or clause.rest_words[:1] in (["at"], ["in"], ["on"])
    is_in_charge = clause.verb in ("own", "maintain", "look", "sign") or (
        clause.tense == "passive" and clause.rest_words[:1] == ["by"]
    )
    return bool(
        _has_value(clause)
        or (claims.has_name(clause) and (is_placed or clause.verb != "be"))
        or claims.names_a_setting(clause)
        or claims.is_a_tool(clause.subject)
        or is_in_charge
        or (clause.verb == "be" and clause.words[-1].endswith("-only"))
        or _REGULARLY.search(clause.text)
    )
