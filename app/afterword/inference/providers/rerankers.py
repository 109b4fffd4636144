"""The remote reranker, for Voyage, Cohere, Infinity and Text Embeddings Inference (TEI)."""

import math
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, RootModel

from afterword.core.batches import batches_of
from afterword.core.metrics import provider_call
from afterword.inference.circuit_breaker import Breaker
from afterword.inference.providers.embedders import LONGEST_PAUSE_SECONDS
from afterword.inference.providers.endpoint import Endpoint
from afterword.text.redaction import redact

Shape = Literal["voyage", "cohere", "infinity", "tei"]

# This is TEI's default limit. The others take a thousand or more.
_MOST_TEXTS = 32
_MOST_QUERY_CHARS = 2000
# The local reranker's logits stay within this, and recall's weight for them assumes so.
_MOST_LOGIT = 11.0


class _Score(BaseModel):
    index: int
    score: FiniteFloat = Field(validation_alias=AliasChoices("relevance_score", "score"))


class _Wrapped(BaseModel):
    root: list[_Score] = Field(validation_alias=AliasChoices("results", "data"))


_Bare = RootModel[list[_Score]]


class RemoteReranker:
    calibrated = False

    def __init__(
        self, endpoint: Endpoint, shape: Shape, model: str | None, deadline_seconds: float
    ) -> None:
        self.breaker = Breaker(LONGEST_PAUSE_SECONDS)
        self._endpoint = endpoint
        self._shape = shape
        self._model = model
        self._deadline_seconds = deadline_seconds

    async def logits(self, query: str, passages: Sequence[str]) -> list[float] | None:
        work = self._logits(redact(query)[:_MOST_QUERY_CHARS], list(passages))
        return await self.breaker.within(self._deadline_seconds, work)

    async def _logits(self, query: str, passages: list[str]) -> list[float]:
        scores: list[float] = []
        for batch in batches_of(passages, _MOST_TEXTS):
            with self.breaker.guard(), provider_call("rerank"):
                scores += await self._scores(query, batch)
        return [min(max(logit, -_MOST_LOGIT), _MOST_LOGIT) for logit in self._as_logits(scores)]

    async def _scores(self, query: str, texts: list[str]) -> list[float]:
        body: dict[str, Any] = {"query": query}
        reply: _Bare | _Wrapped
        if self._shape == "tei":
            reply = await self._endpoint.post(body | {"texts": texts, "truncate": True}, _Bare)
        else:
            model = {"model": self._model} if self._model else {}
            reply = await self._endpoint.post(body | model | {"documents": texts}, _Wrapped)
        # The scores come best first, and not in the order of the texts.
        by_index = {item.index: item.score for item in reply.root}
        if by_index.keys() != set(range(len(texts))):
            raise self._endpoint.wrong_shape()
        return [by_index[index] for index in range(len(texts))]

    def _as_logits(self, scores: list[float]) -> list[float]:
        if not all(0 <= score <= 1 for score in scores):
            # llama.cpp sends the logits themselves.
            return scores
        if self._shape in ("tei", "infinity"):
            return [math.log(max(score, 1e-9) / max(1 - score, 1e-9)) for score in scores]
        # The hosted models' scores are spread evenly already.
        return [(2 * score - 1) * _MOST_LOGIT for score in scores]
