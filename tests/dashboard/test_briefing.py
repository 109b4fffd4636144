"""The Briefing view, in Chromium."""

from playwright.async_api import expect

from tests.dashboard.test_views import button
from tests.support.briefings import DECISION, FACT, PROJECT, RULE, TRAP, briefed, items


async def test_an_item_is_traced_corrected_pinned_and_rejected(api, visit, page):
    await expect(await visit("briefing")).to_contain_text("afterword distil")
    await briefed(api)
    main = await visit(f"briefing?project={PROJECT}")
    cards = main.locator(".brief-item")
    await expect(cards.locator(".title")).to_have_text([RULE, DECISION, TRAP, FACT])
    await expect(cards.first).to_contain_text("Said 2 times")
    await cards.first.get_by_text("When the agent is reminded").click()
    reminded = cards.first.locator(".triggers li")
    await expect(reminded).to_have_text(
        "On an edit with .changeset/ and <minor>, but not with beta"
    )
    await cards.first.locator("blockquote a").last.click()
    await expect(page.locator(".step:focus")).to_contain_text("dont bump minors")
    await page.go_back()

    markup = "Only <img src=x onerror=alert(1)> patches."
    for card, text in ((cards.first, markup), (cards.last, "The staging host is otter.")):
        await button(card, "Correct").click()
        await card.get_by_label("What is right").fill(text)
        await button(card, "Save").click()
        await expect(card.locator(".title")).to_have_text(text)
    await expect(cards.first.locator("blockquote")).to_have_count(2)
    await expect(reminded).to_have_count(1)
    await button(cards.nth(1), "Pin").click()
    await expect(button(cards.nth(1), "Unpin")).to_be_visible()
    await button(cards.nth(2), "Reject").click()
    await expect(cards).to_have_count(3)
    assert [(found["text"], found["pinned"]) for found in await items(api)] == [
        *((markup, False), (DECISION, True), ("The staging host is otter.", False))
    ]

    await api.post("/api/brief/files", paths=["/srv/shop/AGENTS.md"], project=PROJECT)
    await main.get_by_role("link", name="Decisions").click()
    await expect(cards).to_have_count(1)
    await button(cards, "Reject").click()
    await expect(page.get_by_role("dialog")).to_contain_text("/srv/shop/AGENTS.md")
    await button(page, "Forget for good").click()
    await expect(page.locator(".toast")).to_contain_text("still in /srv/shop/AGENTS.md")
