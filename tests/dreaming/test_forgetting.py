from tests.support.routines import NAME, PROJECT, dreamed, released, session, skills

PATH = f"/api/skills/{NAME}"
OWN = "---\ndescription: Feeds the walrus\n---\nFish.\n"


async def test_a_text_goes_with_a_source_and_is_drafted_again_from_the_rest(api):
    await released(api, (1, 2, 3, 4))
    [text] = await dreamed(api)
    await api.request("PUT", PATH, text=f"{text}Edited.")
    await api.post(f"{PATH}/accept")
    preview = await api.post("/forget/session", session_id="session-2", dry_run=True)
    assert (preview["derived_skills"], len(await skills(api))) == ([NAME], 1)
    await api.post("/forget/session", session_id="session-2")
    assert await skills(api) == []
    assert "session-2" not in await api.dump()
    [text] = await dreamed(api)
    assert "session-4" in text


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
    assert [own["project"] for own in await skills(api)] == [PROJECT, None]
    assert (await api.post("/forget/all", confirm="default", project=PROJECT))["skills"] == ["own"]
    assert (await api.get("/api/projects"))["results"] == []
    assert (await api.post("/forget/all", confirm="default"))["skills"] == ["everywhere"]
