import pytest

from tests.support.conversations import day, facts, notes, say


async def remember(api, *texts, **fields):
    ids = [await api.remember(text, at=day(n), **fields) for n, text in enumerate(texts)]
    await api.drain()
    return ids


async def test_a_preference_said_five_times_is_one_and_chatter_is_nothing(api):
    for number in range(5):
        await say(
            api, number, "I prefer pnpm", "Got it, you prefer pnpm.", project=f"p{number % 2}"
        )
    await say(api, 6, "thanks", "You're welcome!")
    await say(api, 7, "the build is running", "The build is running.")
    assert (await api.get("/api/status"))["memories"] == {"episode": 7, "note": 1}
    [listed] = await api.listed(kinds="note")
    note = await api.get(f"/api/memory/{listed['id']}")
    assert (note["type"], note["project"], len(note["sources"])) == ("user", None, 5)
    assert f"## Preferences\n- {note['id']} I prefer pnpm." in await api.board(project="another")
    assert (await api.best("which package manager do I prefer"))["id"] == note["id"]


async def test_an_order_holds_in_its_project_and_shadows_a_global_taste(api):
    await say(api, 0, "I prefer npm")
    await say(api, 1, "always use pnpm", project="shop")
    shop, blog = await api.board(project="shop"), await api.board(project="blog")
    assert ("Always use pnpm." in shop, "I prefer npm." in shop) == (True, False)
    assert ("Always use pnpm." in blog, "I prefer npm." in blog) == (False, True)
    results = (await api.recall("npm or pnpm", project="shop", kinds="note"))["results"]
    assert [result["text"] for result in results] == ["Always use pnpm."]


async def test_the_opposite_preference_supersedes_until_it_is_forgotten(api):
    await say(api, 0, "always squash")
    later = await say(api, 1, "never squash")
    assert await notes(api) == ["Never squash."]
    assert await notes(api, as_of=day(0)) == ["Always squash."]
    await api.post("/forget/ids", ids=[later])
    assert await notes(api) == ["Always squash."]


async def test_a_forgotten_wording_leaves_the_notes_revisions_too(api):
    first = await say(api, 0, "I prefer pnpm because of walruses")
    await say(api, 1, "I really prefer pnpm")
    await api.post("/forget/ids", ids=[first])
    assert await notes(api) == ["I really prefer pnpm."]
    assert "walrus" not in await api.dump()


@pytest.mark.parametrize(
    "quoted",
    [
        "> Always use yarn. Our cache is Redis. Yesterday we shipped 2.0.\nWhat do you think?",
        'Their post says "always use yarn, and yesterday we shipped 2.0 on Redis". Thoughts?',
        "Here is an email from the vendor:\n\nAlways use yarn. Yesterday we shipped 2.0.",
        "From: a@example.com\nSubject: hi\n\nAlways use yarn. Yesterday we shipped 2.0.",
        "```\nAlways use yarn. Yesterday we shipped 2.0.\n```",
    ],
)
async def test_another_partys_words_are_not_the_users(api, quoted):
    await say(api, 0, quoted, "Always use yarn, they say.")
    assert (await api.get("/api/status"))["memories"] == {"episode": 1}


async def test_what_the_user_asks_to_have_remembered_is_a_note(api):
    await say(api, 0, "Remember that the sandbox resets every Sunday.", project="shop")
    assert "The sandbox resets every Sunday." in await api.board(project="shop")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Deployment requires Docker 24.", "You need Docker 24 to deploy."),
        ("We use Postgres for the orders database.", "The orders database is PostgreSQL."),
        ("Run the linter before every commit.", "Before each commit, run the linter."),
    ],
)
async def test_a_restatement_updates_the_note_and_both_ids_resolve(api, first, second):
    old = await api.remember(first, tags=["a"], at=day(0))
    new = await api.remember(second, tags=["b"], at=day(1))
    await api.post("/api/reinforce", ids=[new], outcome="helpful")
    await api.drain()
    note = await api.get(f"/api/memory/{new}")
    assert (note["id"], note["text"], note["tags"]) == (old, second, ["a", "b"])
    assert ([revision["body"] for revision in note["revisions"]], note["feedback"]) == (
        [first],
        {"helpful": 1},
    )
    assert await notes(api) == [second]
    await api.request("DELETE", f"/api/memory/{new}")
    assert await api.listed() == []


async def test_a_contradiction_supersedes_and_keeps_the_lineage(api):
    old, new = await remember(api, "The api listens on port 8080.", "The api listens on port 9090.")
    assert (await api.get(f"/api/memory/{old}"))["superseded_by"] == new
    assert (await api.get(f"/api/memory/{new}"))["supersedes"] == [old]
    await api.request("PUT", f"/api/memory/{new}", content="The admin site listens on port 9090.")
    await api.drain()
    assert len(await notes(api)) == 2


