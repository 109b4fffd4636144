"""Reads the questions about one history of real sessions, and tests whether a text answers one.

A history's labels are one JSON file. Keys other than these are ignored:

    {
      "questions": [
        {
          "kind": "why",
          "question": "Why did we drop the queue?",
          "evidence": [{"turn": "1f0c9a2e", "quote": "it delivered some jobs twice"}]
        }
      ],
      "unanswerable": ["Why did we leave Heroku?"]
    }

A `quote` is from the transcripts, and any one of them answers the question. Its `turn` is the
start of the `uuid` of the prompt that began the turn. An `unanswerable` question is plausible, but
the history does not answer it.
"""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

CHARACTERS_PER_TOKEN = 4
_ENOUGH = 0.7
_WORD = re.compile(r"[^\W_]+")
_JSON_ESCAPE = re.compile(r"\\[nrt]|\\u[0-9a-f]{4}")

Trigram = tuple[str, ...]


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    quotes: tuple[str, ...]
    turns: tuple[str, ...] = ()

    def answered_by(self, text: str, tokens: int | None = None) -> bool:
        """Whether the text, or its first `tokens`, has 70% of the word trigrams of one quote.

        So case, punctuation and layout do not matter, and nor does a cut near a quote's end.
        """
        read = text if tokens is None else text[: tokens * CHARACTERS_PER_TOKEN]
        present = set(_trigrams(read))
        return any(
            sum(trigram in present for trigram in quote) >= _ENOUGH * len(quote)
            for quote in self._quoted
        )

    @cached_property
    def _quoted(self) -> list[list[Trigram]]:
        return [_trigrams(quote) for quote in self.quotes]


@dataclass(frozen=True)
class Labels:
    questions: list[Question]
    unanswerable: list[str]


def load(path: Path | str) -> Labels:
    labels = json.loads(Path(path).read_bytes())
    questions = [
        Question(
            text=entry["question"],
            kind=entry["kind"],
            quotes=tuple(evidence["quote"] for evidence in entry["evidence"]),
            turns=tuple(evidence["turn"] for evidence in entry["evidence"]),
        )
        for entry in labels["questions"]
    ]
    return Labels(questions, labels["unanswerable"])


def _trigrams(text: str) -> list[Trigram]:
    """A reply may be JSON, whose escapes separate words. Fewer than three words are one trigram."""
    words = _WORD.findall(_JSON_ESCAPE.sub(" ", text).lower())
    return list(zip(words, words[1:], words[2:], strict=False)) or [tuple(words)]
