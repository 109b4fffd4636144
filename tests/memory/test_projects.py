import pytest

from afterword.memory.project_names import canonical
from tests.support.api import ids, turn
from tests.support.archives import exported, restored
from tests.support.transcripts import Transcript, three_turns


def seen(first, *others):
    return {"X-Afterword-Project": first, "X-Afterword-Project-Aliases": ",".join(others)}


async def projects(api):
    return {p["name"]: p["memories"] for p in (await api.get("/api/projects"))["results"]}


@pytest.mark.parametrize(
    "remote",
    [
        "github.com/acme/shop",
        "git@github.com:Acme/Shop.git",
        "https://me:secret@GitHub.com/acme/shop/",
        "ssh://git@github.com:22/acme/shop.git",
    ],
)
def test_spellings_of_a_remote(remote):
    assert canonical(remote) == "github.com/acme/shop"


async def test_a_read_sees_its_project_and_the_global_memories(api):
    shop = await api.remember("shop rule", project="git@github.com:acme/shop.git")
    blog = await api.remember("blog rule", headers=seen("github.com/acme/blog"))
    mine = await api.remember("my rule", type="USER", headers=seen("github.com/acme/blog"))
    assert set(ids(await api.recall("rule", project="shop"))) == {shop, mine}
    assert set(ids(await api.recall("rule", headers=seen("acme/blog")))) == {blog, mine}
    assert len(ids(await api.recall("rule", project="*", headers=seen("acme/blog")))) == 3
    assert len(ids(await api.recall("rule"))) == 3


async def test_an_unknown_or_ambiguous_project_is_empty_with_a_hint(api):
    for owner in "ab":
        await api.remember("rule", project=f"github.com/{owner}/shop")
    for name in ("shop", "shpo"):
        reply = await api.recall("rule", project=name)
        assert reply["results"] == []
        assert "github.com/a/shop or github.com/b/shop" in reply["hint"]


async def test_subfolders_clones_and_a_remote_added_later_agree(api):
    await api.remember("1", project="/home/dev/shop")
    await api.remember("2", project="/home/dev/shop/src/")
    await api.remember("3", headers=seen("commit:abc", "/home/dev/shop"))
    await api.remember("4", headers=seen("commit:abc", "/home/dev/clone"))
    await api.remember("5", headers=seen("git@host.example:a/shop", "commit:abc", "/home/dev/shop"))
    assert await projects(api) == {"host.example/a/shop": 5}
    assert len(await api.listed(project="/home/dev/clone/docs")) == 5


async def test_different_remotes_are_different_projects_whatever_else_they_share(api):
    for owner in "ab":
        await api.remember("x", headers=seen(f"host.example/{owner}/app", "commit:abc", "/w/app"))
    assert await projects(api) == {"host.example/a/app": 1, "host.example/b/app": 1}


async def test_a_home_folder_does_not_swallow_the_projects_in_it(api):
    for path in ("/home/dev", "/home/dev/code", "/home/dev/code/a", "/home/dev/code/b"):
        await api.remember("x", project=path)
    assert len(await projects(api)) == 4


async def test_a_transcript_without_a_project_goes_by_its_folder(api):
    await api.ingest(turn(100, "x", directory="/home/dev/shop"), project="github.com/acme/shop")
    await api.post("/ingest", records=three_turns().records)
    assert await projects(api) == {"github.com/acme/shop": 4}


async def test_a_header_carries_any_name(api):
    await api.remember("x", headers=seen("/home/dev/%E5%BA%97"))
    assert await projects(api) == {"/home/dev/店": 1}


async def test_a_subfolder_that_came_first_is_read_and_forgotten_with_its_repository(api):
    await api.remember("early", project="/home/dev/shop/web")
    await api.remember("beside", project="/home/dev/shopping")
    repository = seen("host.example/a/shop", "/home/dev/shop")
    assert ids(await api.recall("early", headers=repository)) == ["n:1"]
    await api.remember("late", headers=repository)
    assert await api.texts(project="shop") == {"early", "late"}
    assert await api.texts(project="/home/dev") == set()
    assert (await api.post("/forget/all", confirm="default", headers=repository))["forgotten"] == 2


async def test_a_short_name_that_hides_a_longer_one_says_so(api):
    for name in ("shop", "github.com/acme/shop"):
        await api.remember(name, project=name)
    reply = await api.recall("shop", project="shop")
    assert (ids(reply), "github.com/acme/shop" in reply["hint"]) == (["n:1"], True)


