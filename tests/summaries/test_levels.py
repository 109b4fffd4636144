import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.summaries import extractive
from afterword.summaries.extractive import Segment
from tests.support.api import turn
from tests.support.providers import Http

REPLY = """Sure, let me look at that.

```python
def retry(): ...
```

The webhook failed because Stripe signs the raw body, and our middleware parsed it first.
I moved `verify_signature` ahead of the JSON middleware in src/webhook.py, and it passes now.
There are many ways in which one could go about things like this in general.
Some people like to do it one way, and others like another way better.
It is often a matter of taste, and it seldom matters very much in the end.

Would you like me to do anything else?"""
WRITTEN = {"summary": "By the model.", "essentials": "Short.", "keywords": ["a", "b"]}


async def levels(api, memory_id):
    found = (await api.get(f"/api/memory/{memory_id}/levels"))["levels"]
    return [(level["by"], level["text"]) for level in found.values()]


async def test_the_extracted_levels_keep_the_finding_and_drop_the_talk(timed):
    await timed.ingest(turn(1, "Why does the Stripe webhook fail?", REPLY))
    await timed.drain()
    summary, essentials, keywords = (text for _, text in await levels(timed, "e:1"))
    assert summary.startswith("User: Why does the Stripe webhook fail? Agent: The webhook failed")
    assert "src/webhook.py" in summary
    assert not any(word in summary for word in ("Sure", "def retry", "Would you"))
    assert "signs the raw body" in essentials
    assert {"Stripe", "webhook", "verify_signature"} <= set(keywords.split(", "))


@given(st.lists(st.text() | st.sampled_from(REPLY.split("\n")), max_size=30), st.integers(20, 400))
def test_a_summary_keeps_to_its_length_and_invents_no_word(lines, most):
    text = "\n".join(lines)
    summary = extractive.summary([Segment("", text)], [], most)
    assert len(summary) <= most
    assert {c for c in summary if c.isalnum()} <= set(text)
    assert extractive.keywords([Segment("", text)], []).count(", ") < extractive.KEYWORDS


def test_a_script_without_spaces_is_condensed_by_its_sentences():
    text = "我们把缓存换成了Redis，因为旧的缓存太慢。" + "".join(
        f"第{n}天天气不错。" for n in range(60)
    )
    assert "缓存换成了Redis" in extractive.summary([Segment("", text)], ["Redis"], 80)
    assert "café" in extractive.keywords([Segment("", "Le café ferme. Le café ouvre.")], [])


async def test_the_users_own_texts_are_shown_until_the_note_is_reworded(timed, clock):
    given = {"summary": "Port 8080. <private>hush</private>", "l3": ["zebra", "port"]}
    note = await timed.remember("The api listens on port 8080.", levels=given, at=clock.ago(2))
    assert (await timed.listed())[0]["shown"] == "Port 8080. [private]"
    assert (await timed.post("/forget/pattern", pattern="zebra", dry_run=True))["ids"] == [note]
    await timed.request("PUT", f"/api/memory/{note}", tags=["api"])
    await timed.request("PUT", f"/api/memory/{note}/levels", L1="", essentials="8080")
    assert [by for by, _ in await levels(timed, note)] == ["extraction", "user", "user"]
    await timed.request("PUT", f"/api/memory/{note}", content="The api listens on port 9090.")
    assert "8080" not in str(await levels(timed, note))
    assert (await timed.listed())[0]["level"] == "L0"
    assert "levels.L9" in await timed.refused("/api/remember", content="x", levels={"L9": "y"})


@pytest.fixture
async def with_llm(make_llm_api, timed, provider, clock):
    await timed.ingest(turn(1, "Why does it fail?\n> THEIR quoted words", REPLY))
    await timed.drain()
    provider.replies(WRITTEN)
    return make_llm_api(clock=clock)


async def test_an_llm_writes_the_texts_once_when_they_are_first_shown(with_llm, provider, clock):
    await with_llm.request("PUT", "/api/memory/e:1/levels", L3="mine")
    await with_llm.listed()
    clock.advance(2)
    await with_llm.board()
    await with_llm.drain()
    assert provider.requests == []
    assert "raw body" in (await with_llm.listed())[0]["shown"]
    for _ in range(2):
        await with_llm.drain()
        assert (await with_llm.listed())[0]["shown"] == "By the model."
    assert await levels(with_llm, "e:1") == [
        ("llm", "By the model."),
        ("llm", "Short."),
        ("user", "mine"),
    ]
    [request] = provider.requests
    assert [message["speaker"] for message in json.loads(request.prompt)] == ["User", "Agent"]
    assert "THEIR" not in request.prompt
    await with_llm.ingest(turn(1, "Why does it fail?\n> THEIR quoted words", f"{REPLY} More."))
    assert [by for by, _ in await levels(with_llm, "e:1")] == ["extraction", "extraction", "user"]


async def test_while_the_llm_is_down_the_extracted_text_stands(with_llm, provider, clock):
    provider.replies(Http(500))
    clock.advance(2)
    before = await with_llm.listed()
    await with_llm.drain()
    assert provider.requests
    assert await with_llm.listed() == before


def test_a_summarys_speakers_are_not_among_its_keywords():
    said = "User: Why is Redis slow? Agent: Eviction. User: Fix it. Agent: Raised maxmemory."
    keywords = set(extractive.keywords([Segment("", said)], []).split(", "))
    assert "Redis" in keywords
    assert not keywords & {"User", "Agent"}
