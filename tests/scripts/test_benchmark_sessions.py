import json
import os
import sys
from pathlib import Path

import pytest

import benchmark_sessions
from benchmark_sessions import PEER_ROWS, PeerRow
from comparison.session_figures import print_scores, score
from comparison.sessions import Sessions, read_sessions
from comparison.systems import Peer
from session_labels import Labels, Question
from tests.support.transcripts import Transcript

ROOT = Path(__file__).parents[2]
PATHS = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "scripts")))}
LINES = Peer("lines", "tests.support.peer", (), PATHS, embeds=False)
REASON = "the queue delivered some jobs twice after every restart"


@pytest.fixture
def suite(tmp_path):
    """A history that answers one of its two questions, in a turn that a fork has gone on with."""
    first = Transcript().user("Why should we drop the queue?").assistant("Let me look.")
    fork = first.fork("session-b").assistant(f"I found that {REASON}.")
    fork.user("Paint the logo green").assistant("The logo is green now.")
    (sessions := tmp_path / "sessions/shop").mkdir(parents=True)
    for transcript in (first, fork):
        lines = "".join(json.dumps(record) + "\n" for record in transcript.records)
        (sessions / f"{transcript.session}.jsonl").write_text(lines)
    questions = [
        {"kind": kind, "question": text, "evidence": [{"turn": "session-", "quote": quote}]}
        for kind, text, quote in (
            ("why", "Why did we drop the queue?", REASON),
            ("detail", "Which font has the logo?", "it is set in a font that nobody named"),
        )
    ]
    (labels := tmp_path / "labels").mkdir()
    (labels / "shop.json").write_text(
        json.dumps({"questions": questions, "unanswerable": ["Who won the regatta?"]})
    )
    return sessions.parent, labels


@pytest.fixture
def printed(suite, tmp_path, capsys):
    def run(*words):
        benchmark_sessions.main([*map(str, (*suite, *words, "--work", tmp_path / "work"))])
        return capsys.readouterr().out

    return run


def test_two_installations_are_scored_and_timed(printed):
    other = Path(sys.executable).with_name("afterword")

    tables = printed("--systems", "afterword", "--against", other)

    assert "| afterword | 0.50 / 0.50 | 0.50 / 0.50 |" in tables
    assert "| why | 1 | 1.00 | 1.00 |" in tables
    assert "| detail | 1 | 0.00 | 0.00 |" in tables
    assert "Doubted" in tables
    for start in ("| searchable by meaning | shop |", "| shop |"):
        (row,) = (line for line in tables.splitlines() if line.startswith(start))
        assert all(float(cell) > 0 for cell in row.removeprefix(start).strip("|").split("|"))


@pytest.mark.parametrize("feed", [Sessions.as_turns, Sessions.as_passages])
def test_a_peer_is_read_as_the_text_of_its_results(printed, monkeypatch, feed):
    monkeypatch.setitem(PEER_ROWS, "lines", PeerRow(LINES, feed))

    tables = printed("--systems", "lines")

    assert "| lines | 0.50 / 0.50 | 0.50 / 0.50 |" in tables
    assert "Doubted" not in tables


def test_a_turn_that_a_fork_repeats_is_fed_once(suite):
    (history,) = read_sessions(*suite, None)

    queue, logo = history.as_turns().arguments["turns"]

    assert REASON in queue["assistant"]
    assert logo["user"] == "Paint the logo green"


def test_each_budget_is_scored_and_each_history_weighs_the_same(capsys):
    question = Question("Why?", "why", (REASON,))
    late = score(Labels([question] * 3, []), lambda _: "pad " * 1000 + REASON)
    early = score(Labels([question], []), lambda _: REASON)

    print_scores({"some": {"a": late, "b": early}}, ["a", "b"])

    assert "| some | 0.00 / 1.00 | 1.00 / 1.00 | 0.50 / 1.00 |" in capsys.readouterr().out


def test_an_unknown_history_is_named(printed):
    with pytest.raises(SystemExit, match=r"labels/shed\.json"):
        printed("--histories", "shop", "shed")
