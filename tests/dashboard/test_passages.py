"""A search result opens at its passage, and Back returns to it."""

from playwright.async_api import expect

from tests.support.api import turn

CODE = "```python\nif late:\n    retry()\n```"


async def test_a_result_opens_at_its_marked_passage_and_back_returns_to_the_list(api, visit, page):
    before = " ".join(f"Step {number} 🦭 is fine." for number in range(300))
    answer = "The walrus export hung on an open cursor."
    reply = f"{before}\n\n{CODE}\n\n{answer}"
    await api.ingest(*(turn(number, f"Look at case {number}", reply) for number in range(8)))
    await api.drain()
    passage = (await api.best("walrus export"))["text"]
    main = await visit("search?q=walrus export&kinds=episode")
    link = main.get_by_role("link", name="Open in its session").last
    await link.click()
    marks = main.locator(".step.asked mark")
    await expect(marks.last).to_contain_text(answer)
    await expect(marks.first).to_be_in_viewport()
    assert "".join(await marks.all_text_contents()) == passage
    await expect(main.locator(".step.asked .block")).to_have_css("white-space", "pre")
    await page.go_back()
    await expect(link).to_be_in_viewport()
    assert await page.evaluate("scrollY") > 0
