"""Verifies a local model's files, and runs its ONNX graph on one text at a time."""

import json
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from afterword.core.errors import CannotStart
from afterword_hooks import files

Vector = NDArray[np.float32]

# An export's first output is each token's vector. Some also have this pooled one.
_POOLED = "sentence_embedding"
_CHECKSUMS_FILE = "checksums.json"
_PIECE_BYTES = 2**20


def verify(folder: Path) -> None:
    """Raises if a file has changed, since one that still loads would give wrong vectors.

    A folder that has no checksums gets them.
    """
    found = {path.name: _crc(path) for path in folder.iterdir() if _CHECKSUMS_FILE not in path.name}
    if not (recorded := files.read_json(folder / _CHECKSUMS_FILE)):
        with suppress(OSError):
            files.write(folder / _CHECKSUMS_FILE, json.dumps(found).encode(), 0o644)
    elif changed := [name for name in recorded if found.get(name) != recorded[name]]:
        raise CannotStart(f"{changed[0]} has changed")


def _crc(path: Path) -> int:
    value = 0
    with suppress(IsADirectoryError), path.open("rb") as file:
        while piece := file.read(_PIECE_BYTES):
            value = zlib.crc32(piece, value)
    return value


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
        self._inputs = {
            wanted.name: np.int32 if wanted.type == "tensor(int32)" else np.int64
            for wanted in self._session.get_inputs()
        }
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = _POOLED if _POOLED in outputs else outputs[0]

    def run(self, text: str | tuple[str, str]) -> Vector:
        # A "[SEP]" in a user's text is text.
        tokens = self.tokenizer.encode(text, encode_special_tokens=True)
        return self.run_tokens(tokens.ids, tokens.type_ids)

    def run_tokens(self, ids: Sequence[int], types: Sequence[int] | None = None) -> Vector:
        types, positions = types or [0] * len(ids), range(len(ids))
        # Our own graphs and the exports from transformers name their inputs differently.
        known: dict[str, Sequence[int]] = {"ids": ids, "types": types, "positions": positions}
        known |= {"input_ids": ids, "token_type_ids": types, "position_ids": positions}
        known["attention_mask"] = [1] * len(ids)
        if unknown := self._inputs.keys() - known.keys():
            raise CannotStart(f"its graph takes {min(unknown)}, which an encoder of text does not")
        inputs = {name: np.array([known[name]], kind) for name, kind in self._inputs.items()}
        return np.asarray(self._session.run([self._output], inputs)[0][0], np.float32)
