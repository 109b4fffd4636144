"""The local embedder and reranker. Their synchronous methods block, and are thread-safe."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from afterword.core.errors import CannotStart
from afterword.inference import calibration
from afterword.inference.catalogue import EMBEDDER, MOST_DIMENSIONS, RERANKER, TOO_WIDE, Usage
from afterword.inference.protocols import Scale
from afterword.inference.runtime import Network, Vector

_DEFAULT_USAGE = Usage(
    name=EMBEDDER.name,
    max_tokens=EMBEDDER.max_tokens,
    query_prefix="query: ",
    passage_prefix="passage: ",
)


class Embedder:
    """Makes vectors whose inner product says how well a passage answers a query."""

    name = EMBEDDER.name
    is_remote = False
    # A batch is about a second's work, after which other jobs get their turn.
    batch = 24

    def __init__(self, cache: Path, threads: int, folder: Path | None = None) -> None:
        """`folder` holds another model than the default."""
        self._usage = Usage.of(folder) if folder else _DEFAULT_USAGE
        self._model = Network(folder or EMBEDDER.folder(cache), self._usage.max_tokens, threads)
        blanks = [self.embed_query(query) for query in calibration.BLANK_QUERIES]
        self._blank: Vector = np.mean(blanks, axis=0)
        self.name, self.width, self.scale = self._usage.name, len(self._blank), Scale()
        if self.width > MOST_DIMENSIONS:
            raise CannotStart(TOO_WIDE)
        if self.width <= 2:
            raise CannotStart("it gives scores, not vectors")
        if folder:
            subjects = [self.embed_subject(query) for query in calibration.QUERIES]
            self.scale = calibration.scale_of(subjects, self.embed_passages(calibration.PASSAGES))

    async def subject(self, query: str) -> Vector:
        return await asyncio.to_thread(self.embed_subject, query)

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        return await asyncio.to_thread(self.embed_passages, texts)

    async def passages_now(self, texts: Sequence[str]) -> list[Vector]:
        return await self.passages(texts)

    def embed_query(self, query: str) -> Vector:
        return self._embed(self._usage.query_prefix + query)

    def embed_subject(self, query: str) -> Vector:
        return calibration.subject_of(self.embed_query(query), self._blank)

    def embed_passages(self, passages: Sequence[str]) -> list[Vector]:
        """A passage without a letter or digit gets zeros: its own vector is near any query."""
        return [
            self._embed(self._usage.passage_prefix + passage)
            if any(map(str.isalnum, passage))
            else np.zeros_like(self._blank)
            for passage in passages
        ]

    def _embed(self, text: str) -> Vector:
        vector = self._model.run(text)
        if vector.ndim == 2:
            pooling = self._usage.pooling
            tokens = {"mean": vector, "first": vector[:1], "last": vector[-1:]}[pooling]
            vector = tokens.mean(axis=0)
        return vector / np.float32(np.linalg.norm(vector))


class Reranker:
    """A cross-encoder: it reads a query and a passage together."""

    def __init__(self, cache: Path, threads: int, folder: Path | None = None) -> None:
        """`folder` holds another model than the default."""
        max_tokens = Usage.of(folder).max_tokens if folder else RERANKER.max_tokens
        # One thread for each text is faster than all threads on each text.
        self._model = Network(folder or RERANKER.folder(cache), max_tokens, threads=1)
        self._pool = ThreadPoolExecutor(threads, "rerank")
        self.calibrated = folder is None
        if folder and self._model.run(("a query", "a passage")).size > 2:
            raise CannotStart("it gives no single score, so it is not a reranker")

    async def logits(self, query: str, passages: Sequence[str]) -> list[float]:
        return await asyncio.to_thread(self.score, query, passages)

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """Returns one logit for each passage, from about -11 (unrelated) to 11."""
        pairs = [(query, passage) for passage in passages]
        outputs = map(np.ravel, self._pool.map(self._model.run, pairs))
        # Some models give two logits: for "unrelated" and for "related".
        return [float(logits[-1] - logits[:-1].sum()) for logits in outputs]
