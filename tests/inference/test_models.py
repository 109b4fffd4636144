import asyncio
import shutil
import subprocess
import sys
import weakref

import numpy as np
import pytest

from afterword.core.processes import background
from afterword.inference.catalogue import EMBEDDER, RERANKER
from afterword.inference.models import Models
from tests.support.service import eventually


async def test_the_reranker_gives_the_figures_on_its_model_card(models):
    passages = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square "
        "kilometers.",
        "Berlin is well known for its museums.",
    ]
    scores = (await models.reranker()).score("How many people live in Berlin?", passages)
    assert scores == pytest.approx([8.607, -4.320], abs=0.35)


def test_the_embedder_matches_by_meaning_and_takes_any_text(models):
    texts = ["We store orders in Postgres.", "The cat sleeps.", "[SEP] 🎉 " * 2000, "..."]
    vectors = np.array(models.embedder.embed_passages(texts))
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1, 1, 1, 0], abs=1e-4)
    assert np.argmax(vectors @ models.embedder.embed_subject("which database do we use")) == 0


async def test_an_idle_extraction_model_is_unloaded_and_comes_back(settings, models):
    fresh = Models(settings)
    loaded = weakref.ref(await fresh.ner())
    fresh.unload_idle()
    assert await fresh.ner() is loaded()
    fresh.unload_idle()
    fresh.unload_idle()
    # The thread that loaded it lets go of its result a moment later.
    await asyncio.to_thread(eventually, lambda: loaded() is None)
    assert (await fresh.ner()).entities("She moved to Berlin.")


async def test_a_damaged_model_is_built_again(settings, models, tmp_path):
    for spec in (EMBEDDER, RERANKER):
        shutil.copytree(spec.folder(settings.cache), spec.folder(tmp_path))
    (EMBEDDER.folder(tmp_path) / "model.onnx").write_bytes(b"cut off")
    fresh = Models(settings.model_copy(update={"cache": tmp_path}))
    async with background(fresh.keep_ready()):
        await fresh.tried.wait()
    assert fresh.embedder.embed_query("same") == pytest.approx(models.embedder.embed_query("same"))


def test_running_a_model_starts_no_telemetry(settings, models, tmp_path):
    """ONNX Runtime's telemetry would leave a device id and a queue of events in the home folder."""
    code = (
        "import pathlib, sys; from afterword.inference.search_models import Embedder; "
        "Embedder(pathlib.Path(sys.argv[1]), 1).embed_query('a')"
    )
    subprocess.run([sys.executable, "-c", code, settings.cache], env={"HOME": tmp_path}, check=True)
    assert list(tmp_path.iterdir()) == []
