"""A person finds the sessions of a day, and follows a long one in which subagents did the work."""

import re
from datetime import UTC, datetime

import pytest
from playwright.async_api import expect

from tests.dashboard.waits import settled
from tests.support.api import turn
from tests.support.transcripts import Transcript

REQUEST = "Move the invoice export to the job queue, one phase at a time"
TURNS = 54


def lines(words, count):
    return "\n".join(f"{words}, point {number}." for number in range(count))


def orchestrated():
    """Returns a session whose first turns, and those around its second page's start, are tall."""
    session = Transcript("long", start=datetime(2026, 2, 19, 9, tzinfo=UTC))
    for phase in range(1, TURNS + 1):
        session.user(REQUEST if phase == 1 else f"Carry out phase {phase} of the export")
        if phase in (1, 2, 3, 50, 51, 52):
            session.assistant("I will have the exporter surveyed first.")
            session.tool("Task", {"prompt": f"Survey {phase}"}, lines(f"Survey {phase}", 60))
            session.tool("ExitPlanMode", {"plan": lines("# Queue plan", 20)}, "Approved.")
            for folder in ("api", "jobs", "mail", "web"):
                session.tool("Bash", {"command": f"ls {folder}"}, "")
            session.assistant("Now the tests.")
            failure = f"Exit code 1\nQueueFull: no free slot\n{lines('Frame', 30)}"
            session.tool("Bash", {"command": "make test"}, failure, is_error=True)
            session.queued("Leave the mailer alone")
            session.tool("Edit", {"file_path": "/home/dev/shop/jobs/slots.py"}, "Done.")
            session.tool("Bash", {"command": "make test-jobs"}, "")
            session.assistant(lines(f"Phase {phase} is done", 30))
        else:
            session.assistant(f"Phase {phase} is done.")
    return session.records


@pytest.fixture
async def ids(api):
    """Stores the long session, and returns its turns' ids by their places, from 1."""
    await api.post("/ingest", records=orchestrated())
    replay = await api.get("/api/sessions/replay", session_id="long", limit=TURNS)
    return dict(enumerate((step["turn"]["id"] for step in replay["results"]), 1))


async def at_start_of(page, place, ids):
    """Checks that the link names this turn, and that its start is at the top of the window."""
    await expect(page.locator(".step.asked:focus .place")).to_have_text(f"Turn {place}")
    assert page.url.endswith(f"turn={ids[place].replace(':', '%3A')}")
    box = await page.locator(".step.asked").bounding_box()
    assert 0 <= box["y"] < 20 < page.viewport_size["height"] < box["height"]


async def scroll_by(page, pixels):
    """Scrolls, and returns the position once the page has kept it."""
    await page.evaluate("pixels => scrollBy(0, pixels)", pixels)
    await page.wait_for_function("() => history.state?.top === scrollY")
    return await page.evaluate("scrollY")


async def test_a_days_sessions_are_found_and_each_part_is_shown_as_what_it_is(
    api, ids, visit, page
):
    for day in range(10, 22):
        asked = turn(1, f"Rename the column of day {day}", at=f"2026-02-{day}T06:00:00Z")
        await api.ingest(asked, session_id=f"s{day}")
    await api.ingest(turn(2, "And its index", at="2026-02-20T05:00:00Z"), session_id="s19")
    await page.clock.set_fixed_time(datetime(2026, 2, 22, 23, tzinfo=UTC))
    main = await visit("search")
    dates = await main.locator("time").all_text_contents()
    assert dates[:2] == ["yesterday", "2 days ago"]
    await expect((await visit("search?until=2026-02-10")).locator("time")).to_have_text(
        "Feb 10, 2026"
    )

    await visit("sessions")
    await main.get_by_role("link", name="day 10").click()
    await expect(main.locator(".step")).to_have_count(1)
    await page.go_back()
    await expect(main.get_by_role("link", name="day 10")).to_be_in_viewport()
    for name in ("Since", "Until"):
        await main.get_by_label(name).fill("2026-02-19")
    await page.keyboard.press("Enter")
    await expect(main.locator("h2")).to_have_text(["Thursday, February 19, 2026"])
    await expect(main.locator(".title")).to_contain_text([REQUEST, "column of day 19"])
    await expect(main.get_by_role("status")).to_contain_text("2 sessions")
    await expect(main.locator("time").last).to_have_text(re.compile(r"Feb 19, 2026, 6:00\sAM"))

    await main.get_by_label("Branch").fill("main")
    await page.keyboard.press("Enter")
    await expect(main.locator(".title")).to_have_count(1)
    await main.get_by_role("link", name=REQUEST).click()
    first = main.locator(".step").first
    labels = "You Agent Subagent Plan Ran Agent Ran Error You Ran Agent Files"
    await expect(first.locator(".role")).to_have_text(labels.split())
    await expect(first.locator("summary")).to_contain_text(
        ["Survey 1", "Queue plan", "4 commands: ls api", "QueueFull", "1 file, 1 changed"]
    )
    assert "point 59" not in await first.inner_text()
    await first.locator(".report summary").click()
    await expect(first.get_by_text("Survey 1, point 59")).to_be_visible()

    await visit("search?q=survey 52")
    await expect(main.locator(".result").first.locator(".role")).to_contain_text(["Subagent"])
    await main.get_by_role("link", name="Open in its session").first.click()
    await expect(main.locator(".asked .report mark")).to_be_in_viewport()


async def test_the_link_follows_the_reader_and_the_place_is_kept(api, ids, visit, page):
    main = await visit("sessions?id=long")
    for key, place in (("j", 1), ("j", 2), ("j", 3), ("k", 2)):
        await page.keyboard.press(key)
        await at_start_of(page, place, ids)

    await main.locator(".asked .report summary").click()
    top = await scroll_by(page, 900)
    await page.reload()
    await settled(page)
    assert await page.evaluate("scrollY") == top
    await main.locator(".asked .id").click()
    await expect(main.get_by_label("Turns")).to_contain_text(f"Turn 2 of {TURNS}")
    await page.go_back()
    await expect(main.locator(".asked .report .text")).to_be_visible()
    assert await page.evaluate("scrollY") == top
    await page.keyboard.press("k")
    await page.wait_for_function("top => scrollY < top", arg=top)
    await at_start_of(page, 2, ids)

    await main.get_by_role("link", name="Later turns").click()
    await at_start_of(page, 51, ids)
    for key, place in (("k", 50), ("j", 51)):
        await page.keyboard.press(key)
        await at_start_of(page, place, ids)
    await expect(main.locator("h1")).to_contain_text(REQUEST)
    await main.get_by_role("button", name="Forget…").click()
    await expect(page.get_by_role("dialog").locator("blockquote")).to_contain_text(REQUEST)
    await page.keyboard.press("Escape")

    await visit(f"memory?id={ids[50]}")
    await main.get_by_role("link", name="Next turn").click()
    await expect(main.locator(".said.report")).to_contain_text("Survey 51")
    await page.keyboard.press("j")
    await expect(main.get_by_label("Turns")).to_contain_text("Turn 52 of")
    await main.get_by_role("link", name="Previous turn").click()
    await expect(main.get_by_label("Turns")).to_contain_text("Turn 51 of")
    await main.get_by_role("link", name="Open in its session").click()
    await at_start_of(page, 51, ids)

    await api.post("/forget/ids", ids=[ids[7]])
    await visit(f"sessions?id=long&turn={ids[7]}")
    await expect(main.get_by_role("alert")).to_contain_text(f"{ids[7]} is not in this session")
    await expect(main.get_by_role("alert")).to_be_in_viewport()
