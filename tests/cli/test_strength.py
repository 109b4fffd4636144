import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.api import turn


@pytest.fixture
async def notes(api):
    texts = (
        "The staging database is reset every Monday",
        "Staging's data is wiped weekly, by a cron job",
    )
    return [(await api.post("/api/remember", content=text))["id"] for text in texts]


async def test_feedback_and_a_pin_show_in_the_memory(run, api, notes):
    one, other = notes
    recall = await api.recall("staging")
    marked = await run(
        "feedback", *notes, "--outcome", "Helpful", "--tracking-id", recall["tracking_id"]
    )
    assert marked == f"Marked 2 memories helpful, and changed 1 link: {one}, {other}\n"
    assert "n:999" in await run("pin", "n:999", one, ok=False)
    shown = await run("inspect", one)
    for line in ("category: semantic", "level: L0", "uses: 1", "pinned: yes", f"links: {other} ("):
        assert f"\n{line}" in shown
    assert re.search(r"\nsalience: \d+ of 100\ntier: \w", shown)
    assert await run("pin", one, "--off") == f"Unpinned 1 memory: {one}\n"

    assert "every Monday" in await run("forget", one, ok=False, stdin="n\n")
    after = await api.get(f"/api/memory/{one}")
    assert (after["uses"], after["pinned"]) == (1, False)
    assert await run("list", "--min-recalls", "2") == "No memories.\n"


async def test_a_similar_memory_is_merged_and_taken_out_again(run, api, notes):
    one, other = notes
    third = (await api.post("/api/remember", content="Alpacas hum"))["id"]
    assert re.match(rf"{other} +0\.\d\d .*cron", await run("similar", one, "--threshold=0"))
    assert f"Merged {other} into {one}." in await run("merge", other, one)
    assert f"merged into: {one}" in await run("show", other)
    assert await run("merge", other, "--undo") == f"Took {other} out of {one}.\n"
    assert "is not merged" in await run("merge", other, "--undo")
    assert json.loads(await run("merge", other, "--into", one, "--json"))["into"] == one
    assert "already merged" in await run("merge", other, one)
    assert f"merged from {other}: Staging's" in await run("recall", "cron", "job")
    assert "no LLM is chosen" in await run("merge", one, third, "--llm", ok=False)
    assert "merge ID --undo" in await run("merge", other, ok=False)


async def test_an_old_session_fades_and_is_summarised(run, api):
    long_ago = datetime.now(UTC) - timedelta(days=400)
    texts = ("Why do the alpacas hum?", "Which tyres fit the bicycle?", "How tall is the spire?")
    await api.ingest(
        *(
            turn(n, text) | {"at": (long_ago + timedelta(minutes=n)).isoformat()}
            for n, text in enumerate(texts)
        )
    )
    first = (await api.get("/api/list/default"))["results"][0]
    assert (await run("list")).splitlines()[0].endswith("  L3  User: How tall is the spire?")
    fresh = ("--max-level", "L0", "--start-level", "L0", "--min-salience", "90")
    assert "Nothing found" in await run("recall", "alpacas", *fresh)

    assert (await run("decay", "--dry-run")).startswith("Would remove 0 weak links")
    assert await run("consolidate", "--dry-run") == "Would summarise 3 turns in 1 session.\n"
    [summary] = re.findall(
        r"Wrote 1 summary of 3 turns: (.*)", await run("consolidate", "--days", "30")
    )
    assert "No session needs" in await run("consolidate")
    assert re.search(rf"summary of: .*{first['id']}", await run("show", summary))
    assert f"summarised in: {summary}" in await run("show", first["id"])
    for command in ("status", "stats"):
        assert "3 episodes, 1 summary" in await run(command)
