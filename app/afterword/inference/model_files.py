"""Finds a model's files, on the hub or in a folder, and reads from them how it is to be used."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, list_repo_files

from afterword.core.errors import CannotStart
from afterword.inference.catalogue import ModelSpec, Pooling, Usage
from afterword.inference.onnx_graph import first_position, is_bert_shaped

WEIGHTS = "model.safetensors"
_POOLINGS: dict[str, Pooling] = {"cls": "first", "lasttoken": "last"}


class Source:
    def __init__(self, spec: ModelSpec) -> None:
        self._spec = spec
        self._root: Path | None = None
        self._export: str | None = None
        path = Path(spec.repository)
        if spec.is_default:
            self._names = ["config.json", "tokenizer.json", WEIGHTS]
        elif not path.is_absolute():
            self._names = list_repo_files(spec.repository, revision=spec.revision)
        elif not path.exists():
            raise CannotStart("there is no such file or folder")
        else:
            self._root = root = _root_of(path)
            self._names = [str(f.relative_to(root)) for p in ("*", "*/*") for f in root.glob(p)]
            self._export = str(path.relative_to(root)) if path.is_file() else None

    def path(self, name: str) -> Path:
        if name not in self._names:
            raise CannotStart(f"it has no {name}")
        if self._root:
            return self._root / name
        return Path(hf_hub_download(self._spec.repository, name, revision=self._spec.revision))

    def json(self, name: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        return json.loads(self.path(name).read_bytes()) if name in self._names else {}

    def export(self) -> list[str]:
        """An ONNX file and the files of its weights, unless a graph is better built here."""
        graphs = [name for name in self._names if name.endswith(".onnx")]
        can_build = WEIGHTS in self._names and is_bert_shaped(self.json("config.json"))
        if can_build and not self._export:
            return []
        if not graphs:
            raise CannotStart(f"it has neither an ONNX file nor a BERT-shaped {WEIGHTS}")
        # The others are quantised for one kind of processor or another.
        graph = self._export or min(graphs, key=lambda g: (Path(g).name != "model.onnx", len(g), g))
        return [graph, *(name for name in self._names if name.startswith(graph) and name != graph)]

    def usage(self, weights: list[str]) -> Usage:
        """`weights` are the files that make the model what it is."""
        spec, config = self._spec, self.json("config.json")
        pooled = self.json("1_Pooling/config.json")
        modes = [pooled.get("pooling_mode"), *(key for key, on in pooled.items() if on is True)]
        pooling = next((p for word, p in _POOLINGS.items() if word in str(modes)), "mean")
        prompts = self.json("config_sentence_transformers.json").get("prompts") or {}
        # The E5 family needs these, and says so only on its card.
        if not any(prompts.values()) and re.search(r"\be5-(small|base|large)", spec.name):
            prompts = {"query": "query: ", "passage": "passage: "}
        query = spec.query_prefix or prompts.get("query") or ""
        passage = spec.passage_prefix or prompts.get("passage") or prompts.get("document") or ""
        digest = hashlib.sha256(f"{pooling} {passage}".encode())
        for name in weights:
            with self.path(name).open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        positions = config.get("max_position_embeddings", 10**6) - first_position(config)
        return Usage(
            name=f"{spec.name[:60]}-{digest.hexdigest()[:8]}",
            max_tokens=min(spec.max_tokens, positions),
            pooling=pooling,
            query_prefix=query,
            passage_prefix=passage,
        )


def _root_of(path: Path) -> Path:
    """An export often lies in a folder below its tokenizer."""
    if path.is_dir():
        return path
    return path.parent if (path.parent / "tokenizer.json").exists() else path.parent.parent
