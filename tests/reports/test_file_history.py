"""Which sessions changed a file, and why."""

import pytest

from tests.support.api import turn
from tests.support.service import repository

SHOP = "git.example/acme/shop"


async def test_a_file_has_one_history_in_all_clones_and_worktrees(api, run):
    async def change(number, session, folder, path, *texts, **fields):
        edit = turn(number, *texts, directory=folder, changed_files=[f"{folder}/{path}"], **fields)
        await api.ingest(edit, session_id=session, project=SHOP)

    said = "Done. I made `auth.py` refresh a minute early."
    await change(1, "a", "/srv/shop", "src/auth.py", "Tokens expire in long uploads", said)
    await change(2, "a", "/srv/shop", "src/auth.py", "Now mend the typo there")
    await api.ingest(turn(3, "Could we sign the cookies?"), session_id="b", project=SHOP)
    await change(4, "b", "/opt/clone", ".claude/worktrees/x/src/auth.py", "yes", branch="cookies")
    await change(5, "c", "/srv/shop", "admin/src/auth.py", "Give admins a login page")
    await change(6, "d", "/srv/shop", "src/auth.py", "Try another way of it", undone=True)
    trap = await api.remember("auth.py is imported by cron.", tags=["pitfall"], project=SHOP)

    async def history(path, **fields):
        asked = {"path": path, "project": SHOP} | fields
        return await api.request("GET", "/api/files/history", params=asked)

    found = await history("src/auth.py")
    assert [(c["turn_ids"], c["asked"], c["said"]) for c in found["results"]] == [
        (["e:4"], "Could we sign the cookies?", None),
        (["e:1", "e:2"], "Tokens expire in long uploads", said.removeprefix("Done. ")),
    ]
    assert [note["id"] for note in found["notes"]] == [trap]
    assert await history("/opt/clone/src/auth.py") == found
    assert [(await history(path))["total"] for path in ("auth.py", "uth.py")] == [3, 0]
    assert (await history("src/auth.py", as_of=turn(3, "")["at"]))["total"] == 1

    printed = await run("history", "src/auth.py", "--project", SHOP, "--limit", "1")
    assert "e:4  cookies  Could we sign the cookies?\n1 earlier session more" in printed


@pytest.mark.parametrize(
    ("said", "is_about_it"),
    [
        ("I added the export to `index.ts` too.", True),
        ("I added the export to ./pay/src/index.ts too.", True),
        ("I added the export to `/srv/shop/pay/src/index.ts:12` too.", True),
        ("I added the export to `core/src/index.ts` too.", False),
        ("I added the export to `reindex.ts` too.", False),
        ("Checked with `bunx biome check pay/src/index.ts` as well.", False),
    ],
)
async def test_the_agents_word_is_about_this_very_file(api, said, is_about_it):
    edit = {"directory": "/srv/shop", "changed_files": ["/srv/shop/pay/src/index.ts"]}
    await api.ingest(turn(1, "Export the new wrapper", said, **edit), project=SHOP)
    asked = {"path": "pay/src/index.ts", "project": SHOP}
    [change] = (await api.request("GET", "/api/files/history", params=asked))["results"]
    assert change["said"] == (said if is_about_it else None)


async def test_a_deleted_file_is_found_by_its_absolute_path_in_another_clone(api, run, tmp_path):
    edit = {"directory": "/srv/shop", "changed_files": ["/srv/shop/release.sh"]}
    await api.ingest(turn(1, "Script the whole release", **edit), project=SHOP)
    gone = repository(tmp_path / "clone", f"https://{SHOP}") / "release.sh"
    assert "Script the whole release" in await run("history", str(gone), "--project", SHOP)
