"""Cuts a sentence into clauses, and finds each one's subject and verb."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from afterword.knowledge.english import dates, lexicon
from afterword.knowledge.english.lexicon import (
    ADVERBS,
    AUXILIARIES,
    DETERMINERS,
    PREPOSITIONS,
    PRONOUNS,
    WH,
    words,
)
from afterword.knowledge.english.tokens import Token, tokens_of

Mood = Literal["statement", "order", "question", "fragment"]
Tense = Literal["present", "past", "perfect", "progressive", "passive", "was", "be", "modal"]

REASONS = words("because bc since as given cause")
_JOINTS = words(", ; : — – - -- ( ) and but so while whereas though although which") | REASONS
_SUBORDINATE = WH | words("that if whether unless until once")
# After these, "that" brings in something that the speaker takes to be true.
_FACTIVE = words(
    """and add mention explaining remember note mind given is found out bad decided agreed know
    aware forget fyi"""
)
_PLURALS = words("i we they you people data everyone")
_OPENING = re.compile(
    r"(?i)(?:(?:for (?:the record|context|reference|future reference)|(?:note"
    r"|mention)(?= [^,:]{12})|(?:bear|keep)(?:ing)? in mind"
    r"|(?:as )?a (?:\w+ )?rule(?=[,:]|$)|by the way|heads[- ]up|just so you know"
    r"|to be clear|turns out|remember|as you know"
    r"|these days|nowadays|from (?:now|here) on|going forward|in (?:the )?future|currently|now"
    r"|as of \w+(?: \w+)??(?= (?:we|the|our|i)\b)"
    r"|(?:in|for|on) (?:this|our) (?:repo|repository|project|codebase|team|company))\b\s*)+"
)
_LONGEST_SUBJECT = 9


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
        own = self.sentence[self.tokens[0].start : self.tokens[-1].end] if self.tokens else ""
        return own.rstrip("?,;: ")

    @property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens]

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
            joint, own = pieces[-1]
            if joint and all(t.word in _JOINTS for t in own):
                pieces[-1] = (
                    joint if token.word == "that" and joint in REASONS else token.word,
                    [*own, token],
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
    own = tokens[start:]
    clause = Clause(sentence, own, joint, opening)
    if not own:
        return clause
    first, second = own[0].word, own[1].word if own[1:] else ""
    if first in WH or (first in AUXILIARIES and (first, second) != ("do", "not")):
        return replace(clause, mood="question")
    if first in _SUBORDINATE - {"that"}:
        return clause
    # In "for evaluation we use a GPU", the phrase in front belongs to the verb.
    we = next((n for n, token in enumerate(own[:7]) if token.word in ("we", "i")), 0)
    if first in PREPOSITIONS and we > 1 and (inner := _parse(sentence, own[we:], joint)).subject:
        return replace(inner, tokens=own, opening=opening, rest=[*inner.rest, *own[:we]])
    place = _finite(own)
    lead = next((n for n, token in enumerate(own) if token.word not in ADVERBS | {"do"}), 0)
    lemma, forms = lexicon.verb(own[lead].word)
    if not own[lead].is_code and (place is None or _has_object_at_once(own, lead, place)):
        helpers = frozenset(token.word for token in own[:lead])
        bare = replace(clause, verb=lemma, helpers=helpers, rest=own[lead + 1 :])
        is_word = own[lead].word not in DETERMINERS | PREPOSITIONS | PRONOUNS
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


def _has_object_at_once(tokens: Sequence[Token], lead: int, finite: int) -> bool:
    """ "Check the api is up" is an order, and "Build times are long" is not."""
    word = tokens[lead].word
    if not lexicon.verb(word)[1] & {"base", "past"}:
        return False
    if lead and tokens[lead - 1].word in ("always", "never", "not"):
        return True
    if finite <= lead + 1:
        return (
            word in lexicon.CHANGES - lexicon.ALSO_NOUNS and tokens[finite].word not in AUXILIARIES
        )
    objects = DETERMINERS | PRONOUNS | PREPOSITIONS | {"me", "us", "sure", "them"}
    after = tokens[lead + 1].word
    if finite == lead + 2 and after.endswith("s") and after not in objects:
        return (
            "s" in lexicon.verb(tokens[finite].word)[1] and tokens[finite].word not in AUXILIARIES
        )
    is_noun_too = word in lexicon.ALSO_NOUNS or word in words("commit list change update switch")
    return (
        bool(lead) or tokens[lead + 1].word in objects or not (is_noun_too or word.endswith("ed"))
    )


def _finite(tokens: Sequence[Token]) -> int | None:
    """The place of the verb that follows the subject. One that may be a noun is a last resort."""
    doubtful: list[int] = []
    for place in range(1, min(len(tokens), _LONGEST_SUBJECT + 1)):
        word, before = tokens[place].word, _before(tokens, place)
        if word in _SUBORDINATE or word in PRONOUNS - {"this", "these", "those"}:
            break
        if word == "," or (doubtful and word in PREPOSITIONS | DETERMINERS):
            break
        if before in (DETERMINERS - PRONOUNS) | PREPOSITIONS | {"'s"} or tokens[place].is_code:
            continue
        lemma, forms = _verb(tokens[place])
        plural = before in _PLURALS or (before.endswith("s") and not before.endswith("ss"))
        plural = plural or any(token.word == "and" for token in tokens[:place])
        if before == "we" and word.isalpha() and word not in ADVERBS | PREPOSITIONS:
            return place
        agrees = "s" in forms or ("base" in forms and plural) or "past" in forms
        if word in ("get", "gets") and agrees:
            return place
        if (word in AUXILIARIES and tokens[place].text != "CAN") or (agrees and before in PRONOUNS):
            return place
        if agrees and "past" not in forms and lemma in lexicon.STANDING:
            return place
        if agrees:
            doubtful.append(place)
    return _likeliest(tokens, doubtful) or _unknown_verb(tokens)


def _verb(token: Token) -> tuple[str, frozenset[lexicon.Form]]:
    """Memcached is no participle."""
    if (token.start and token.text.istitle()) or token.word == "memcached":
        return token.word, frozenset()
    return lexicon.verb(token.word)


def _unknown_verb(tokens: Sequence[Token]) -> int | None:
    """ "The importer dedupes on email": a word in -s between a noun and what a verb would take."""
    for place in range(2, min(len(tokens) - 1, 5) if tokens[0].word in DETERMINERS else 0):
        word, following = tokens[place].word, tokens[place + 1].word
        if tokens[place - 1].word in PREPOSITIONS or tokens[place - 1].word.endswith("s"):
            break
        if (
            re.fullmatch(r"[a-z]{3,}[^sug]s", word)
            and following in (PREPOSITIONS - {"of"}) | DETERMINERS
        ):
            return place
    return None


def _likeliest(tokens: Sequence[Token], doubtful: list[int]) -> int | None:
    """In "our builds run on", the last of a run. In "the api stores logs", the first."""
    for place in doubtful:
        if place + 1 < len(tokens):
            forms = lexicon.verb(tokens[place + 1].word)[1]
            if not (place + 1 in doubtful and forms & {"base", "past"}):
                return place
    return doubtful[-1] if doubtful and "past" in lexicon.verb(tokens[-1].word)[1] else None


def _before(tokens: Sequence[Token], place: int) -> str:
    last = next((t for t in reversed(tokens[:place]) if t.word not in ADVERBS), None)
    # In "service A listens", that is no article.
    return "the" if last is None else last.text if last.text == "A" and last.start else last.word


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
    lemma, forms = _verb(tokens[end]) if end < len(tokens) else ("", frozenset())
    tense = _tense(helpers, forms, tokens[end].word if forms else "", clause.words[start - 1])
    if tense is None:
        lemma = "be" if helpers & lexicon.BE else "have" if helpers & lexicon.HAVE else "do"
        is_past = helpers & {"was", "were", "had", "did"}
        tense = "modal" if helpers & lexicon.MODALS else "be" if lemma == "be" else "present"
        tense = ("was" if lemma == "be" else "past") if is_past else tense
        end -= 1
    subject, rest = tokens[:start], tokens[end + 1 :]
    return replace(clause, subject=subject, verb=lemma, tense=tense, helpers=helpers, rest=rest)


def _tense(helpers: frozenset[str], forms: frozenset[str], word: str, before: str) -> Tense | None:
    """None where the last auxiliary is itself the main verb."""
    if helpers & lexicon.MODALS:
        return "modal" if forms else None
    if helpers & lexicon.BE:
        if "being" in helpers or "ing" in forms:
            return "progressive"
        if "participle" not in forms:
            return None
        if helpers & lexicon.HAVE:
            return "perfect"
        return "was" if helpers & {"was", "were"} else "passive"
    if helpers & lexicon.HAVE:
        return "perfect" if "participle" in forms and word != "got" else None
    if helpers & lexicon.DO:
        if "base" not in forms and "not" not in helpers:
            return None
        return "past" if "did" in helpers else "present"
    is_past = "past" in forms and (word != "read" or before == "i")
    return "past" if is_past else "present"