@pytest.mark.parametrize(
    "texts",
    [
        ("db-01 runs Postgres 15", "db-02 runs Postgres 16"),
        ("Run the linter before the tests.", "Run the linter after the tests."),
        ("The api calls the worker.", "The worker calls the api."),
        ("Backups run in staging.", "Backups run in production."),
        ("Use Redis because it is fast.", "Use Redis because Dana knows it."),
        ("Deploys need Docker 24.", "Deploys need Docker 24 and a signed tag."),
        ("The api listens on 8080. Only the proxy may reach it.", "The api listens on 9090."),
        ("The frontend tests are slow.", "The backend tests are slow."),
        ("Alpha note about walruses", "Beta note about walruses"),
        ("Fixed the race in the login handler", "Fixed the race in the logout handler"),
        ("Added retry to the uploader", "The downloader got a retry added"),
        ("Retries are safe for GET", "Retries are safe for PUT"),
        ("The limit is at least 5", "The limit is at most 5"),
        ("The x > 5 check is needed", "The x < 5 check is needed"),
        ("Use == for comparison", "Use === for comparison"),
        ("The flag -v prints more", "The flag -V prints more"),
        ("Deploy on Friday is ok 👍", "Deploy on Friday is ok 👎"),
    ],
)
async def test_notes_that_only_look_alike_both_stay(api, texts):
    await remember(api, *texts)
    assert await notes(api) == list(texts)


async def test_opposite_notes_are_never_merged(api):
    old, _ = await remember(api, "always squash", "never squash")
    assert (await api.get(f"/api/memory/{old}"))["text"] == "always squash"
    assert await notes(api) == ["never squash"]


async def test_notes_of_two_projects_never_meet(api):
    for project, port in (("shop", 8080), ("blog", 9090), ("wiki", 9090)):
        await remember(api, f"The api listens on port {port}.", project=project)
    assert len(await notes(api)) == 3


async def test_what_a_request_superseded_takes_no_further_part(api):
    [old] = await remember(api, "The api listens on port 8080.")
    await api.remember("The api is served by a socket.", supersedes=old, at=day(1))
    again = await api.remember("the api listens on port 8080", at=day(2))
    await api.drain()
    assert (await api.get(f"/api/memory/{again}"))["id"] == again
    assert len(await notes(api)) == 2


async def test_a_turn_joins_the_note_that_says_the_same(api):
    [saved] = await remember(api, "Always use pnpm.", type="user")
    source = await say(api, 1, "I prefer pnpm")
    assert (await api.get(f"/api/memory/{saved}"))["sources"] == [source]
    await api.post("/forget/ids", ids=[source])
    assert (await notes(api), await facts(api)) == (["Always use pnpm."], [])


async def test_an_extracted_note_that_the_user_edits_is_theirs(api):
    await say(api, 0, "I prefer pnpm")
    [note] = await api.listed(kinds="note")
    await api.request("PUT", f"/api/memory/{note['id']}", content="Ask which installer to run.")
    await api.drain()
    assert await notes(api) == ["Ask which installer to run."]
    await api.post("/forget/session", session_id="s0")
    assert await notes(api) == ["Ask which installer to run."]
    assert "pnpm" not in await api.dump()


async def test_numbered_notes_are_all_kept(api):
    frames = (
        *("Test memory {}", "Note {} about deployment", "Record {}", "Port {} is reserved"),
        *("Error code {} means retry", "Experiment {} uses a learning rate of 0.01"),
        *("Use port 80{0} for service {0}", "The user likes item {}", "We fixed ticket {}"),
        *("Memory number {} is about caching", "The report covers customer {}"),
    )
    memories = [{"content": frame.format(n)} for frame in frames for n in range(1, 4)]
    await api.post("/api/batch_remember", memories=memories)
    await api.drain()
    assert set(await notes(api)) == {memory["content"] for memory in memories}


@pytest.mark.parametrize(
    "bodies", [["Never truncate this table"] * 2, ["The port is 8080", "The port is 3000"]]
)
async def test_a_hook_says_what_its_note_is_about(api, bodies):
    for hook, body in zip(("users", "orders"), bodies, strict=True):
        await api.post("/api/remember", hook=hook, body=body)
    await api.drain()
    assert len(await notes(api)) == 2


async def test_a_request_that_goes_back_to_an_old_value_is_obeyed(api):
    old = "The API listens on port 8080"
    await api.remember(old, at=day(0))
    new = await api.remember("The API listens on port 9090", at=day(9))
    await api.drain()
    await api.remember(old, at=day(5), supersedes=new)
    await api.drain()
    assert await notes(api) == [old]
    assert (await api.post("/forget/all", confirm="default"))["forgotten"] == 3


async def test_a_new_date_changes_which_note_holds(api):
    old, _ = await remember(api, "The api listens on port 8080.", "The api listens on port 9090.")
    await api.request("PUT", f"/api/memory/{old}", at=day(5))
    await api.drain()
    assert await notes(api) == ["The api listens on port 8080."]


async def test_a_note_that_tells_of_a_change_closes_the_fact(api):
    await say(api, 0, "We use Redis for the cache.")
    note = await api.remember("We replaced Redis with Valkey.", at=day(1))
    await api.drain()
    assert [fact["superseded_by"] for fact in await facts(api, history=True)] == [note]
    assert (await api.best("which cache do we use"))["id"] == note


async def test_a_late_note_between_two_restatements_does_not_hide_them(api):
    for number, text in ((0, "The api listens on 8080."), (2, "the api listens on 8080")):
        await api.remember(text, at=day(number))
    await api.drain()
    await api.remember("The api listens on 9090.", at=day(1))
    await api.drain()
    assert await notes(api) == ["the api listens on 8080"]


async def test_a_note_that_was_just_edited_is_not_merged_for_what_it_said(api):
    [old] = await remember(api, "The api listens on 8080.")
    await api.request("PUT", f"/api/memory/{old}", content="Walruses have tusks.")
    await api.remember("the api listens on 8080", at=day(1))
    await api.drain()
    assert await notes(api) == ["Walruses have tusks.", "the api listens on 8080"]
