import gzip
import json
import os
from pathlib import Path

import pytest

pytest.importorskip("matplotlib", reason="it is in the dependency group `benchmark`")

import compare
from comparison.longmemeval import read_longmemeval
from comparison.systems import ROWS, Peer, Row
from peers.chunks import turns_holding
from tests.support.providers import Http

ROOT = Path(__file__).parents[2]
PATHS = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "scripts")))}
LINES = Peer("lines", "tests.support.peer", (), PATHS, embeds=False)


def message(role, content, **more):
    return {"role": role, "content": content} | more


@pytest.fixture
def longmemeval(tmp_path):
    entry = {
        "question_id": "q1",
        "question_type": "temporal-reasoning",
        "question": "How many days was I in Lisbon?",
        "answer": 4,
        "question_date": "2023/06/01 (Thu) 09:00",
        "haystack_session_ids": ["answer_1", "filler"],
        "answer_session_ids": ["answer_1"],
        "haystack_dates": ["2023/05/20 (Sat) 02:21", "2023/05/01 (Mon) 10:00"],
        "haystack_sessions": [
            [
                message("user", "I spent four days in Lisbon.", has_answer=True),
                message("assistant", "Oh"),
            ],
            [
                message("assistant", "Hello."),
                message("user", "Name a soup."),
                message("assistant", ""),
            ],
        ],
    }
    unanswerable = {"question_id": "q2_abs", "question": "And in Oslo?", "answer": "Never said."}
    (path := tmp_path / "long.json").write_text(json.dumps([entry, entry | unanswerable]))
    return path


@pytest.fixture
def folder(tmp_path):
    texts = {"long": "the cache is warm\n" * 10, "short": "the cache lives in redis"}
    turns = [
        {"id": name, "session": "s", "at": "2024-01-01T00:00Z", "user": text, "assistant": ""}
        for name, text in texts.items()
    ]
    question = {"kind": "both", "question": "the cache is", "answer": "-", "evidence": list(texts)}
    (suite := tmp_path / "suites/tiny").mkdir(parents=True)
    history = json.dumps({"turns": turns, "questions": [question]})
    (suite / "1.json.gz").write_bytes(gzip.compress(history.encode()))
    return suite.parent


@pytest.fixture
def compared(tmp_path, monkeypatch):
    """Return a function that runs the comparison and returns the rows of its figures."""
    monkeypatch.setitem(ROWS, "lines", Row(LINES))

    def run(*words):
        compare.main([*map(str, words), "--work", str(tmp_path / "work")])
        return json.loads((tmp_path / "work/results/comparison.json").read_text())["rows"]

    return run


@pytest.fixture
def reader(provider, monkeypatch):
    for name in ("URL", "KEY"):
        monkeypatch.delenv(f"COMPARE_JUDGE_{name}", raising=False)
    monkeypatch.setenv("COMPARE_READER_URL", provider.url)
    monkeypatch.setenv("COMPARE_READER_MODEL", "reader")
    monkeypatch.setenv("COMPARE_READER_KEY", "made-up")
    monkeypatch.setenv("COMPARE_JUDGE_MODEL", "judge")
    return provider


def test_afterword_is_measured_over_http(compared, folder, tmp_path, server):
    row = compared(folder, "--systems", "afterword", "--home", server.home)["afterword"]

    assert row["questions"][0]["recall"] == 1
    assert row["ingest"]["tiny"]["turns"] == 2
    assert row["memory_bytes"] > 50e6
    assert row["disk_bytes"] > 1e6
    assert "| both | 1 | 1.000 |" in (tmp_path / "work/results/comparison.md").read_text()
    assert "<svg" in (tmp_path / "work/results/comparison.svg").read_text()


def test_pieces_of_a_turn_take_a_place_each_and_a_history_loads_once(compared, folder, capsys):
    (question,) = compared(folder, "--systems", "lines")["lines"]["questions"]
    assert (question["recall"], question["distinct_recall"]) == (0.5, 1)

    compared(folder, "--systems", "lines", "--load-only")
    assert capsys.readouterr().err.count("loading tiny-1") == 1


def test_a_peer_that_should_embed_and_does_not_is_refused(compared, folder, monkeypatch):
    monkeypatch.setitem(ROWS, "lines", Row(LINES._replace(embeds=True)))
    with pytest.raises(SystemExit, match="lines does not search by meaning"):
        compared(folder, "--systems", "lines")


def test_answers_are_read_from_the_results_and_judged(compared, longmemeval, reader, tmp_path):
    def reply(request):
        if request.body["model"] == "reader":
            return "Four."
        return "Yes." if "Reference: 4" in request.prompt else "No."

    reader.reply = reply
    questions = compared(longmemeval, "--systems", "lines", "--answers")["lines"]["questions"]

    assert [(question["correct"], question.get("recall")) for question in questions] == [
        (True, 1),
        (False, None),
    ]
    read = [request for request in reader.requests if request.body["model"] == "reader"]
    assert "[2023-05-20T02:21:00+00:00]\nI spent four days in Lisbon." in read[0].prompt
    assert "Today: 2023/06/01" in read[0].prompt
    assert not any("Never said." in request.prompt for request in read)
    rules = " ".join(request.system for request in reader.requests)
    assert "off by one" in rules
    assert "cannot be answered" in rules
    assert {request.headers["authorization"] for request in reader.requests} == {"Bearer made-up"}
    first = (tmp_path / "work/results/lines.jsonl").read_text().splitlines()[0]
    assert json.loads(first) == {"question_id": "q1", "hypothesis": "Four."}


def test_a_refused_key_ends_the_run_with_the_cause(compared, folder, reader):
    reader.replies(Http(401, {"error": "Incorrect key"}))
    with pytest.raises(SystemExit, match=r"reader did not answer: 401.*Incorrect key"):
        compared(folder, "--systems", "lines", "--answers")


def test_longmemeval_messages_become_turns_in_the_order_of_time(longmemeval):
    history, unanswerable = read_longmemeval(longmemeval)

    assert [(turn["id"], turn["user"], turn["assistant"]) for turn in history.turns] == [
        ("s0-t0", "", "Hello."),
        ("s0-t1", "Name a soup.", ""),
        ("s1-t0", "I spent four days in Lisbon.", "Oh"),
    ]
    assert history.questions[0]["evidence"] == ["s1-t0"]
    assert unanswerable.questions[0]["evidence"] == []


def test_a_chunk_counts_for_every_turn_that_it_overlaps():
    texts = {"a": "> Use tabs? \nNo.", "b": "> Why?", "c": "> Thanks."}
    assert turns_holding("> Use tabs?\nNo.", texts) == ["a"]
    assert turns_holding("No.\n\n> Why?", texts) == ["a", "b"]
