"""bm25s as its README has it, with English stop words and stemming. A turn is a document."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bm25s
import Stemmer

from peers.child import STORE, Hit, Json, serve, text_of


class Bm25:
    def __init__(self, folder: Path, stopwords: str = "en") -> None:
        self._path, self._stopwords = folder / STORE, stopwords
        self._stemmer = Stemmer.Stemmer("english")
        self._corpus: list[Json] = []
        if self._path.exists():
            self._index = bm25s.BM25.load(self._path, load_corpus=True, show_progress=False)
            self._corpus = self._index.corpus

    def add(self, turns: list[Json]) -> None:
        """Add the turns by rebuilding the index, since a bm25s index cannot grow."""
        self._corpus += [{"id": turn["id"], "text": text_of(turn)} for turn in turns]
        self._index = bm25s.BM25(corpus=self._corpus)
        self._index.index(
            self._tokens([document["text"] for document in self._corpus]), show_progress=False
        )
        self._index.save(self._path, show_progress=False)

    def remember(self, sentence: str) -> None:
        self.add([{"id": "", "user": sentence, "assistant": ""}])

    def search(self, query: str, limit: int) -> Any:
        most = min(limit, len(self._corpus))
        return self._index.retrieve(self._tokens([query]), k=most, show_progress=False)

    def hits(self, found: Any) -> Iterable[Hit]:
        return (Hit([document["id"]], document["text"]) for document in found.documents[0])

    def close(self) -> None:
        pass

    def _tokens(self, texts: list[str]) -> Any:
        return bm25s.tokenize(
            texts, stopwords=self._stopwords, stemmer=self._stemmer, show_progress=False
        )


if __name__ == "__main__":
    serve(Bm25)
