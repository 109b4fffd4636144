"""The embedder and the reranker, run by ONNX Runtime. Every call blocks, and is thread-safe."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from afterword.inference.catalogue import EMBEDDER, RERANKER, ModelSpec

Vector = NDArray[np.float32]

_BLANK_QUERIES = (
    *("what", "why", "which one", "where is it", "how do I do it?"),
    *("when did that happen?", "who said that?", "tell me about it"),
)


class _Bert:
    def __init__(self, spec: ModelSpec, cache: Path, threads: int) -> None:
        folder = spec.folder(cache)
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = None
        tokenizer.truncation = Truncation(spec.max_tokens)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # ONNX Runtime ignores OMP_NUM_THREADS, and by default its idle threads spin.
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(
            folder / "model.onnx",
            options,
            providers=["CPUExecutionProvider"],
            # On a CPU the fused kernel is five times slower than the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )

    def run(self, text: str | tuple[str, str]) -> Vector:
        # A "[SEP]" in a user's text is text.
        tokens = self._tokenizer.encode(text, encode_special_tokens=True)
        inputs = {
            "ids": np.array([tokens.ids], np.int64),
            "types": np.array([tokens.type_ids], np.int64),
            "positions": np.arange(len(tokens), dtype=np.int64)[None],
        }
        output: Vector = self._session.run(None, inputs)[0][0]
        return output


class Embedder:
    """Vectors whose inner product says how well a passage answers a query."""

    name = EMBEDDER.name

    def __init__(self, cache: Path, threads: int) -> None:
        self._model = _Bert(EMBEDDER, cache, threads)
        self._blank: Vector = np.mean([self.embed_query(q) for q in _BLANK_QUERIES], axis=0)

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
        self._model = _Bert(RERANKER, cache, threads)

    def score(self, query: str, passages: Sequence[str]) -> list[float]:
        """One logit a passage, from about -11 (unrelated) to 11."""
        return [float(self._model.run((query, passage))[0]) for passage in passages]
