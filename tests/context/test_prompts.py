import pytest

from tests.support.api import ids, turn
from tests.support.transcripts import Transcript

ROUTINE = [
    "yes",
    "run the tests",
    "ok, commit and push",
    "the second one",
    "fix the build",
    "👍",
    "",
]
TURNS = [
    ("Which cache should we use?", "We moved from Redis to Valkey because of the licence."),
    ("The invoice export is empty", "The exporter fails with E_QUOTA_77 over 500 rows."),
    ("Which port does the dev server use?", "The dev server listens on port 5173."),
    ("Rename the checkout button", "It now says Pay."),
    ("extract that into a helper", "I extracted it into a helper called slugify."),
    *((prompt, "Done, and all 41 tests pass.") for prompt in ROUTINE[:-1]),
]


@pytest.fixture
async def offered(api):
    await api.ingest(*(turn(number, *said) for number, said in enumerate(TURNS)))
    await api.drain()

    async def offered(prompt, **fields):
        reply = await api.post("/api/recall/prompt", prompt=prompt, **fields)
        assert bool(reply["context"]) == bool(reply["results"])
        return ids(reply)

    return offered


async def test_routine_and_unrelated_prompts_get_nothing_though_the_store_holds_them(offered):
    unrelated = ["Write a haiku about autumn", "Add a dark theme to the settings page", "hello"]
    unrelated += ["extract this into a helper please"]
    assert {prompt: [] for prompt in ROUTINE + unrelated} == {
        prompt: await offered(prompt) for prompt in ROUTINE + unrelated
    }


async def test_a_prompt_with_a_known_subject_gets_its_turn_alone(offered):
    assert await offered("Why did we leave Redis?") == ["e:1"]
    assert await offered("I get E_QUOTA_77 again") == ["e:2"]
    assert await offered("Which port does the dev server use?") == ["e:3"]
    assert await offered("what port is the dev server on") == ["e:3"]
    assert await offered("I get E_QUOTA_77 again", exclude_ids=["e:2"]) == []
    assert await offered("I get E_QUOTA_77 again", exclude_session="s1") == []


async def test_at_most_three_and_never_a_web_page(api, offered):
    transcript = Transcript().user("look").tool("WebFetch", {"url": "https://a.example"}, "E_WEB_1")
    await api.post("/ingest", records=transcript.records)
    assert await offered("E_WEB_1") == []
    for number in range(5):
        await api.remember(f"E_MANY_5 was seen on host {number}")
    assert len(await offered("E_MANY_5")) == 3
