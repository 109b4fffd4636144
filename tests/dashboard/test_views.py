"""Drives each view of the dashboard in Chromium, against a real server."""

import re

import pytest
from playwright.async_api import expect

from afterword.client.connect import connect
from afterword.service.demo import PROJECT, STORY, load_story
from tests.dashboard.waits import rested, settled
from tests.support.api import turn
from tests.support.routines import released

VIEWS = ("search", "briefing", "sessions", "map", "facts", "timeline", "loops", "merge", "health")
MARKUP = (
    "<img src=x onerror=alert(1)><script>alert(2)</script>\"'><svg/onload=alert(3)>"
    "[a](javascript:alert(4))${alert(5)}"
)


@pytest.fixture
async def story(api, served):
    await load_story(
        connect(api.resources.settings.model_copy(update={"url": served.url})), STORY, PROJECT
    )
    await api.drain()


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def test_from_a_search_to_its_source_and_through_time(api, story, visit, page):
    loaded = []
    page.on("request", lambda sent: loaded.append(sent.url))
    main = await visit("search")
    await expect(main.locator(".said.user").first).to_contain_text("Good. The API now runs")
    await page.keyboard.type("which port does the API run on")
    await page.keyboard.press("Enter")
    await expect(main.get_by_role("status")).to_contain_text("The best")
    await main.get_by_text("Filters").click()
    await main.get_by_label("Effort").select_option("deep")
    best = main.locator(".result").first
    await expect(best).to_contain_text("9090")
    await expect(best.get_by_label("Why it ranked")).to_contain_text(
        re.compile(r"words \+.*meaning \+.*context.*graph.*rerank \+")
    )
    assert not [url for url in loaded if re.search("cytoscape|uplot|which", url, re.IGNORECASE)]
    await page.reload()
    await expect(main.get_by_label("Effort")).to_have_value("deep")
    await button(best, "Helpful").click()
    await api.until("SELECT FROM feedback WHERE terms <> '{}'")

    await expect(main.get_by_role("link", name="Source turn").first).to_be_visible()
    await best.locator(".foot a").click()
    await expect(page.locator(".step:focus")).to_contain_text("Turn 2")
    await expect(page.locator(".step:focus .came")).to_contain_text("The API now runs on port 9090")
    await page.keyboard.press("k")
    await expect(page.locator(".step:focus")).to_contain_text("Checkout times out")

    await visit("facts")
    facts = main.locator(".facts")
    await expect(facts).to_contain_text("Valkey")
    await expect(facts).not_to_contain_text("Our cache is Redis")
    await expect(main.locator(".canvas")).to_have_attribute(
        "data-nodes", re.compile(r"^[5-9]|\d\d")
    )
    await main.get_by_label("Time").press("Home")
    await expect(facts).to_contain_text(
        re.compile(r"Our cache is Redis.*Replaced on .* by .*Valkey")
    )
    await expect(facts).not_to_contain_text("Terraform")
    assert "at=" in page.url
    first = (await api.get("/api/facts/span"))["since"][:10]
    await expect(main.get_by_label("Day")).to_have_value(first)
    await main.get_by_label("Day").fill("2001-02-03")
    await expect(main).to_contain_text("Nothing was known of that.")
    await expect(main.get_by_label("Time")).to_have_value("0")
    assert page.url.endswith("at=2001-02-03")
    await main.get_by_label("Day").fill("")
    await expect(facts).to_contain_text("Terraform")

    await visit("timeline?q=released")
    await expect(main.locator(".events")).to_contain_text("We released version 2.15.0")
    picker = page.get_by_role("combobox", name="Project")
    await visit("map?tier=long_term&project=Shop")
    await expect(main.get_by_role("heading", level=2)).to_have_text(["Long-term"])
    await expect(picker).to_have_value(PROJECT)
    await expect(picker.locator("option")).to_have_count(3)
    await expect(await visit(f"sessions?project=https://{PROJECT}.git")).to_contain_text("Checkout")
    await expect(await visit("sessions?project=shap")).to_contain_text(
        re.compile(f"There is no such project.*Did you mean {PROJECT}")
    )
    await visit("health")
    await expect(main.get_by_role("row", name="codex")).to_contain_text("just now")
    board = await api.board(project=PROJECT, branch="fix/checkout-timeout")
    assert await main.locator(".board").text_content() == board
    branch = main.get_by_label("On the branch")
    await branch.fill("ma")
    await page.keyboard.press("Enter")
    await page.keyboard.type("i")
    await settled(page)
    await page.keyboard.type("n")
    await expect(branch).to_have_value("main")
    await page.go_back()
    await expect(branch).to_have_value("")
    await expect(branch).to_have_attribute("placeholder", "fix/checkout-timeout")
    assert not await api.sql("SELECT FROM memories WHERE uses > 0 AND kind = 'episode' OFFSET 1")

    await page.set_viewport_size({"width": 360, "height": 740})
    for link in (*VIEWS, "search?q=cache", "sessions?id=story-2", "memory?id=e:1"):
        await visit(link)
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, link


