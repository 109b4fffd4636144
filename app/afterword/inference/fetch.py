"""Downloads the models and builds their graphs: `python -m afterword.inference.fetch CACHE`.

It is a process of its own so that a stalled download can be ended, and so that the server never
holds the hub client or the float weights in memory. With `reading` after the cache, it gets the
models of extraction.
"""

import json
import logging
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

from afterword.inference.catalogue import EMBEDDER, READERS, RERANKER, ModelSpec
from afterword.inference.graph import build_graph


def fetch(spec: ModelSpec, cache: Path) -> None:
    folder = spec.folder(cache)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{folder.name}.lock"):
        if folder.exists():
            return
        print(f"Fetching the model {spec.repository}", file=sys.stderr, flush=True)
        config, tokenizer, weights = (
            Path(hf_hub_download(spec.repository, name, revision=spec.revision))
            for name in ("config.json", "tokenizer.json", "model.safetensors")
        )
        graph = build_graph(load_file(weights), json.loads(config.read_bytes()), spec.head)
        draft = folder.parent / f"{folder.name}.draft"
        draft.mkdir(exist_ok=True)
        (draft / "model.onnx").write_bytes(graph.SerializeToString())
        shutil.copyfile(tokenizer, draft / "tokenizer.json")
        draft.rename(folder)


def main(cache: Path, specs: Sequence[ModelSpec] = (EMBEDDER, RERANKER)) -> int:
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    for spec in specs:
        try:
            fetch(spec, cache)
        except Exception as error:
            cause = str(error).strip().partition("\n")[0]
            print(f"Could not fetch {spec.repository}: {cause}", file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), READERS if sys.argv[2:] else (EMBEDDER, RERANKER)))
