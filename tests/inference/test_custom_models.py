"""Local models other than the defaults. They are built once, in the shared cache."""

import json

import pytest
from huggingface_hub import snapshot_download

from afterword.index.health import is_foreign
from afterword.inference import calibration
from afterword.inference.catalogue import EMBEDDER
from tests.support.api import ids, turn

MINI = "sentence-transformers/all-MiniLM-L6-v2"
GERMAN = [
    "Wir speichern die Bestellungen in einer Datenbank, und das bleibt auch so.",
    "Die Katze schläft auf dem Sofa, und ich will sie nicht wecken.",
    "Das Auto ist kaputt, und wir brauchen neue Reifen.",
    "Ich fliege im April nach Japan, und das Hotel ist gebucht.",
    "Die Rechnung ist nicht bezahlt, und der Kunde meldet sich nicht.",
]


def test_the_default_embedder_has_the_levels_that_others_are_scaled_to(models):
    subjects = [models.embedder.embed_subject(query) for query in calibration.QUERIES]
    levels = calibration.levels(subjects, models.embedder.embed_passages(calibration.PASSAGES))
    assert levels == pytest.approx(calibration.DEFAULT_LEVELS, abs=0.003)


async def test_an_export_in_a_folder_agrees_with_the_graph_built_from_the_hub(start_api):
    folder = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["*.json", "*/model.onnx"])
    built, exported = [await start_api(embed_model=name) for name in (MINI, folder)]
    one, other = (api.resources.models.embedder for api in (built, exported))
    assert one.embed_query("The cat sleeps.") @ other.embed_query("The cat sleeps.") > 0.98
    assert one.name != other.name

    await exported.ingest(*(turn(n, text) for n, text in enumerate(calibration.PASSAGES)))
    await exported.drain()
    assert (await exported.recall("which nuts make me ill?"))["confident"]
    assert not (await exported.recall("best fertiliser for tomatoes"))["confident"]


@pytest.mark.parametrize(
    ("setting", "files", "cause"),
    [
        ("embed_model", None, "no such file or folder"),
        ("embed_model", {"tokenizer.json": {}, "config.json": {}}, "neither an ONNX file nor"),
        ("rerank_model", "hub", "another kind of model"),
    ],
)
async def test_a_model_that_cannot_be_used_is_named_and_recall_goes_on(
    start_api, tmp_path, setting, files, cause
):
    if isinstance(files, dict):
        (tmp_path / "model").mkdir()
        for name, content in files.items():
            (tmp_path / "model" / name).write_text(json.dumps(content))
    api = await start_api(
        **{setting: EMBEDDER.repository if files == "hub" else f"{tmp_path}/model"}
    )
    note = await api.remember("The cat sleeps.")
    assert ids(await api.recall("cat", effort="deep")) == [note]
    status = await api.get("/api/status")
    assert cause in (status["embedder"]["problem"] or status["reranker"]["problem"])


async def test_the_doctor_suggests_the_multilingual_preset_and_it_crosses_languages(
    api, machine, start_api
):
    await api.ingest(*(turn(n, text) for n, text in enumerate(GERMAN)))
    assert "AFTERWORD_MULTILINGUAL=true" in await machine.run("doctor")
    preset = await start_api(multilingual=True)
    await preset.drain()
    best = await preset.best("猫はどこで寝ていますか", effort="deep", include_diagnostics=True)
    assert (best["text"], best["diagnostics"]["rerank"] > 2) == (GERMAN[1], True)


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Why does the café's van stop in La Paz?", False),
        ("git push --force origin main", None),
        ("¿Por qué falla el test con la base de datos?", True),
        ("parseHeader のテストが失敗しています", True),
        ("почему падает этот тест", True),
    ],
)
def test_other_languages_are_told_from_english_and_code(text, foreign):
    assert is_foreign(text) is foreign