SKILL = "---\nname: ship\ndescription: Ships it.\n---\nRun make.\n"
WRITES = {
    "/ingest": {"session_id": "s1", "turns": [turn(1, "hello")]},
    "/api/remember": {"content": "A note"},
    "/api/batch_remember": {"memories": [{"content": "One of a batch"}]},
    "/api/timeline": {"text": "Shipped", "at": "2026-03-01"},
    "/api/fragments": {"content": "A fragment", "actor": "user"},
    "/api/intentions": {"text": "A loop"},
    "/api/skills": {"name": "ship", "text": SKILL},
}


@pytest.mark.parametrize("whole", ["github.com/acme/kiosk", "/home/dev/acme/kiosk"])
async def test_the_end_of_a_name_means_that_project_everywhere(api, whole):
    await api.remember("First", project=whole)
    for path, body in WRITES.items():
        await api.post(path, project="Kiosk", **body)
    await api.remember("By the header", headers=seen("acme/kiosk"))
    await api.request("PUT", f"/api/memory/{await api.remember('Moved')}", project="kiosk")
    await api.remember("Global")
    [project] = (await api.get("/api/projects"))["results"]
    assert (project["name"], project["aliases"], project["memories"]) == (whole, [], 8)
    file = await exported(api, project="kiosk")
    assert (b"Moved" in file, b"Global" in file) == (True, False)
    await api.remember("Theirs", project="github.com/them/till", user_id="other")
    await restored(api, file, rename="kiosk=till", user_id="other")
    [project] = (await api.get("/api/projects", user_id="other"))["results"]
    assert (project["name"], project["memories"]) == ("github.com/them/till", 9)
    await api.post("/forget/all", confirm="default", project="kiosk")
    assert await api.texts() == {"Global"}


async def test_the_end_of_two_names_changes_nothing_and_lists_them(api):
    wholes = [f"github.com/{owner}/kiosk" for owner in "abcd"]
    notes = [await api.remember("Kept", project=whole) for whole in wholes]
    others = {
        "/forget/all": {"confirm": "default"},
        "/api/projects/merge": {"into": wholes[0]},
        "/api/dream": {},
        "/api/consolidate": {},
    }
    replies = [
        await api.post(path, status=409, project="kiosk", **body)
        for path, body in (WRITES | others).items()
    ]
    replies += [
        await api.post("/api/remember", status=409, content="x", headers=seen("kiosk")),
        await api.request("PUT", f"/api/memory/{notes[0]}", status=409, project="kiosk"),
        await api.get("/api/export", status=409, project="kiosk"),
        await restored(api, await exported(api, project="a/kiosk"), 409, project="kiosk"),
        await restored(api, await exported(api), 409, rename="kiosk=till"),
    ]
    for reply in replies:
        assert " or ".join(wholes) in reply["detail"]
    assert " or ".join(wholes) in (await api.recall("kept", project="kiosk"))["hint"]
    assert await projects(api) == dict.fromkeys(wholes, 1)


@pytest.mark.parametrize(
    ("longer", "given"),
    [
        ("/home/dev/go/src/github.com/acme/shop", ["github.com/acme/shop"]),
        ("github.com/work/shop", ["git@work:shop.git"]),
        ("github.com/work/shop", ["work/shop", "commit:abc", "/home/dev/shop"]),
        ("/mnt/c:/dev/shop", ["C:/dev/shop"]),
        ("/backup/srv/shop", ["/srv/shop"]),
    ],
)
async def test_a_remote_or_a_path_is_not_the_end_of_a_longer_name(api, longer, given):
    await api.remember("Another's", project=longer)
    assert (await api.post("/forget/all", confirm="default", headers=seen(*given)))[
        "forgotten"
    ] == 0
    await api.ingest(turn(1, "hello"), headers=seen(*given))
    assert await projects(api) == {longer: 1, canonical(given[0]): 1}


async def test_a_hook_keeps_the_turns_of_an_ambiguous_project_until_it_is_clear(api, machine):
    for owner in "ab":
        await api.remember(owner, project=f"github.com/{owner}/kiosk")
    waiting = Transcript("waiting", "kiosk").user("in the kiosk").assistant("Noted.")
    await machine.hook("Stop", waiting)
    await machine.hook("Stop", three_turns())
    assert len(await api.prompts()) == 3
    await api.post("/api/projects/merge", project="a/kiosk", into="b/kiosk")
    await machine.hook("Stop", three_turns())
    assert len(await api.listed(project="kiosk", kinds="episode")) == 1