async def test_a_memory_is_pinned_edited_reinforced_and_forgotten(api, visit, page):
    note = await api.remember("Use tabs.", at="2020-01-01")
    await api.ingest(turn(1, "Our cache is Redis."), turn(2, "And so on."))
    await api.drain()
    main = await visit(f"memory?id={note}")
    await expect(main.locator(".curve canvas")).to_be_visible()
    await expect(main.locator(".figures")).to_contain_text("Long-term")
    await button(main, "Reinforce").dblclick(delay=30)
    await expect(main.locator(".figures")).to_contain_text("Working")
    await button(main, "Pin").click()
    await expect(main).to_contain_text("It fades no further.")
    await button(main, "Edit").click()
    await main.get_by_role("textbox", name="Text").fill("Use spaces.")
    await button(main, "Save").click()
    await expect(main).to_contain_text("1 earlier revision")
    stored = await api.get(f"/api/memory/{note}")
    assert (stored["hook"], stored["pinned"], stored["uses"]) == ("Use spaces.", True, 1)

    await visit("memory?id=e:2")
    dialog = page.get_by_role("dialog")
    for key in ("Escape", "Enter"):
        await button(main, "Forget…").press("Enter")
        await expect(dialog).to_contain_text(re.compile("1 memory that came of it.*f:4 Our cache"))
        await page.keyboard.press(key)
        await expect(dialog).to_have_count(0)
        await rested(page)
    assert len(await api.listed()) == 3, "Enter is Cancel"
    await button(main, "Forget…").click()
    await button(dialog, "Forget for good").click()
    await expect(page.get_by_text("e:2 is forgotten")).to_be_visible()
    await expect(await visit("memory?id=e:2")).to_contain_text("It is not here.")
    await visit("sessions?id=s1")
    await button(main, "Forget…").click()
    await button(dialog, "Forget for good").click()
    await expect(main).to_contain_text("No sessions yet.")
    assert await api.texts() == {"Use spaces."}


async def test_loops_skills_merges_and_failed_jobs(api, visit, page):
    await released(api)
    await released(api, (4, 5, 6), project="other")
    await api.post("/api/dream")
    main = await visit("loops")
    form, dialog = main.get_by_label("A new loop"), page.get_by_role("dialog")
    await form.get_by_label("What is left to do").fill("Split auth")
    await form.get_by_label("Bring it up when").select_option("cron")
    await form.get_by_label("Cron schedule").fill("99 * * * *")
    await button(form, "Add the loop").click()
    await expect(page.locator(".toast.bad")).to_contain_text("minute")
    await form.get_by_label("Cron schedule").fill("0 9 * * 1")
    await rested(page)
    sent = []
    page.on("request", lambda request: request.method == "POST" and sent.append(request))
    await form.evaluate("async form => { form.requestSubmit(); await null; form.requestSubmit() }")
    await expect(main.get_by_label("Cues")).to_contain_text("cron:0 9 * * 1")
    assert len(sent) == 1
    await button(main, "Close…").click()
    await button(dialog, "Close it").click()
    await expect(main).to_contain_text("No open loops.")
    await button(main, "Accept").first.dblclick(delay=100)
    await expect(button(main, "Accept")).to_have_count(1)
    await button(main, "Reject…").click()
    await button(dialog, "Reject it").click()
    await expect(main).to_contain_text("No drafts wait.")
    skills = (await api.get("/api/skills"))["results"]
    assert sorted(skill["status"] for skill in skills) == ["accepted", "rejected"]

    kept = await api.remember("Staging is reset every Monday at 06:00.")
    other = await api.remember("Staging is reset every Monday at 07:00.")
    await visit("merge")
    await expect(main.locator("mark")).to_have_text(["07", "06"])
    await expect(main).to_contain_text("may differ")
    await main.get_by_label(f"Keep {kept}").click()
    await expect(main).to_contain_text("No two notes are that alike.")
    assert (await api.get(f"/api/memory/{other}"))["merged_into"] == kept
    await main.get_by_role("link", name="Merged").click()
    await button(main, "Undo the merge").click()
    await expect(main).to_contain_text("Nothing has been merged.")

    await api.sql("UPDATE jobs SET failed = true, error = 'It broke.'")
    for number in (50, 51):
        failure = turn(number, "Deploy", errors=["fatal: <b>quota</b> is exceeded"])
        await api.ingest(failure, session_id=f"deploy-{number}")
    await expect(await visit("health")).to_contain_text("It broke.")
    await expect(main.get_by_role("row", name="<b>quota</b> is exceeded 2")).to_be_visible()
    await button(main, "Retry now").click()
    await api.until("SELECT FROM jobs WHERE NOT failed")


