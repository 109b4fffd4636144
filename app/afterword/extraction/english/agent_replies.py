"""Finds facts about the project in an agent's reply, which is mostly advice or a log of edits."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from afterword.extraction.chunks import Turn
from afterword.extraction.english import claims, durability, prose
from afterword.extraction.english.clauses import Clause, clauses_of
from afterword.extraction.english.utterances import Utterance, utterances_of
from afterword.facts.claims import NUMBER, Claim
from afterword.text.english import lexicon

# Without a tool, a longer reply is a lecture.
_LONG_REPLY = 700
_SYSTEMS = lexicon.words(
    """codebase project repo repository monorepo app application service api server backend frontend
    database cluster pipeline ci site worker production staging"""
)
_LONGEST_TOKENS = 20
_READ_CHARS = 4_000
_GENERAL = re.compile(
    r"(?i)\b(?:usually|typically|generally|often|commonly|normally|sometimes|by default|in general"
    r"|tends? to|can|such as|you|lets?|conventional\w*|standard|in practice|about \d|roughly)\b"
)
_INDEFINITE = lexicon.words("a an many most some any no each every both we that this")
# These describe the work just done. The files themselves keep that.
_WORK = re.compile(
    r"(?i)\b(?:tests? (?:now )?(?:pass|cover|verif)\w*|all \d+"
    r"|\d+ (?:tests?|files?|lines?)|lines? \d+"
    r"|commit|comments?|imports?|typo|docstring|readme|todo|variable|assertions?|implementation"
    r"|spec|report|document|plan|users?|all tests|pattern|logic|callers|correctly"
    r"|properly|intentionally|already|just|cleaner"
    r"|successfully|ready|complete\w*|existing|original|current)\b"
)
# The same prompt is looked at for each clause of its reply.
_terms = lru_cache(maxsize=8)(claims.words_of)
_PARTS = lexicon.words(
    "index column table endpoint route flag setting dependency constraint job migration hook"
)


def facts_in(turn: Turn, earlier: Sequence[Turn]) -> Iterator[Utterance]:
    if not turn.looked and len(turn.reply) > _LONG_REPLY:
        return
    for utterance in utterances_of(turn.reply):
        clause = utterance.clause
        if utterance.sentence.text.endswith(":") or not (
            durability.is_fact(utterance) or clause.verb == "add"
        ):
            continue
        if (
            len(clause.tokens) > _LONGEST_TOKENS
            or _GENERAL.search(clause.text)
            or ((turn.looked or len(turn.reply) > _LONG_REPLY) and _WORK.search(clause.text))
        ):
            continue
        claim = claims.claim_of(clause)
        if len(turn.reply) > _LONG_REPLY and not _outlasts_the_task(clause, claim):
            continue
        quoted = _terms(turn.user_with_pastes[:_READ_CHARS]) - _terms(
            prose.own_words(turn.user[:_READ_CHARS])
        )
        if claim.keys & quoted or len(claim.words & quoted) > 1:
            continue
        announced = (
            utterance.previous and claims.announces_a_change(utterance.previous) and claim.values
        )
        if _reports_a_change(utterance) or (
            announced and durability.is_fact(utterance) and clause.subject
        ):
            if not _stated_by_user(claim, turn):
                yield utterance
        elif _reports_a_finding(utterance, turn):
            told = set[str]().union(
                *(
                    _terms(told_turn.user_with_pastes[:_READ_CHARS])
                    for told_turn in (*earlier, turn)
                )
            )
            if not (claim.keys or claim.words) <= told:
                yield utterance


def _outlasts_the_task(clause: Clause, claim: Claim) -> bool:
    """A long reply walks through the work at hand. Only the stack and its settings are more."""
    if any(token.word in _SYSTEMS for token in clause.subject[-1:]):
        return bool(claim.values)
    kinds = [value.sort.partition(" ") for value in claim.values]
    is_stack = any(kind == "tool" and name not in ("format", "language") for kind, _, name in kinds)
    is_setting = claim.change and claim.relation == "is" and any(k[0] == NUMBER for k in kinds)
    return (is_stack and claim.relation != "other") or is_setting


def was_asked_for(claim: Claim, turn: Turn) -> bool:
    """A change that the user ordered by name is the user's own word."""
    if not (claim.change and claim.keys):
        return False
    orders = (
        utterance.clause
        for utterance in utterances_of(turn.user)
        if utterance.clause.mood != "question"
    )
    requests = (c for s in prose.sentences_of(turn.user) if (c := _polite_order(s.text)))
    return any(claim.keys & claims.gist_of(clause.tokens).words for clause in (*orders, *requests))


