"""The remote embedder, for OpenAI's API, any compatible server, and Voyage's API."""

import asyncio
import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from afterword.core.metrics import provider_call
from afterword.inference import calibration
from afterword.inference.catalogue import MOST_DIMENSIONS, TOO_WIDE
from afterword.inference.circuit_breaker import Breaker, Outage
from afterword.inference.protocols import Scale
from afterword.inference.providers.endpoint import Endpoint, Refusal
from afterword.inference.runtime import Vector
from afterword.text.redaction import redact

Role = Literal["query", "document"]

# OpenAI takes 2,048 texts and 300,000 tokens at once, and Voyage 1,000 and at least 120,000. A
# token is a byte or more.
_MOST_TEXTS = 128
_MOST_BYTES = 100_000
_LEAST_TEXTS = 8
# This stays within the 8,192 tokens that OpenAI takes of one text, whatever its script.
_MOST_CHARS = 2000
_LEAST_CHARS = 200
# A user's recall is degraded meanwhile, so the provider is tried again sooner than an LLM.
LONGEST_PAUSE_SECONDS = 30


class _Item(BaseModel):
    index: int = 0
    embedding: str | list[float]


class _Reply(BaseModel):
    data: list[_Item]


@dataclass(frozen=True)
class EmbeddingModel:
    provider: Literal["openai", "voyage"]
    model: str
    dimensions: int | None = None
    query_prefix: str = ""
    passage_prefix: str = ""


class RemoteEmbedder:
    """An embedder behind an API. It has a name, a width and a scale once `connect` returns."""

    is_remote = True

    def __init__(self, endpoint: Endpoint, model: EmbeddingModel, deadline_seconds: float) -> None:
        self.name, self.width, self.scale = "", 0, Scale()
        self.batch = _MOST_TEXTS
        self.breaker = Breaker(LONGEST_PAUSE_SECONDS)
        self._endpoint = endpoint
        self._model = model
        self._deadline_seconds = deadline_seconds
        self._most_texts = _MOST_TEXTS
        self._options: dict[str, Any] = {"encoding_format": "base64"}
        if model.dimensions:
            name = "output_dimension" if model.provider == "voyage" else "dimensions"
            self._options[name] = model.dimensions
        self._blank: Vector = np.zeros(0, np.float32)

    async def connect(self) -> None:
        """Measures and calibrates the model, or raises `RetryLater` or `PermanentError`."""
        blanks = len(calibration.BLANK_QUERIES)
        queries = await self._embed(calibration.BLANK_QUERIES + calibration.QUERIES, "query")
        self.width, self._blank = len(queries[0]), np.mean(queries[:blanks], axis=0)
        subjects = [calibration.subject_of(query, self._blank) for query in queries[blanks:]]
        self.scale = calibration.scale_of(subjects, await self.passages(calibration.PASSAGES))
        # A server may load another model under the same name. Most then differ in width.
        self.name = f"{self._model.provider}:{self._model.model}:{self.width}"
        if prefix := self._model.passage_prefix:
            self.name += f":{hashlib.sha256(prefix.encode()).hexdigest()[:6]}"

    async def subject(self, query: str) -> Vector | None:
        # Passages were redacted before they were stored. A query may be a prompt as it was typed.
        work = self._embed([redact(query)], "query")
        found = await self.breaker.within(self._deadline_seconds, work)
        return calibration.subject_of(found[0], self._blank) if found else None

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        with_words = list(dict.fromkeys(text for text in texts if any(map(str.isalnum, text))))
        vectors = dict(zip(with_words, await self._embed(with_words, "document"), strict=True))
        return [vectors.get(text, np.zeros_like(self._blank)) for text in texts]

    async def passages_now(self, texts: Sequence[str]) -> list[Vector] | None:
        return await self.breaker.within(self._deadline_seconds, self.passages(texts))

    async def _embed(self, texts: Sequence[str], role: Role) -> list[Vector]:
        prefix = self._model.query_prefix if role == "query" else self._model.passage_prefix
        left, vectors = [prefix + text[:_MOST_CHARS] for text in texts], list[Vector]()
        while left:
            sizes = np.cumsum([len(text.encode()) for text in left[: self.batch]])
            batch = left[: int(np.searchsorted(sizes, _MOST_BYTES, "right"))]
            vectors += await self._request_within_limits(batch, role)
            left = left[len(batch) :]
        return vectors

    async def _request_within_limits(self, texts: list[str], role: Role) -> list[Vector]:
        """Learns a server's limits from its refusals. TEI, for example, takes only 32 texts."""
        try:
            return await self._request(texts, role)
        except Refusal as refusal:
            if unknown := next(filter(refusal.mentions, self._options), None):
                del self._options[unknown]
                return await self._request_within_limits(texts, role)
            if half := len(texts) // 2:
                if refusal.mentions("batch"):
                    self.batch = self._most_texts = min(self._most_texts, len(texts) - half)
                first = await self._request_within_limits(texts[:half], role)
                return first + await self._request_within_limits(texts[half:], role)
            if len(texts[0]) > _LEAST_CHARS and refusal.mentions("token", "length", "too l"):
                return await self._request_within_limits([texts[0][: 2 * len(texts[0]) // 3]], role)
            raise

    async def _request(self, texts: list[str], role: Role) -> list[Vector]:
        body = {"model": self._model.model, "input": texts, **self._options}
        if self._model.provider == "voyage":
            body["input_type"] = role
        with self.breaker.guard(hash(tuple(texts))), provider_call("embed"):
            try:
                reply = await self._endpoint.post(body, _Reply)
            except Outage:
                # A batch above a plan's tokens a minute, or too slow for the server, never passes.
                self.batch = min(max(self.batch // 2, _LEAST_TEXTS), self._most_texts)
                raise
            self.batch = min(self.batch + _LEAST_TEXTS, self._most_texts)
            return await asyncio.to_thread(self._vectors, reply, len(texts))

    def _vectors(self, reply: _Reply, count: int) -> list[Vector]:
        try:
            rows = [_decoded(item) for item in sorted(reply.data, key=lambda item: item.index)]
            # A server may ignore `dimensions`. Models that offer it are trained to be truncated.
            matrix = np.array(rows, np.float32).reshape(len(rows), -1)[:, : self._model.dimensions]
        except ValueError:
            raise self._endpoint.wrong_shape() from None
        if len(matrix) != count or not matrix.size or not np.isfinite(matrix).all():
            raise self._endpoint.wrong_shape()
        if matrix.shape[1] > MOST_DIMENSIONS:
            raise Outage(f"{TOO_WIDE} Set AFTERWORD_EMBED_DIMENSIONS.")
        if self.name and matrix.shape[1] != self.width:
            raise Outage(f"{self._endpoint.host} now runs another model. Restart afterword.")
        return list(matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12))


def _decoded(item: _Item) -> Vector:
    if isinstance(item.embedding, str):
        return np.frombuffer(base64.b64decode(item.embedding), "<f4")
    return np.array(item.embedding, np.float32)
