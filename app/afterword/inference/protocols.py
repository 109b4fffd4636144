"""The interfaces of an embedder, a reranker and a language model, local or remote.

A remote one raises `RetryLater` while it is down, and `PermanentError` for a refused request.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple, Protocol

from afterword.core.completions import Completion, Question
from afterword.inference.runtime import Vector


class Scale(NamedTuple):
    """Turns a model's cosines into the default embedder's, on which thresholds were fitted."""

    slope: float = 1
    offset: float = 0

    def __call__(self, cosine: float) -> float:
        return self.slope * cosine + self.offset


class Embeds(Hashable, Protocol):
    """An embedder."""

    name: str
    """This name is stored with each vector. Only vectors of one name can be compared."""
    width: int
    is_remote: bool
    batch: int
    """The number of passages to embed at once."""
    scale: Scale
    """The calibration for the inner product of a `subject` and a passage."""

    async def subject(self, query: str) -> Vector | None:
        """Returns a query's vector, or None if it cannot be had while a user waits."""

    async def passages(self, texts: Sequence[str]) -> list[Vector]:
        """Returns unit vectors, and zeros for a text without a letter or digit."""

    async def passages_now(self, texts: Sequence[str]) -> list[Vector] | None:
        """Is like `passages`, but returns None if they cannot be had while a user waits."""


class Reranks(Protocol):
    """A reranker."""

    calibrated: bool
    """Whether its logits are those on which confidence was fitted."""

    async def logits(self, query: str, passages: Sequence[str]) -> list[float] | None:
        """Returns one logit for each passage, or None if they cannot be had while a user waits."""


class Completes(Protocol):
    """A language model's provider."""

    name: str
    model: str | None

    @property
    def problem(self) -> str | None:
        """Says what is known to be wrong with the provider without calling it."""

    async def complete(self, question: Question) -> Completion:
        """Makes one call, or raises `Outage` or `PermanentError`."""