async def test_a_memory_full_of_markup_is_only_ever_text(api, visit, page):
    for view in VIEWS:
        await expect((await visit(view)).locator(".empty").first).to_be_visible()
    mine = {"project": f"/{MARKUP}"}
    marked_up = turn(1, f"Our cache is Redis. {MARKUP}", MARKUP, branch=MARKUP)
    marked_up |= dict.fromkeys(("files", "commands", "errors"), (MARKUP,))
    marked_up["pages"] = [{"url": f"https://example.com/{MARKUP}", "title": MARKUP, "text": MARKUP}]
    await api.ingest(marked_up, session_id=MARKUP, source=MARKUP, **mine)
    for number in (1, 2):
        await api.remember(
            f"{MARKUP} {number}", hook=f"{number} {MARKUP}", tags=[MARKUP, "rule"], **mine
        )
    await api.post("/api/timeline", text=MARKUP, author=MARKUP, commit="abcdef1", **mine)
    await api.post("/api/intentions", text=MARKUP, cues=["event:error_pattern:<img src=x>"], **mine)
    await released(api, more=[f"make '{MARKUP}'"])
    await api.post("/api/dream")
    await api.drain()
    await api.sql("UPDATE facts SET text = $1", MARKUP)
    await api.sql("UPDATE mentions SET name = $1", MARKUP)

    await page.reload()
    for link in (*VIEWS, "search?q=alert", "memory?id=e:1", "memory?id=w:2", "memory?id=n:3"):
        await expect(main := await visit(link)).to_contain_text("<img src=x onerror")
        assert not await main.locator("img, script, svg, [href^=javascript]").count(), link
    await (await visit("sessions")).get_by_role("link", name="Our cache").click()
    await expect(page.locator(".said.assistant .text")).to_have_text(MARKUP)
    await expect(await visit("memory?id=../../forget/all")).to_contain_text("no id")
    await expect(await visit("constructor")).to_contain_text("no such page")

    policy = (await api.http.get("/")).headers["content-security-policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


async def test_a_link_that_cannot_be_read_says_why_and_leads_on(api, visit, page):
    await api.ingest(turn(1, "Our cache is Redis."), turn(2, "And so on."))
    await api.drain()
    for link, name in (
        ("search?q=cache&kinds=zz", "kinds"),
        ("sessions?id=s1&turn=zz", "turn"),
        ("timeline?group=zz", "group"),
        ("loops?cursor=zz", "cursor"),
        ("map?user=" + "x" * 300, "user"),
        ("facts?entity=Redis&at=zz", "at"),
    ):
        main = await visit(link)
        await expect(main.get_by_role("alert")).to_contain_text(f"“{name}” cannot be used")
    await expect(main.locator(".slider")).to_have_text("As of zz")
    await main.get_by_role("link", name="Leave it out").click()
    assert page.url.endswith("#/facts?entity=Redis")

    await expect((await visit("facts?at=today")).locator(".slider")).to_have_text("As of today")
    await expect((await visit("search?until=today")).get_by_label("Until")).to_have_value("today")
    await expect(await visit("map?tier=zz&level=zz&user=+")).to_contain_text("2 memories.")
    cursor = (await api.get("/api/sessions/replay", session_id="s1", limit=1))["cursor"]
    await expect(await visit(f"sessions?cursor={cursor}")).to_contain_text("ends before this page")


async def test_the_theme_follows_the_system_until_it_is_chosen(visit, page):
    body = page.locator("body")
    await visit("search")
    light = await body.evaluate("body => getComputedStyle(body).backgroundColor")
    await page.emulate_media(color_scheme="dark")
    await expect(body).not_to_have_css("background-color", light)
    await button(page, "Light theme").click()
    await page.reload()
    await expect(button(page, "Dark theme")).to_be_visible()
    await expect(body).to_have_css("background-color", light)


async def test_signing_in_with_a_key_and_with_github_keeps_the_link(hub, page):
    for user in ("first", "default"):
        note = {"content": f"A note of {user}.", "user_id": user}
        await hub.post("/api/remember", **note, headers={"X-API-Key": "root"})
    await page.goto(f"{hub.url}/#/search?q=note")
    for key, shown in (("wrong", "not one of this server's"), ("root", "A note of default.")):
        await rested(page)
        await expect(page.get_by_label("Key or token")).to_be_focused()
        await page.keyboard.type(key)
        await page.keyboard.press("Enter")
        await expect(page.get_by_text(shown)).to_be_visible()
    await button(page, "Sign out").click()

    await button(page, "Sign in with GitHub").click()
    await button(page, "Continue with GitHub").click()
    await expect(page.get_by_text("A note of first.")).to_be_visible()
    assert page.url == f"{hub.url}/#/search?q=note"
    await expect(page.get_by_label("User")).to_have_count(0)
    await button(page, "Sign out octo-cat").click()
    await expect(page.get_by_label("Key or token")).to_be_focused()
    assert [row[0] for row in await hub.sql("SELECT revoked_at IS NOT NULL FROM tokens")] == [True]


async def test_a_forget_ends_when_its_page_is_left(api, visit, page):
    for user in ("alice", "bob"):
        await api.ingest(turn(1, f"Said by {user}."), session_id="s1", user_id=user)
    await visit("sessions?user=bob&id=s1")
    main = await visit("sessions?user=alice&id=s1")
    await button(main, "Forget…").click()
    await expect(page.get_by_role("dialog")).to_contain_text("Said by alice.")
    await page.go_back()
    await expect(page.get_by_role("dialog")).to_have_count(0)

    await expect(button(main, "Forget…")).to_be_visible()
    await page.route("**/api/sessions/replay?*", lambda _: None)
    await page.evaluate("location.hash = '#/sessions?user=bob&id=slow'")
    await expect(button(main, "Forget…")).to_have_count(0)
    await page.get_by_label("User").fill("alice")
    await page.keyboard.press("Tab")
    await expect(page.get_by_label("User")).to_have_value("bob")
    assert [len(await api.listed(user)) for user in ("alice", "bob")] == [1, 1]


async def test_an_edit_saves_only_what_was_changed(api, visit, page):
    note = await api.remember("Port 80", hook="The port")
    main = await visit(f"memory?id={note}")
    await button(main, "Edit").click()
    await button(main, "Cancel").click()
    await expect(button(main, "Edit")).to_be_focused()
    await page.keyboard.press("Enter")
    await expect(main.locator("textarea")).to_be_focused()
    await api.request("PUT", f"/api/memory/{note}", content="Port 81")
    await main.get_by_label("Tags").fill('["net", "a, b"]')
    await button(main, "Save").click()
    await expect(main.get_by_role("link", name="#net")).to_be_visible()
    assert (await api.get(f"/api/memory/{note}"))["body"] == "Port 81"
    await expect(main).to_be_focused()

    await api.remember("Port 90", tags=["a", "b"])
    await main.get_by_role("link", name="#a, b").click()
    await expect(main.locator(".result .text")).to_contain_text(["Port 81"])
    await visit(f"memory?id={note}")
    await button(main, "Edit").click()
    await expect(main.get_by_label("Tags")).to_have_value('["net","a, b"]')
    await main.get_by_label("Tags").clear()
    await main.get_by_label("One line for the board").clear()
    await button(main, "Save").click()
    await api.until("SELECT FROM memories WHERE tags = '{}'")
    assert (await api.get(f"/api/memory/{note}"))["hook"] == "Port 81"


async def test_a_date_is_the_servers_in_any_browser(api, served, browser):
    await api.post("/api/timeline", text="Shipped", at="2026-03-01")
    async with await browser.new_context(locale="en-US", timezone_id="Pacific/Honolulu") as far:
        page = await far.new_page()
        await page.goto(f"{served.url}/#/timeline")
        await expect(page.locator("main time")).to_have_text("Mar 1, 2026")
        await expect(page.get_by_text("Times are in")).to_be_visible()


async def test_the_api_can_be_tried_at_docs_without_another_host(served, page):
    await page.goto(f"{served.url}/docs")
    await page.locator('[data-path="/health/live"]').click()
    await button(page, "Try it out").click()
    await button(page, "Execute").click()
    await expect(page.locator(".live-responses-table")).to_contain_text('"service": "afterword"')
