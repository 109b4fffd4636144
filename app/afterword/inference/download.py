"""Downloads the models and builds their graphs: `python -m afterword.inference.download CACHE`.

It is a process of its own so that a stalled download can be ended, and so that the server never
holds the hub client or the float weights in memory. After the cache may come other models than
recall's defaults, each as JSON. Standard output says what failed.
"""

import json
import logging
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock
from safetensors.numpy import load_file

from afterword.core.errors import CannotStart
from afterword.inference import runtime
from afterword.inference.catalogue import EMBEDDER, RERANKER, USAGE_FILE, ModelSpec
from afterword.inference.model_files import WEIGHTS, Source
from afterword.inference.onnx_graph import build_graph
from afterword.inference.search_models import Embedder, Reranker


def fetch(spec: ModelSpec, cache: Path) -> None:
    folder = spec.folder(cache)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{folder.name}.lock"):
        if folder.exists():
            return
        print(f"Fetching the model {spec.repository}", file=sys.stderr, flush=True)
        source, draft = Source(spec), folder.parent / f"{folder.name}.draft"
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


def _assemble(spec: ModelSpec, source: Source, draft: Path) -> None:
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
        (draft / USAGE_FILE).write_text(
            source.usage(export or [WEIGHTS]).model_dump_json(), "utf-8"
        )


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