def follows_an_order(turn: Turn) -> bool:
    """After an order to change something, how it is now is news."""
    orders = (
        utterance.clause
        for utterance in utterances_of(turn.user)
        if utterance.clause.mood == "order"
    )
    return any(clause.verb in lexicon.CHANGES | {"scale"} for clause in orders)


def _polite_order(sentence: str) -> Clause | None:
    asked = re.match(r"(?i)\W*(?:can|could|would|will) you (?:please )?(.+)", sentence)
    clause = next(iter(clauses_of(asked[1])), None) if asked else None
    return clause if clause and clause.verb in lexicon.CHANGES | lexicon.REMOVALS else None


def _reports_a_change(utterance: Utterance) -> bool:
    clause = utterance.clause
    if clause.who in ("i", "") and clause.tense in ("past", "perfect"):
        added = (
            clause.who == "i"
            and clause.verb == "add"
            and any(t.word in _PARTS for t in clause.rest[:4])
        )
        # Most such lines log an edit. A setting's new value, or a new tool, is more than that.
        values = claims.claim_of(clause).values
        is_setting = (
            any(value.is_tool or value.family == NUMBER for value in values)
            and len(clause.tokens) <= 14
        )
        is_told = clause.who == "i" and clause.verb != "update"
        return (durability.is_fact(utterance) and (is_setting or is_told)) or (
            added and claims.has_name(clause)
        )
    is_plain = clause.tense == "present" or claims.has_name(clause) or clause.tense == "be"
    return (
        "now" in (*clause.helpers, clause.words[-1])
        and is_plain
        and _is_ours(clause)
        and durability.is_fact(utterance)
    )


def _reports_a_finding(utterance: Utterance, turn: Turn) -> bool:
    clause = utterance.clause
    if clause.who in ("i", "") or not _is_ours(clause) or not durability.is_fact(utterance):
        return False
    if clause.is_past or clause.tense == "progressive":
        return False
    subject, rest = claims.specifics(clause.subject), claims.specifics(clause.rest)
    definite = clause.subject[0].word in ("the", "your", "our")
    # "Kafka keeps messages for a week" is true of every project.
    switched = clause.verb in ("enable", "disable")
    is_name = bool(subject) and len(subject) >= len(_plain(clause))
    is_tool = any(value.is_tool for value in subject)
    if (
        not definite
        and is_name
        and (is_tool or not (turn.looked or clause.subject[0].is_code or switched))
    ):
        return False
    # In a list of work done, most lines are titles, whose nouns pass for verbs.
    is_verb = clause.tense != "present" or clause.verb in lexicon.STANDING - {"provide", "include"}
    if not (definite or is_verb) or (clause.verb == "have" and not definite):
        return False
    coded = any(token.is_code for token in clause.tokens)
    if clause.tense == "modal":
        return coded or bool(rest)
    if clause.tense == "be" and not (definite or coded or turn.looked or len(clause.subject) > 1):
        return False
    if clause.tense == "present" and not definite and clause.subject[0].is_code:
        return any(value.is_tool or value.family == NUMBER for value in rest)
    return bool(rest) or switched or (definite and clause.tense == "passive" and coded)


def _plain(clause: Clause) -> frozenset[str]:
    return claims.gist_of(clause.subject).words


def _is_ours(clause: Clause) -> bool:
    if not clause.subject:
        return False
    first = clause.subject[0].word
    return first not in _INDEFINITE or clause.tense in ("modal", "passive")


def _stated_by_user(claim: Claim, turn: Turn) -> bool:
    return any(
        claim.keys & claims.claim_of(utterance.clause).keys
        for utterance in utterances_of(turn.user)
        if durability.is_fact(utterance)
    )
