"""The NER and entailment models that extraction uses. Every call blocks, and is thread-safe."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from afterword.inference.catalogue import ENTAILMENT, NER
from afterword.inference.runtime import Network, Vector

EntityKind = Literal["person", "organisation", "location", "other"]

# After "outside", the model has two labels for each kind: its first word, and a later one.
_KINDS: tuple[EntityKind, ...] = ("person", "organisation", "location", "other")
_WORD = re.compile(r"(?:[^\W_]|[\u0300-\u036f])+|\S")
# A longer word is a hash or a blob, and its start says as much.
_MOST_PIECES = 12
# The model was trained on sentences, and misses more in a long text.
_WINDOW_PIECES = 160


class Span(NamedTuple):
    """`text[start:end]` names an entity."""

    start: int
    end: int
    kind: EntityKind


class Verdict(NamedTuple):
    """The entailment model's three probabilities, which sum to 1."""

    entails: float
    neutral: float
    contradicts: float


class _Word(NamedTuple):
    start: int
    end: int
    pieces: list[int]
    is_mark: bool
    after_hyphen: bool
    ends_sentence: bool


class Ner:
    """Finds named entities in English text of any length. It relies on capital letters."""

    def __init__(self, cache: Path, threads: int) -> None:
        self._network = Network(NER.folder(cache), NER.max_tokens, threads)
        self._first, self._last = self._network.tokenizer.encode("").ids

    def entities(self, text: str) -> list[Span]:
        """Returns the entities as spans of whole words, in the order of the text."""
        return [span for window in _windows(self._words(text)) for span in self._spans(window)]

    def _words(self, text: str) -> Iterator[_Word]:
        """Splits the text into words here, since the tokenizer gives no offsets."""
        for match in _WORD.finditer(text):
            word = unicodedata.normalize("NFC", match[0])
            if pieces := self._network.tokenizer.encode(word, add_special_tokens=False).ids:
                after = text[match.end() : match.end() + 1]
                ends = after == "\n" or (word in ".!?" and after.isspace())
                is_mark, joined = not word[0].isalnum(), text.endswith("-", 0, match.start())
                yield _Word(*match.span(), pieces[:_MOST_PIECES], is_mark, joined, ends)

    def _spans(self, words: Sequence[_Word]) -> list[Span]:
        pieces = [piece for word in words for piece in word.pieces]
        labels = self._network.run_tokens([self._first, *pieces, self._last]).argmax(axis=1)
        spans: list[Span] = []
        position, is_open = 1, False
        for word in words:
            label, position = int(labels[position]), position + len(word.pieces)
            if not label:
                is_open = False
                continue
            kind = _KINDS[(label - 1) // 2]
            continues = is_open and spans[-1].kind == kind and (label % 2 == 0 or word.after_hyphen)
            if word.is_mark:
                # A hyphen may join two words of a name, but neither starts nor ends one.
                is_open = is_open and spans[-1].kind == kind
                continue
            start = spans.pop().start if continues else word.start
            spans.append(Span(start, word.end, kind))
            is_open = True
        return spans


def _windows(words: Iterator[_Word]) -> Iterator[list[_Word]]:
    """Groups the words into windows for the model, cut between sentences where possible."""
    window: list[_Word] = []
    size = 0
    for word in words:
        window.append(word)
        size += len(word.pieces)
        if size >= _WINDOW_PIECES:
            cut = max((n for n, w in enumerate(window, 1) if w.ends_sentence), default=len(window))
            yield window[:cut]
            window = window[cut:]
            size = sum(len(word.pieces) for word in window)
    if window:
        yield window


class Entailment:
    """Says whether one English sentence follows from another."""

    def __init__(self, cache: Path, threads: int) -> None:
        self._network = Network(ENTAILMENT.folder(cache), ENTAILMENT.max_tokens, threads)

    def scores(self, premise: str, hypothesis: str) -> Verdict:
        logits: Vector = self._network.run((premise, hypothesis))
        odds = np.exp(logits - logits.max())
        contradicts, entails, neutral = (odds / odds.sum()).tolist()
        return Verdict(entails, neutral, contradicts)
