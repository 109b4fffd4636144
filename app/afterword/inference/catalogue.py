"""Describes the local models: the pinned defaults, and those that the settings name."""

import hashlib
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from afterword.config.settings import Settings

Pooling = Literal["mean", "first", "last"]
USAGE_FILE = "usage.json"


class Usage(BaseModel):
    """How to use a local model. It is saved beside the graph, so that the folder is complete."""

    name: str
    """This name is stored with each vector, and changes with whatever would change the vector."""
    max_tokens: int
    pooling: Pooling = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""

    @classmethod
    def of(cls, folder: Path) -> "Usage":
        return cls.model_validate_json((folder / USAGE_FILE).read_bytes())


# Raise this whenever `onnx_graph.py` would build a different file from the same weights.
_GRAPH_FORMAT = 2
# A vector is stored within its row, which must fit a page of 8 kB. HNSW stops at 4,000 anyway.
MOST_DIMENSIONS = 3840
TOO_WIDE = f"The embedder's vectors have over {MOST_DIMENSIONS} dimensions."

Head = Literal["mean", "classifier", "tokens", "states"]
"""The output of a graph: a text's vector or logits, or each token's logits or vector."""


@dataclass(frozen=True)
class ModelSpec:
    """A model on the Hugging Face hub, or at an absolute path."""

    repository: str
    revision: str
    head: Head
    max_tokens: int
    query_prefix: str | None = None
    passage_prefix: str | None = None

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]

    @property
    def is_default(self) -> bool:
        return self in (EMBEDDER, RERANKER, *EXTRACTION_MODELS)

    def folder(self, cache: Path) -> Path:
        """Returns the folder of the built graph and tokenizer. It appears whole or not at all."""
        key = self.revision if self.is_default else _digest(self.as_json())
        return cache / "models" / f"{self.name}-{key[:8]}-v{_GRAPH_FORMAT}"

    def as_json(self) -> str:
        return json.dumps(asdict(self))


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
EXTRACTION_MODELS = (NER, ENTAILMENT)
MULTILINGUAL_EMBEDDER = ModelSpec(
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision="e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    head="states",
    max_tokens=512,
)
MULTILINGUAL_RERANKER = ModelSpec(
    repository="cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
    revision="1427fd652930e4ba29e8149678df786c240d8825",
    head="classifier",
    max_tokens=320,
)


def chosen_embedder(settings: Settings) -> ModelSpec | None:
    """Returns the configured embedder, or None if it is remote."""
    if settings.embed_provider != "local":
        return None
    spec = MULTILINGUAL_EMBEDDER if settings.multilingual else EMBEDDER
    if settings.embed_model:
        spec = _named(settings.embed_model, (MULTILINGUAL_EMBEDDER, EMBEDDER))
    query, passage = settings.embed_query_prefix, settings.embed_passage_prefix
    return replace(spec, query_prefix=query, passage_prefix=passage)


def chosen_reranker(settings: Settings) -> ModelSpec | None:
    """Returns the configured reranker, or None if it is remote or off."""
    if settings.rerank_provider != "local":
        return None
    if settings.rerank_model:
        return _named(settings.rerank_model, (MULTILINGUAL_RERANKER, RERANKER))
    return MULTILINGUAL_RERANKER if settings.multilingual else RERANKER


def chosen(settings: Settings) -> list[ModelSpec]:
    """Lists the local models that recall needs."""
    return [spec for spec in (chosen_embedder(settings), chosen_reranker(settings)) if spec]


def _named(name: str, pinned: tuple[ModelSpec, ...]) -> ModelSpec:
    """Resolves `name`, which is a path, or `owner/name` with an optional `@revision`."""
    if known := next((spec for spec in pinned if spec.repository == name), None):
        return known
    if not (path := Path(name)).is_absolute():
        repository, _, revision = name.partition("@")
        return replace(pinned[0], repository=repository, revision=revision or "main")
    # A model that is trained again in its folder is another model.
    patterns = ("*.safetensors", "*.onnx", "*.json", "*/*.onnx", "*/config.json")
    in_folder = (file for pattern in patterns for file in path.glob(pattern))
    files = filter(Path.exists, [path] if path.is_file() else sorted(in_folder))
    state = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return replace(pinned[0], repository=str(path), revision=_digest(str(state)))


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
