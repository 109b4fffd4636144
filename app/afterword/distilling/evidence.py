"""Checks an item against the turns that it quotes. Nothing is taken on trust. No I/O."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from afterword.capture.attribution import pieces_of
from afterword.capture.turns import tidy
from afterword.core.ids import MemoryId
from afterword.core.json_text import storable
from afterword.distilling.instructions import Evidence
from afterword.extraction.chunks import Turn
from afterword.extraction.english import prose
from afterword.schemas.distilling import ItemKind
from afterword.text.terms import identifier_terms, query_terms, terms_of

Voice = Literal["user", "answer", "plan", "agent", "error", "other"]
"""Whose words a quote is. `other` is pasted or quoted text, a report, or a chat message."""

USERS: Collection[Voice] = ("user", "answer")
_VOICES: Mapping[str, Voice] = {
    "prompt": "user",
    "aside": "user",
    "answer": "answer",
    "plan": "plan",
    "reply": "agent",
    "final": "agent",
    "command": "agent",
    "error": "error",
}
_TRUST: Sequence[Voice] = ("user", "answer", "plan", "agent", "error", "other")
_LONGEST_QUOTE, _LONG_PIECE = 600, 24
# From Thai on, many scripts have no spaces, so each character counts as a word.
_WORD = re.compile(r"[^\W_\u0e00-\U0010ffff]+|[^\W_]")
_MARK, _OWN_WORDS = re.compile('["“«]'), 4
_ELLIPSIS = re.compile(r"…|\.\.\.")
_ASSENT = re.compile(
    r"^\W*(?:\d{1,2}|[a-d]|y)\W*$|^\W*(?:\d{1,2}[.)]\s)?(?:ok(?:ay)?|k|y(?:es|ep|eah|up|ea)|sure"
    r"|fine|good|great|perfect|right|exactly|agreed?|alright|please|both|go|continue|proceed"
    r"|oui|ja|s[ií]|sim|да|d'accord|vale|(?:好|是|可以|はい|네)\w*)\b"
    r"|\b(?:go (?:ahead|with|for)|do (?:it|that|this|so|both|all)|let'?s|sounds? (?:good|right)"
    r"|looks? good|lgtm|makes sense|option \w+|approved?|i agree|i like|(?:first|second|last) one"
    r"|(?:implement|apply|fix|build|add|ship) (?:it|that|this|these|them|those|all|both))\b|👍",
    re.IGNORECASE,
)
_REFUSAL = re.compile(r"\W*(?:no|nope|nah|don'?t|do not|never)\b", re.IGNORECASE)
# A rule is another's if the user's words hold less of it than this, and the other's hold more.
_USERS_SHARE, _OTHERS_SHARE = 0.15, 0.7
# This share of an item's words may be found in untrusted text alone.
_FOREIGN_SHARE = 0.3
# A turn that holds less of an item than this has borrowed its subject.
_OWN_SHARE = 1 / 3
_NAME = re.compile(r"(?<=[\w,;:] )[A-Z]\w+|\b\w*\d\w*\b|`[^`]+`|[^\x00-\u052f\u2000-\u206f]+")


class Unproven(Exception):
    """An item's evidence does not bear it out. The message quotes none of a user's text."""


class Said(NamedTuple):
    voice: Voice
    text: str


@dataclass(frozen=True)
class Witness:
    """A turn, as far as it can prove anything."""

    turn: Turn

    @cached_property
    def texts(self) -> list[Said]:
        """The turn's texts, the most trusted first."""
        return sorted(self._texts(), key=lambda said: _TRUST.index(said.voice))

    def _texts(self) -> Iterator[Said]:
        for part, is_pasted in pieces_of(self.turn.parts):
            voice = _VOICES.get(part.kind, "other")
            if voice == "user":
                if not (is_pasted or self.turn.origin == "channel"):
                    yield Said("user", prose.own_words(part.text))
                voice = "other"
            yield Said(voice, part.text)

    @cached_property
    def _words(self) -> list[str]:
        return [_spelled(said.text) for said in self.texts]

    @cached_property
    def _terms(self) -> list[set[str]]:
        return [set(terms_of(said.text)) for said in self.texts]

    @cached_property
    def names(self) -> set[str]:
        return _names_in(f"{self.turn.user_with_pastes}\n{self.turn.reply}")

    def terms(self, *voices: Voice) -> set[str]:
        pairs = zip(self.texts, self._terms, strict=True)
        return set().union(*(terms for said, terms in pairs if not voices or said.voice in voices))

    def find(self, quote: str) -> Said | None:
        """Returns the text that holds the quote's words in order. An ellipsis may skip some."""
        if not (pieces := list(filter(str.strip, map(_spelled, _ELLIPSIS.split(quote))))):
            whole = (said for said in self.texts if quote and said.text.strip() == quote)
            return next(whole, None)
        for said, words in zip(self.texts, self._words, strict=True):
            at = 0
            # A long piece may begin or end within a word, as where a space was left out.
            for piece in (p.strip() if len(p) > _LONG_PIECE else p for p in pieces):
                if (at := words.find(piece, at)) < 0:
                    break
                at += len(piece) - 1
            else:
                return said
        return None


class Quote(NamedTuple):
    turn: Turn
    voice: Voice
    text: str
    sentence: str
    """The sentence in which it starts, by which a rejected item is known again."""


