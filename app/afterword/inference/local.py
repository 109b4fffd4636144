"""The embedder and the reranker, run by ONNX Runtime. Their plain methods block, on any thread."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from afterword.inference.catalogue import EMBEDDER, RERANKER
from afterword.inference.protocols import Scale
from afterword.inference.runtime import Network
from afterword.inference.runtime import Vector as Vector

_BLANK_QUERIES = (
    *("what", "why", "which one", "where is it", "how do I do it?"),
    *("when did that happen?", "who said that?", "tell me about it"),
)


class Embedder:
    """Vectors whose inner product says how well a passage answers a query."""

    name = EMBEDDER.name

    def __init__(self, cache: Path, threads: int) -> None:
        self._model = Network(EMBEDDER.folder(cache), EMBEDDER.max_tokens, threads)
        self._blank: Vector = np.mean([self.embed_query(q) for q in _BLANK_QUERIES], axis=0)
        self.width = len(self._blank)
        self.scale = Scale()

    async def subject(self, query: str) -> Vector:
        return await asyncio.to_thread(self.embed_subject, query)

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        return await asyncio.to_thread(self.embed_passages, texts)

    async def passages_now(self, texts: Sequence[str]) -> list[Vector]:
        return await self.passages(texts)

    def embed_query(self, query: str) -> Vector:
        return self._embed(f"query: {query}")

    def embed_subject(self, query: str) -> Vector:
        """The query's vector, less half that of a question without a subject.

        Passages such as "ok" and "👍" are near that one, and would be near every query. Taking
        all of it away costs recall.
        """
        return self.embed_query(query) - self._blank / np.float32(2)

    def embed_passages(self, passages: Sequence[str]) -> list[Vector]:
        """A passage without a letter or digit gets zeros: its own vector is near any query."""
        return [
            self._embed(f"passage: {passage}")
            if any(map(str.isalnum, passage))
            else np.zeros_like(self._blank)
            for passage in passages
        ]

    def _embed(self, text: str) -> Vector:
        vector = self._model.run(text)
        return vector / np.float32(np.linalg.norm(vector))


class Reranker:
    """A cross-encoder: it reads a query and a passage together."""

    def __init__(self, cache: Path, threads: int) -> None:
        self._model = Network(RERANKER.folder(cache), RERANKER.max_tokens, threads)
        self.calibrated = True

    async def logits(self, query: str, passages: Sequence[str]) -> list[float]:
        return await asyncio.to_thread(self.score, query, passages)

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """One logit a passage, from about -11 (unrelated) to 11."""
        return [float(self._model.run((query, passage))[0]) for passage in passages]
