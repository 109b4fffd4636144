"""Cuts a sentence into clauses, and finds each one's subject and verb."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from afterword.extraction.english import dates, verbs
from afterword.extraction.english.verbs import Tense
from afterword.text.english import lexicon
from afterword.text.english.lexicon import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    PRONOUNS,
    WH,
    words,
)
from afterword.text.english.tokens import Token, tokens_of

Mood = Literal["statement", "order", "question", "fragment"]

REASONS = words("because bc since as given cause")
_JOINTS = words(", ; : — – - -- ( ) and but so while whereas though although which") | REASONS
# After these, "that" brings in something that the speaker takes to be true.
_FACTIVE = words(
    """and add mention explaining remember note mind given is found out bad decided agreed know
    aware forget fyi"""
)
_OPENING = re.compile(
    r"(?i)(?:(?:for (?:the record|context|reference|future reference)|(?:note"
    r"|mention)(?= [^,:]{12})|(?:bear|keep)(?:ing)? in mind"
    r"|(?:as )?a (?:\w+ )?rule(?=[,:]|$)|by the way|heads[- ]up|just so you know"
    r"|to be clear|turns out|remember|as you know"
    r"|these days|nowadays|from (?:now|here) on|going forward|in (?:the )?future|currently|now"
    r"|as of \w+(?: \w+)??(?= (?:we|the|our|i)\b)"
    r"|(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|team|company))\b\s*)+"
)


@dataclass(frozen=True)
class Clause:
    sentence: str
    tokens: Sequence[Token]
    """Without the words that only lead into it."""
    joint: str = ""
    """The word or mark before it."""
    opening: str = ""
    """What led into it, such as "btw" or "from now on"."""
    mood: Mood = "fragment"
    subject: Sequence[Token] = ()
    verb: str = ""
    """The main verb's lemma."""
    tense: Tense = "present"
    helpers: frozenset[str] = frozenset()
    """The auxiliaries and adverbs around the verb."""
    rest: Sequence[Token] = ()

    @property
    def text(self) -> str:
        span = self.sentence[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""
        return span.rstrip("?,;: ")

    @property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens]

    @property
    def rest_words(self) -> list[str]:
        return [token.word for token in self.rest]

    @property
    def is_past(self) -> bool:
        return self.tense in ("past", "perfect", "was")

    @property
    def who(self) -> str:
        return " ".join(token.word for token in self.subject)

    @property
    def negated(self) -> bool:
        return bool(self.helpers & lexicon.NEGATIONS)


def clauses_of(sentence: str) -> list[Clause]:
    clauses: list[Clause] = []
    for joint, piece in _pieces(tokens_of(sentence)):
        clause = _parse(sentence, [t for t in piece if t.word != joint or t is not piece[0]], joint)
        last = clauses[-1] if clauses else None
        if last and _belong_together(last, clause):
            clauses[-1] = _joined(last, piece)
        elif last and last.mood == "fragment" and _only_leads_in(last):
            opening = f"{last.opening} {last.text} {clause.opening}".strip()
            clauses[-1] = replace(clause, opening=opening, joint=last.joint)
        else:
            clauses.append(clause)
    return [clause for clause in clauses if clause.tokens]


def _pieces(tokens: list[Token]) -> list[tuple[str, list[Token]]]:
    """Each with the joint that it starts with."""
    pieces: list[tuple[str, list[Token]]] = [("", [])]
    for place, token in enumerate(tokens):
        factive = token.word == "that" and place and tokens[place - 1].word in _FACTIVE
        if place and (token.word in _JOINTS or factive):
            joint, piece = pieces[-1]
            if joint and all(t.word in _JOINTS for t in piece):
                pieces[-1] = (
                    joint if token.word == "that" and joint in REASONS else token.word,
                    [*piece, token],
                )
                continue
            pieces.append((token.word, []))
        pieces[-1][1].append(token)
    return pieces


def _joined(last: Clause, piece: list[Token]) -> Clause:
    whole = _parse(last.sentence, [*last.tokens, *piece], last.joint)
    if last.mood == "fragment":
        return replace(whole, opening=f"{last.opening} {whole.opening}".strip())
    return replace(last, tokens=[*last.tokens, *piece], rest=[*last.rest, *piece])


