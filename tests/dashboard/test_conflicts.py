"""In Chromium: what the dashboard does when the server is not as the page shows it."""

from playwright.async_api import expect

from tests.dashboard.waits import rested
from tests.support.routines import released

ADMIN = {"X-API-Key": "root"}


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def sign_in(page):
    await button(page, "Sign in with GitHub").click()
    await button(page, "Continue with GitHub").click()
    await expect(button(page, "Sign out octo-cat")).to_be_visible()


async def test_an_edit_made_elsewhere_is_shown_before_it_is_replaced(api, visit, page):
    note = await api.remember("Port 80")
    path = f"/api/memory/{note}"
    main = await visit(f"memory?id={note}")
    await button(main, "Edit").click()
    await main.locator("textarea").fill("Mine")
    for theirs, verb in (("Port 81", "Save"), ("Port 82", "Replace it with mine")):
        await api.request("PUT", path, content=theirs)
        await button(main, verb).click()
        await expect(main.get_by_role("alert")).to_contain_text(theirs)
        await expect(main.locator("textarea")).to_have_value("Mine")
        assert (await api.get(path))["body"] == theirs
        await rested(page)
    await button(main, "Replace it with mine").click()
    await expect(main.locator("textarea")).to_have_count(0)
    assert (await api.get(path))["body"] == "Mine"

    await button(main, "Edit").click()
    await main.locator("textarea").fill("Mine again")
    await api.remember("Port 90", supersedes=note)
    await button(main, "Save").click()
    await expect(page.locator(".toast.bad")).to_contain_text("was superseded")
    await expect(main.locator("textarea")).to_have_value("Mine again")


async def test_a_decision_on_a_text_that_has_changed_is_refused(api, visit, page):
    kept = await api.remember("Staging is reset every Monday at 06:00.")
    other = await api.remember("Staging is reset every Monday at 07:00.")
    main, dialog = await visit("merge"), page.get_by_role("dialog")
    await api.request("PUT", f"/api/memory/{other}", content="Never deploy on Fridays.")
    await main.get_by_label(f"Keep {kept}").click()
    await expect(page.locator(".toast.bad")).to_contain_text(f"{other} was changed elsewhere")
    assert "merged_into" not in await api.get(f"/api/memory/{other}")

    await released(api)
    await api.post("/api/dream")
    script = await api.post("/api/intentions", name="ship", steps=["Build"])
    await visit("loops")
    await button(main, "Delete…").click()
    await api.post("/api/intentions", name="ship", steps=["Build", "Sign"])
    await button(dialog, "Delete for good").click()
    await expect(page.locator(".toast.bad")).to_contain_text(f"{script['id']} was changed")
    await expect(main.locator(".steps")).to_contain_text("Sign")

    [skill] = (await api.get("/api/skills"))["results"]
    await button(main, "Reject…").click()
    await api.post(f"/api/skills/{skill['name']}/accept")
    await button(dialog, "Reject it").click()
    await expect(main).to_contain_text("No drafts wait.")
    assert (await api.get(f"/api/skills/{skill['name']}"))["status"] == "accepted"


async def test_a_link_to_another_user_leads_a_token_to_its_own(hub, page):
    await hub.post("/api/remember", content="A note of first.", user_id="first", headers=ADMIN)
    await page.goto(f"{hub.url}/#/memory?id=n:9&user=second")
    await sign_in(page)
    for user in ("second", "third"):
        await expect(page.locator(".toast")).to_contain_text(f"the memory of {user}")
        await expect(page.get_by_text("A note of first.")).to_be_visible()
        assert page.url == f"{hub.url}/#/search"
        await page.evaluate("location.hash = '#/search?user=third'")


async def test_a_sign_out_that_revokes_nothing_says_so_and_keeps_the_token(hub, page):
    await page.goto(hub.url)
    await sign_in(page)
    for status, cause in ((404, "said 404"), (200, "is not afterword")):
        await page.route("**/api/tokens/*", lambda sent, _, s=status: sent.fulfill(status=s))
        await button(page, "Sign out octo-cat").click()
        await expect(page.locator(".toast.bad")).to_contain_text(cause)
        await rested(page)
    await page.unroute("**/api/tokens/*")
    await hub.sql("UPDATE tokens SET revoked_at = now()")
    await button(page, "Sign out octo-cat").click()
    await expect(page.get_by_label("Key or token")).to_be_visible()


async def test_an_edit_outlasts_a_sign_in_that_has_expired(hub, page, clock):
    await hub.post("/api/remember", content="Port 80", user_id="first", headers=ADMIN)
    await page.goto(f"{hub.url}/#/memory?id=n:1")
    await sign_in(page)
    await button(page, "Edit").click()
    await page.locator("textarea").fill("Port 81")
    await page.get_by_label("Tags").fill("net")
    clock.advance(1)
    await button(page, "Save").click()
    await sign_in(page)
    await button(page, "Save").click()
    await expect(page.locator("textarea")).to_have_count(0)
    note = await hub.request("GET", "/api/memory/n:1?user_id=first", headers=ADMIN)
    assert (note["body"], note["tags"]) == ("Port 81", ["net"])
    assert await page.evaluate("Object.keys(sessionStorage)") == ["afterword.key"]
