import stat

from playwright.async_api import expect

from tests.support.machine import Machine, listening


async def test_the_command_opens_the_dashboard_signed_in_and_shows_no_key(make_api, page, tmp_path):
    async with listening(make_api(api_keys="se&sa'me").resources) as served:
        settings = {"AFTERWORD_URL": served.url, "AFTERWORD_TOKEN": "se&sa'me", "BROWSER": "echo"}
        printed = await Machine(tmp_path, **settings).run("dashboard")
        [written] = tmp_path.rglob("dashboard.html")
        assert printed.split() == ["Opening", written.as_uri(), written.as_uri()]
        assert stat.S_IMODE(written.stat().st_mode) == 0o600
        tab = await page.context.new_page()
        await tab.goto(written.as_uri())
        await expect(tab.get_by_role("button", name="Sign out")).to_be_visible()
        assert tab.url == f"{served.url}/"
        await tab.close()


async def test_an_owner_whom_the_system_knows_is_sent_straight_there(machine, served):
    printed = await machine.run("dashboard", env={"BROWSER": "echo"})
    assert printed.split() == ["Opening", f"{served.url}/", f"{served.url}/"]
