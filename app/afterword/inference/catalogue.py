"""The default models, pinned by revision."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# Raised whenever `graph.py` would build a different file from the same weights.
_GRAPH_FORMAT = 2

Head = Literal["mean", "classifier", "tokens"]
"""What a graph gives: a text's vector, its logits, or the logits of each token."""


@dataclass(frozen=True)
class ModelSpec:
    """A BERT-shaped model on the Hugging Face hub."""

    repository: str
    revision: str
    head: Head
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
NER = ModelSpec(
    repository="dslim/distilbert-NER",
    revision="dfa2838a127384aabb82ed7719e16dab84c42a2a",
    head="tokens",
    max_tokens=512,
)
ENTAILMENT = ModelSpec(
    repository="cross-encoder/nli-MiniLM2-L6-H768",
    revision="b95119ce93d3e065de6214e38cd4a97b0f2f2c6d",
    head="classifier",
    max_tokens=256,
)
READERS = (NER, ENTAILMENT)
