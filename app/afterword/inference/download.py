"""Downloads the models and builds their graphs: `python -m afterword.inference.download CACHE`.

It is a process of its own so that a stalled download can be ended, and so that the server never
holds the hub client or the float weights in memory. After the cache may come other models than
recall's defaults, each as JSON. Standard output says what failed.
"""

import hashlib
import json
import logging
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import hf_hub_download, list_repo_files
from safetensors.numpy import load_file

from afterword.core.errors import CannotStart
from afterword.inference import runtime
from afterword.inference.catalogue import EMBEDDER, RERANKER, USAGE_FILE, ModelSpec, Pooling, Usage
from afterword.inference.onnx_graph import build_graph, first_position, is_bert_shaped
from afterword.inference.search_models import Embedder, Reranker

WEIGHTS = "model.safetensors"
_POOLINGS: dict[str, Pooling] = {"cls": "first", "lasttoken": "last"}


class _ModelFiles:
    """A model's files, on the hub or in a folder, and the usage that they describe."""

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
        """Reads a JSON file. A missing one is read as empty."""
        return json.loads(self.path(name).read_bytes()) if name in self._names else {}

    def export(self) -> list[str]:
        """Lists an ONNX export and its weight files, or nothing if the graph is built here."""
        graphs = [name for name in self._names if name.endswith(".onnx")]
        can_build = WEIGHTS in self._names and is_bert_shaped(self.json("config.json"))
        if can_build and not self._export:
            return []
        if not graphs:
            raise CannotStart(f"it has neither an ONNX file nor a BERT-shaped {WEIGHTS}")
        # Exports other than `model.onnx` are quantised for one kind of processor or another.
        graph = self._export or min(graphs, key=lambda g: (Path(g).name != "model.onnx", len(g), g))
        return [graph, *(name for name in self._names if name.startswith(graph) and name != graph)]

    def usage(self, weights: list[str]) -> Usage:
        """Reads how to use the model. Its name includes a digest of the files `weights`."""
        spec, config = self._spec, self.json("config.json")
        pooled = self.json("1_Pooling/config.json")
        modes = [pooled.get("pooling_mode"), *(key for key, on in pooled.items() if on is True)]
        pooling = next((p for word, p in _POOLINGS.items() if word in str(modes)), "mean")
        prompts = self.json("config_sentence_transformers.json").get("prompts") or {}
        # The E5 family needs these prefixes, and says so only on its model card.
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
    """Returns the model's folder. An ONNX export often lies one folder below its tokenizer."""
    if path.is_dir():
        return path
    return path.parent if (path.parent / "tokenizer.json").exists() else path.parent.parent


def fetch(spec: ModelSpec, cache: Path) -> None:
    folder = spec.folder(cache)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{folder.name}.lock"):
        if folder.exists():
            return
        print(f"Fetching the model {spec.repository}", file=sys.stderr, flush=True)
        source, draft = _ModelFiles(spec), folder.parent / f"{folder.name}.draft"
        draft.mkdir(exist_ok=True)
        try:
            _assemble(spec, source, draft)
            if not spec.is_default:
                # A model that does not run must fail here, where the cause can be told.
                (Reranker if spec.head == "classifier" else Embedder)(cache, 1, draft)
            runtime.verify(draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _assemble(spec: ModelSpec, source: _ModelFiles, draft: Path) -> None:
    shutil.copyfile(source.path("tokenizer.json"), draft / "tokenizer.json")
    if export := source.export():
        shutil.copyfile(source.path(export[0]), draft / "model.onnx")
        for name in export[1:]:
            shutil.copyfile(source.path(name), draft / Path(name).name)
    else:
        weights, config = load_file(source.path(WEIGHTS)), source.json("config.json")
        try:
            graph = build_graph(weights, config, spec.head)
        except KeyError as error:
            raise CannotStart(f"it is another kind of model, without {error}") from None
        (draft / "model.onnx").write_bytes(graph.SerializeToString())
    if not spec.is_default:
        usage = source.usage(export or [WEIGHTS])
        (draft / USAGE_FILE).write_text(usage.model_dump_json(), "utf-8")


def main(cache: Path, specs: Sequence[ModelSpec] = (EMBEDDER, RERANKER)) -> int:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for spec in specs:
        try:
            fetch(spec, cache)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            print(f"Could not fetch {spec.repository}: {cause}")
            return 1
    return 0


if __name__ == "__main__":
    given = [ModelSpec(**json.loads(argument)) for argument in sys.argv[2:]]
    sys.exit(main(Path(sys.argv[1]), given or (EMBEDDER, RERANKER)))
