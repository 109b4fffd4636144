"""Runs one model's ONNX graph on one text at a time."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

Vector = NDArray[np.float32]


class Network:
    def __init__(self, folder: Path, max_tokens: int, threads: int) -> None:
        tokenizer = Tokenizer.from_file(folder / "tokenizer.json")
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_tokens)
        self.tokenizer = tokenizer.compile()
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
        tokens = self.tokenizer.encode(text, encode_special_tokens=True)
        return self.run_tokens(tokens.ids, tokens.type_ids)

    def run_tokens(self, ids: Sequence[int], types: Sequence[int] | None = None) -> Vector:
        inputs = {
            "ids": np.array([ids], np.int64),
            "types": np.array([types or [0] * len(ids)], np.int64),
            "positions": np.arange(len(ids), dtype=np.int64)[None],
        }
        output: Vector = self._session.run(None, inputs)[0][0]
        return output
