"""A dream drafts skills from the briefing's items."""

from tests.support.briefings import PROJECT, RULE, items
from tests.support.conversations import say
from tests.support.distilling import distil, item
from tests.support.routines import commands_in, dreamed, skills


async def said(api, *texts):
    return [(await say(api, day, text, project=PROJECT), text) for day, text in enumerate(texts)]


async def test_a_rule_from_three_sessions_is_drafted_revised_and_rejected_with_its_item(api):
    quotes = await said(api, *["no, never bump minors in the beta"] * 3, "keep the log short")
    rules = [item("rule", RULE, *quotes[:3]), item("rule", "Keep the log short.", quotes[3])]
    await distil(api, *rules, project=PROJECT)
    [text] = await dreamed(api)
    assert f"\n- {RULE}\n" in text
    [skill] = await skills(api)
    assert [source["id"] for source in skill["draft"]["sources"]] == [q[0] for q in quotes[:3]]
    assert text.count("e:") - text.count("name:") == 3

    rule = (await items(api))[0]["id"]
    await api.request("PUT", f"/api/memory/{rule}", content="Release nothing but fixes.")
    [text] = await dreamed(api)
    assert "\n- Release nothing but fixes.\n" in text
    assert (await api.post("/forget/ids", ids=[rule]))["derived_skills"] == [skill["name"]]
    assert await dreamed(api) == []


async def test_a_rule_that_gives_steps_is_a_procedure(api):
    steps = "To ship a release, run `npm version patch`, then `npm publish`."
    forbidden = "Never run `docker build .`, then `docker push acme/shop`."
    quotes = await said(
        api, "to ship we do a patch version and publish", "no docker pushes by hand"
    )
    rules = [item("rule", steps, quotes[0]), item("rule", forbidden, quotes[1])]
    await distil(api, *rules, project=PROJECT)
    [text] = await dreamed(api)
    assert commands_in(text) == ["npm version patch", "npm publish"]
    assert f"\n{steps}\n" in text
