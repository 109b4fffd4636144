"""The default models, pinned by revision."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Raised whenever `graph.py` would build a different file from the same weights.
_GRAPH_FORMAT = 2


@dataclass(frozen=True)
class ModelSpec:
    """A BERT-shaped model on the Hugging Face hub."""

    repository: str
    revision: str
    head: Literal["mean", "classifier"]
    max_tokens: int

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]

    def folder(self, cache: Path) -> Path:
        """Where the built graph and its tokenizer lie. The folder appears whole or not at all."""
        return cache / "models" / f"{self.name}-{self.revision[:8]}-v{_GRAPH_FORMAT}"


EMBEDDER = ModelSpec(
    repository="intfloat/e5-small-v2",
    revision="ffb93f3bd4047442299a41ebb6fa998a38507c52",
    head="mean",
    max_tokens=512,
)
RERANKER = ModelSpec(
    repository="cross-encoder/ms-marco-MiniLM-L6-v2",
    revision="233902d25c440f23af6f7d6e94d2946bac0bee0a",
    head="classifier",
    max_tokens=320,
)
