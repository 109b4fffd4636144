from tests.support.archives import exported, restored
from tests.support.routines import NAME, PROJECT, dreamed, released, session, skills

PATH = f"/api/skills/{NAME}"
OWN = "---\ndescription: Feeds the walrus\n---\nFish.\n"


async def test_a_text_goes_with_a_source_and_is_drafted_again_from_the_rest(api):
    await released(api, (1, 2, 3, 4))
    await dreamed(api)
    await api.post(f"{PATH}/accept")
    preview = await api.post("/forget/session", session_id="session-2", dry_run=True)
    assert (preview["derived_skills"], len(await skills(api))) == ([NAME], 1)
    await api.post("/forget/session", session_id="session-2")
    assert await skills(api) == []
    assert "session-2" not in await api.dump()
    [text] = await dreamed(api)
    assert "session-4" in text


async def test_a_text_that_the_user_rewrote_outlives_its_sources(api):
    await released(api)
    [text] = await dreamed(api)
    await api.post(f"{PATH}/accept")
    await api.request("PUT", PATH, text=text.replace("## Sources", "Ask the walrus.\n\n## Sources"))
    file = await exported(api)
    assert "derived_skills" not in await api.post("/forget/session", session_id="session-2")
    [skill] = await skills(api)
    kept = skill["accepted"]
    assert ("Ask the walrus." in kept["text"], len(kept["sources"])) == (True, 2)
    await restored(api, file)
    assert "session-2" not in await api.dump()
    await api.post("/forget/age", days=0)
    await restored(api, await exported(api), user_id="heir")
    assert "Ask the walrus." in (await skills(api, user_id="heir"))[0]["accepted"]["text"]
    assert (await api.post("/forget/ids", skills=[NAME]))["skills"] == [NAME]
    assert await skills(api) == []


async def test_a_forget_by_age_spares_what_an_accepted_skill_comes_from(api):
    await released(api)
    await dreamed(api)
    await api.post(f"{PATH}/accept")
    await session(api, 9, "Something else")
    assert (await api.post("/forget/age", days=0))["forgotten"] == 1
    assert len(await skills(api)) == 1


async def test_a_revision_goes_alone_if_only_it_loses_a_source(api):
    await released(api)
    await api.post("/api/dream")
    accepted = await api.post(f"{PATH}/accept")
    await released(api, (4, 5, 6), ["make walrus"])
    assert "walrus" in (await dreamed(api))[0]
    await api.post("/forget/pattern", pattern="walrus")
    assert await skills(api) == [accepted]
    assert "walrus" not in await api.dump()


async def test_a_rejected_skill_leaves_no_word_behind(api):
    for number in range(3):
        await session(api, number, "No, use walrus", project="zoo")
    await api.post("/api/dream")
    await api.post("/api/skills/zoo-use-walrus/reject")
    await api.post("/forget/ids", ids=["e:1", "e:2", "e:3"])
    dump = await api.dump()
    assert ("walrus" in dump, "zoo" in dump) == (False, False)


async def test_a_pattern_reaches_what_only_a_skill_says(api):
    await released(api)
    [text] = await dreamed(api)
    await api.request("PUT", PATH, text=f"{text}Ask the walrus.")
    await api.post("/api/skills", name="own", text=OWN, project="walrus")
    assert "skills" not in await api.post("/forget/pattern", pattern="walrus", kinds=["note"])
    reply = await api.post("/forget/pattern", pattern="walrus")
    assert (reply["skills"], reply["forgotten"]) == ([NAME, "own"], 0)
    assert "walrus" not in await api.dump()
    assert await dreamed(api) == []


async def test_a_project_stays_for_its_skill_and_goes_with_it(api):
    await released(api)
    await api.post("/api/skills", name="own", text=OWN, project=PROJECT)
    await api.post("/api/skills", name="everywhere", text=OWN)
    await api.post("/forget/age", days=0)
    assert [skill["project"] for skill in await skills(api)] == [PROJECT, None]
    assert (await api.post("/forget/all", confirm="default", project=PROJECT))["skills"] == ["own"]
    assert (await api.get("/api/projects"))["results"] == []
    assert (await api.post("/forget/all", confirm="default"))["skills"] == ["everywhere"]