def _belong_together(last: Clause, clause: Clause) -> bool:
    if not last.tokens or (clause.joint in (";", ":") and last.mood == "fragment"):
        return False
    if last.mood == "fragment":
        return clause.joint in ("and", "(", ")") and not _only_leads_in(last)
    if clause.mood == "fragment":
        is_new_thought = clause.joint in (";", "so", "but") or not clause.tokens
        return not is_new_thought or clause.joint == ")"
    # "…reads the queue and writes to the table" has one subject.
    shares_subject = not clause.subject and clause.mood != "question" and clause.joint == "and"
    shares_subject &= not (clause.tense == "past" and clause.verb in lexicon.CHOICES)
    return clause.joint in ("(", "which") or (shares_subject and last.mood == "statement")


def _only_leads_in(clause: Clause) -> bool:
    return not clause.tokens or dates.only_a_time(clause.text)


def _parse(sentence: str, tokens: list[Token], joint: str) -> Clause:
    start = _start(sentence, tokens)
    opening = sentence[tokens[0].start : tokens[start - 1].end] if start else ""
    body = tokens[start:]
    clause = Clause(sentence, body, joint, opening)
    if not body:
        return clause
    first, second = body[0].word, body[1].word if body[1:] else ""
    if first in WH or (first in AUXILIARIES and (first, second) != ("do", "not")):
        return replace(clause, mood="question")
    if first in verbs.SUBORDINATE - {"that"}:
        return clause
    # In "for evaluation we use a GPU", the phrase in front belongs to the verb.
    we = next((n for n, token in enumerate(body[:7]) if token.word in ("we", "i")), 0)
    if first in PREPOSITIONS and we > 1 and (inner := _parse(sentence, body[we:], joint)).subject:
        return replace(inner, tokens=body, opening=opening, rest=[*inner.rest, *body[:we]])
    place = verbs.place_of_finite(body)
    lead = next((n for n, token in enumerate(body) if token.word not in ADVERBS | {"do"}), 0)
    lemma, forms = lexicon.verb(body[lead].word)
    if not body[lead].is_code and (place is None or verbs.has_object_at_once(body, lead, place)):
        helpers = frozenset(token.word for token in body[:lead])
        bare = replace(clause, verb=lemma, helpers=helpers, rest=body[lead + 1 :])
        is_word = body[lead].word not in DETERMINERS | PREPOSITIONS | PRONOUNS
        if "base" in forms or (is_word and helpers & {"always", "never", "do"}):
            return replace(bare, mood="order")
        if "past" in forms and bare.rest and joint != "as":
            return replace(bare, mood="statement", tense="past")
    if place is None:
        return clause
    return _with_verb(replace(clause, mood="statement"), place)


def _start(sentence: str, tokens: list[Token]) -> int:
    """How many tokens only lead into the clause."""
    place = 0
    while place < len(tokens):
        token = tokens[place]
        rest = sentence[token.start : tokens[-1].end]
        phrase = _OPENING.match(rest) or dates.at_start(rest)
        following = tokens[place + 1].word if tokens[place + 1 :] else ""
        if phrase and following not in AUXILIARIES | {"'s"}:
            place += sum(t.start < token.start + phrase.end() for t in tokens[place:])
        elif (
            token.word in _JOINTS
            or (token.word == "that" and place and following not in AUXILIARIES)
            or (token.word in lexicon.LEAD_INS and _leads_in(token.word, following))
        ):
            place += 1
        else:
            break
    return place


def _leads_in(word: str, following: str) -> bool:
    if word in words("no first second third right note update context background cause fine"):
        return following in ("", ",", ":", "that", "we", "i", "our", "wait")
    return True


def _with_verb(clause: Clause, place: int) -> Clause:
    tokens = clause.tokens
    start = place
    while tokens[start - 1].word in ADVERBS and start > 1:
        start -= 1
    end = place
    helping = AUXILIARIES | ADVERBS | {"be", "been", "being"}
    while end < len(tokens) and tokens[end].word in helping:
        end += 1
    helpers = frozenset(token.word for token in tokens[start:end])
    lemma, forms = verbs.forms_of(tokens[end]) if end < len(tokens) else ("", frozenset())
    tense = verbs.tense_of(
        helpers, forms, tokens[end].word if forms else "", clause.words[start - 1]
    )
    if tense is None:
        lemma = "be" if helpers & lexicon.BE else "have" if helpers & lexicon.HAVE else "do"
        is_past = helpers & {"was", "were", "had", "did"}
        tense = "modal" if helpers & lexicon.MODALS else "be" if lemma == "be" else "present"
        tense = ("was" if lemma == "be" else "past") if is_past else tense
        end -= 1
    subject, rest = tokens[:start], tokens[end + 1 :]
    return replace(clause, subject=subject, verb=lemma, tense=tense, helpers=helpers, rest=rest)
