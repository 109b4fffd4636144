import pytest

from afterword.context.prompt_answers import is_sure_enough
from afterword.recall.budget import tokens
from tests.support.api import ids, turn
from tests.support.conversations import day, say
from tests.support.distilling import distil, item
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


async def test_a_known_subject_is_no_reason_to_speak(offered):
    for prompt in (
        "Make the invoice export faster",
        "Can you move the dev server to another port?",
        "The invoice export was slow yesterday. Speed it up.",
        "The invoice export is empty, can you check?",
        "Why is this invoice export empty?",
        "Can you remove E_QUOTA_77 again",
        "The invoice export is empty if I close its tab and then start it again",
        "When exporting invoices the export is empty",
        "I just ran the invoice export, why is it empty?",
        "What does the invoice export do?",
    ):
        assert await offered(prompt) == [], prompt


async def test_later_in_a_session_a_question_must_mean_the_past(api, offered):
    await api.ingest(turn(30, "Tidy the footer", "Tidied."), session_id="now")
    assert await offered("Which port does the dev server use?", exclude_session="now") == []
    assert await offered("Why did we leave Redis?", exclude_session="now") == ["e:1"]


async def test_it_gives_the_sentence_and_not_the_turn(api):
    filler = " ".join(f"Step {n} of the review is fine." for n in range(12))
    cause = "The walrus export hung because its cursor was never closed."
    await api.ingest(turn(1, "It is stuck", f"{filler} {cause} {filler}"))
    await api.drain()
    reply = await api.post("/api/recall/prompt", prompt="Why did the walrus export hang?")
    assert reply["context"].endswith(f"- e:1 (2026-03-02) Agent: {cause}")
    assert reply["results"][0]["text"] == cause


async def test_a_long_answer_needs_an_opening_question_or_a_call_on_memory(api):
    causes = (f"We dropped the walrus export on cursor {n}, which never closed." for n in range(60))
    await api.ingest(turn(1, "It is stuck", " ".join(causes)))
    await api.ingest(turn(2, "Rename the button", "It now says Pay."), session_id="now")
    await api.drain()

    async def answer(prompt, session):
        reply = await api.post("/api/recall/prompt", prompt=prompt, exclude_session=session)
        return reply["context"]

    question = "why did we drop the walrus export?"
    opening = await answer(question, "new")
    assert 0 < tokens(await answer(question, "now")) <= 200 < tokens(opening) <= 530
    for appeal in ("Remind me, ", "Do you remember ", "In the last session, "):
        assert await answer(appeal + question, "now") == opening
    assert await answer("Do you remember?", "now") == ""


async def test_it_gives_nothing_that_was_reversed_and_as_of_sees_only_the_past(api):
    await say(api, 1, "Have the vans send their positions over MQTT.", "They publish now.")
    await say(api, 9, "Give up on MQTT. Post batches over HTTPS.", "Done.")

    async def context(**fields):
        asked = "How do the vans send their positions?"
        return (await api.post("/api/recall/prompt", prompt=asked, **fields))["context"]

    assert "positions over MQTT" not in await context()
    assert "positions over MQTT" in await context(as_of=day(5))
    assert await context(as_of=day(0)) == ""


async def test_a_rule_comes_when_it_bears_on_the_work_and_is_news(api):
    rule = "Every pull request needs a changeset with a patch bump, generated before it is opened."
    said = await say(api, 1, "a pull request needs a changeset, why didnt you?")
    [stored] = (await distil(api, item("rule", rule, (said, "needs a changeset"))))["results"]
    await api.drain()

    async def offered(prompt, **fields):
        return ids(await api.post("/api/recall/prompt", prompt=prompt, **fields))

    assert await offered("Open a pull request") == [stored["id"]]
    assert await offered("Open a pull request", exclude_ids=[stored["id"]]) == []
    assert await offered("Open a pull request", exclude_session="s1") == []
    assert await offered("Generate a patch bump changeset, and open a pull request") == []
    assert await offered("Make the request handler async") == []
    await api.ingest(turn(8, "Go on", "Done."), session_id="quiet")
    await api.ingest(
        turn(9, "Go on", "I generated a changeset with a patch bump."), session_id="s2"
    )
    assert await offered("Open a pull request", exclude_session="quiet") == [stored["id"]]
    assert await offered("Open a pull request", exclude_session="s2") == []


@pytest.mark.parametrize(
    ("question", "likelihood", "best", "sessions", "is_sure"),
    [
        ("Which port does the walrus proxy use?", 0.9, 6.5, 1, True),
        ("Which port does the walrus proxy use?", 0.9, 5.5, 1, False),
        ("Which port does the walrus proxy use?", 0.9, 5.5, 0, True),
        ("Which port does the walrus proxy use?", 0.4, 6.5, 1, False),
        ("Which port does the walrus proxy use?", 0.4, 8, 1, True),
        ("Which port?", 0.9, 6.5, 1, False),
        ("E_QUOTA_77", 1, 5, 1, True),
    ],
)
def test_among_sessions_an_answer_must_stand_out(question, likelihood, best, sessions, is_sure):
    scores = [best, 5, 5, 5, 5]
    assert is_sure_enough(question, likelihood, scores, sessions=sessions, opens=True) == is_sure
