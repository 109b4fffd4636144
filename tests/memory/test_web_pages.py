import json

import pytest

from tests.support.api import counts
from tests.support.machine import save
from tests.support.transcripts import Transcript

A, B = "https://a.example/zebra", "https://b.example/quagga"
LINKS = [{"title": "Zebras", "url": A}, {"title": "Quaggas", "url": B}]
EXA_SEARCH = (
    f"Title: Zebras\nURL: {A}\nPublished: N/A\nAuthor: N/A\nHighlights:\nStripes.\n\n---\n\n"
)
CALLS = {
    "WebFetch": ("WebFetch", {"url": A, "prompt": "Zebras"}, "Stripes.", {"code": 200}, [A]),
    "a redirect": ("WebFetch", {"url": A}, "REDIRECT DETECTED: elsewhere", None, []),
    "not found": ("WebFetch", {"url": A}, "No such page", {"code": 404}, []),
    "WebSearch": (
        "WebSearch",
        {"query": "q"},
        "",
        {"results": [{"content": LINKS}, "Stripes."]},
        [A],
    ),
    "WebSearch as text": (
        "WebSearch",
        {},
        f"Results\nLinks: {json.dumps(LINKS)}\nStripes.",
        None,
        [A],
    ),
    "Exa search": (
        "mcp__exa__web_search_exa",
        {},
        f"{EXA_SEARCH}Title: Q\nURL: {B}\nText: Gone.",
        None,
        [A, B],
    ),
    "Exa fetch": ("mcp__x__web_fetch_exa", {}, f"# Zebras\nURL: {A}\n\nStripes.", None, [A]),
    "Exa JSON": (
        "mcp__exa__crawling_exa",
        {},
        json.dumps({"results": [{"url": A, "text": "Stripes."}]}),
        None,
        [A],
    ),
    "Firecrawl scrape": (
        *("mcp__firecrawl__firecrawl_scrape", {"url": B}),
        *(json.dumps({"markdown": "Stripes.", "metadata": {"sourceURL": A}}), None, [A]),
    ),
    "Firecrawl search": (
        *("mcp__f__firecrawl_search", {}),
        *(json.dumps({"data": {"web": [{"url": A, "description": "Stripes."}]}}), None, [A]),
    ),
    "another tool": ("mcp__example__query", {"url": A}, "Stripes.", None, []),
}


def researched(name="WebFetch"):
    tool, given, result, details, _ = CALLS[name]
    return Transcript().user("Look it up").tool(tool, given, result, details=details)


@pytest.mark.parametrize("name", CALLS)
async def test_research_becomes_web_memories_with_their_urls(api, name):
    await api.post("/ingest", records=researched(name).records)
    pages = (await api.listed(kinds="web"))[::-1]
    assert [page["url"] for page in pages] == CALLS[name][-1]
    found = (await api.recall("stripes"))["results"]
    assert [(r["kind"], r["url"], r["role"]) for r in found[:1]] == [
        ("web", A, "assistant")
    ] * bool(pages)
    assert not any("Highlights" in page["text"] or "---" in page["text"] for page in pages)


async def test_a_page_is_stored_once_and_goes_with_its_turn(api):
    records = researched("Exa search").records
    await api.post("/ingest", records=records[:1])
    assert counts(await api.post("/ingest", records=records)) == (0, 1, 0, 0)
    assert (await api.get("/api/memory/w:2"))["sources"] == ["e:1"]
    await api.request("DELETE", "/api/memory/w:2")
    assert counts(await api.post("/ingest", records=records)) == (0, 0, 1, 0)
    assert (await api.get("/api/memory/e:1"))["page_ids"] == ["w:3"]
    assert (await api.request("DELETE", "/api/memory/e:1"))["derived"] == 1
    await api.post("/ingest", records=records)
    assert "example" not in await api.dump()


async def test_a_hook_sends_a_subagents_pages_cut_and_without_secrets(machine, api):
    transcript = Transcript().user("Research it")
    transcript.tool(
        "Agent", {}, "Async agent launched", details={"agentId": "a1", "status": "async"}
    )
    agent = Transcript().user("Look", isSidechain=True)
    page = "Stripes. " * 100_000
    agent.tool("WebFetch", {"url": f"{A}?token=ghp_{'a1B2' * 9}"}, page).assistant(
        "A walrus did it."
    )
    records = [
        r | {"agentId": "a1", "isSidechain": True, "uuid": f"a{n}"}
        for n, r in enumerate(agent.records)
    ]
    save(machine.transcript(transcript).with_suffix("") / "subagents/agent-a1.jsonl", records)
    await machine.hook("Stop", transcript)
    assert await api.exchanges() == [("Research it", "A walrus did it.")]
    stored = await api.get("/api/memory/w:2")
    assert stored["url"] == f"{A}?token=[redacted]"
    assert 19_000 < len(stored["text"]) < 21_000