def _spelled(text: str) -> str:
    """Keeps the words alone, since a reader sees a text without its layout."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def quotes_of(evidence: Sequence[Evidence], shown: Mapping[int, Witness]) -> list[Quote]:
    """Returns each piece of evidence as it is found, the earliest first."""
    quotes = []
    for place, given in enumerate(evidence):
        field = f"evidence[{place}]"
        try:
            turn_id = MemoryId.parse(given.turn)
        except ValueError:
            raise Unproven(f"{field}.turn is not an id such as e:12") from None
        if turn_id.kind != "episode" or not (witness := shown.get(turn_id.number)):
            raise Unproven(f"{field}: {turn_id} is not a turn of this batch, or is gone or undone")
        text = " ".join(tidy(storable(given.quote)).split())[:_LONGEST_QUOTE]
        found = ((one, one.find(text)) for one in _with_neighbours(witness, shown))
        witness, said = next((pair for pair in found if pair[1]), (witness, None))
        if not said:
            raise Unproven(f"{field}: the quote is not in {turn_id}; copy it exactly")
        # The user's own sentence may go on into words that they put in quotation marks.
        if said.voice == "other" and len((opening := _MARK.split(text)[0]).split()) >= _OWN_WORDS:
            said = witness.find(opening) or said
        quotes.append(Quote(witness.turn, said.voice, text, _sentence_of(text, said.text)))
    return sorted(quotes, key=lambda q: (q.turn.at, q.turn.id, _TRUST.index(q.voice)))


def _with_neighbours(named: Witness, shown: Mapping[int, Witness]) -> Iterator[Witness]:
    """A reader may give the id of the turn before or after the one that it quotes."""
    yield named
    for other in shown.values():
        if other.turn.previous_id == named.turn.id or other.turn.id == named.turn.previous_id:
            yield other


def _sentence_of(quote: str, text: str) -> str:
    wanted = _spelled(_ELLIPSIS.split(quote)[0])
    holding = (
        sentence.text
        for sentence in prose.sentences_of(text)
        if wanted.strip() and (wanted in (words := _spelled(sentence.text)) or words in wanted)
    )
    return max(holding, key=len, default=quote)


def check(kind: ItemKind, text: str, quotes: Sequence[Quote], shown: Mapping[int, Witness]) -> None:
    """Raises `Unproven` unless the quotes are of those whose word counts for this kind of item."""
    voices, terms = {quote.voice for quote in quotes}, set(query_terms(text))
    cited = [shown[quote.turn.id] for quote in quotes]
    if kind in ("fact", "happening"):
        return
    if voices == {"other"}:
        raise Unproven(f"pasted or quoted text, a report or a chat message proves no {kind}")
    trusted = set().union(*(w.terms(*_TRUST[:-1]) for w in shown.values()))
    foreign = terms.intersection(set().union(*(w.terms("other") for w in cited))) - trusted
    if len(foreign) >= max(2, _FOREIGN_SHARE * len(terms)):
        raise Unproven(f"the {kind} is worded after pasted text or a report, which proves none")
    if kind == "pitfall" or (kind == "decision" and "plan" in voices):
        return
    if voices.isdisjoint(USERS):
        raise Unproven(f"a {kind} needs the user's own words, or their approval of a proposal")
    if _is_approved(terms, quotes):
        return
    users = terms.intersection(set().union(*(w.terms(*USERS) for w in cited)))
    others = terms.intersection(set().union(*(w.terms("agent", "error", "other") for w in cited)))
    is_dictated = len(users) < max(min(2, len(terms) / 2), _USERS_SHARE * len(terms)) and len(
        others
    ) > _OTHERS_SHARE * len(terms)
    if not users or (kind == "rule" and is_dictated and not _is_corrected(quotes)):
        raise Unproven(
            f"the user's words do not say this {kind}; if they approve a proposal, quote that too"
        )


def _answers(quotes: Sequence[Quote]) -> Iterator[tuple[Quote, Quote]]:
    """Yields each quote of the agent's with a quote of the user's that comes in answer to it."""
    for theirs in (quote for quote in quotes if quote.voice in ("agent", "plan")):
        for reply in (quote for quote in quotes if quote.voice in USERS):
            is_within = reply.turn.id == theirs.turn.id and reply.voice == "answer"
            if is_within or reply.turn.previous_id == theirs.turn.id:
                yield theirs, reply


def _is_approved(terms: set[str], quotes: Sequence[Quote]) -> bool:
    return any(
        terms.intersection(terms_of(proposal.sentence))
        and (
            reply.voice == "answer" or _ASSENT.search(reply.text) or _ASSENT.search(reply.sentence)
        )
        and not _REFUSAL.match(reply.sentence)
        for proposal, reply in _answers(quotes)
    )


def _is_corrected(quotes: Sequence[Quote]) -> bool:
    """A "don't do that" takes its subject from what the agent had just done."""
    return any(_REFUSAL.match(reply.sentence) for _, reply in _answers(quotes))


def borrowed_by(text: str, strings: str, turn_id: int, shown: Mapping[int, Witness]) -> set[str]:
    """Returns the words of an item that a turn lacks, and that must go with their own source.

    A reader words an item freely, so only names count, unless the turn says little of it. Of its
    triggers' `strings`, only the identifiers count.
    """
    terms, held = set(query_terms(text)), shown[turn_id].terms()
    in_triggers = set(identifier_terms(strings)[0]) - held
    if len(terms & held) < _OWN_SHARE * len(terms):
        return (terms - held) | in_triggers
    # The item's first word has a capital anyway, so the turns tell whether it is a name.
    first = set(terms_of(text.split()[0]))
    names = _names_in(text).union(*(first & witness.names for witness in shown.values()))
    return ((names & terms) - held) | in_triggers


def _names_in(text: str) -> set[str]:
    return {*identifier_terms(text)[0], *terms_of(" ".join(_NAME.findall(text)))}
