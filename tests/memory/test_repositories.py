"""Which project a real repository's reads and writes reach."""

import json
import os
import shutil
import sys

import pytest
from mcp import Client, StdioServerParameters

from afterword_hooks import clues
from afterword_hooks.repository import checkout_of, main_names, project_names
from afterword_hooks.rules import Rules
from afterword_hooks.server import project_headers
from tests.support.loops import opened
from tests.support.machine import context_of, save
from tests.support.rollouts import Rollout
from tests.support.service import git, repository
from tests.support.transcripts import Transcript

SHOP, STORE, FORK, LIB = (
    f"github.com/{path}" for path in ("acme/shop", "acme/store", "ada/shop", "acme/lib")
)


@pytest.fixture(autouse=True)
def home(machine, monkeypatch):
    monkeypatch.setenv("HOME", str(machine.home))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return machine.home


@pytest.fixture
def shop(home):
    return repository(home / "shop", f"https://{SHOP}.git")


def point(folder, remote):
    git(folder, "remote", "set-url", "origin", remote if ":" in remote else f"https://{remote}.git")
    return folder


def clone(source, name, remote):
    git(source.parent, "clone", source, name)
    return point(source.parent / name, remote)


def submodule(outer, source, path, remote):
    git(outer, "-c", "protocol.file.allow=always", "submodule", "add", source, path)
    return point(outer / path, remote)


def library_in(shop):
    library = repository(shop.parent / "lib", f"https://{LIB}.git")
    return submodule(shop, library, "vendor/lib", LIB)


def names_at(folder):
    checkout_of.cache_clear()
    return project_names(folder)


def at(folder):
    return project_headers(names_at(folder))


def without_clues(folder):
    return project_headers(clues.without_clues(names_at(folder)))


async def write(api, *folders):
    for folder in folders:
        await api.remember(folder.name, headers=at(folder))


async def listed(api, headers):
    reply = await api.request("GET", "/api/list/default", headers=headers)
    return {memory["text"] for memory in reply["results"]}


async def read(api, folder):
    return await listed(api, at(folder))


async def projects(api):
    return {p["name"]: p["memories"] for p in (await api.get("/api/projects"))["results"]}


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda shop: point(shop, STORE), STORE),
        (lambda shop: clone(shop, "shop2", "git@github.com-work:acme/shop.git"), SHOP),
        (library_in, SHOP),
    ],
    ids=["rename", "alias", "submodule"],
)
async def test_every_door_finds_the_project(api, machine, shop, change, name):
    first = Transcript("first", shop).user("Which queue do payouts use?")
    await machine.imported(machine.transcript(first.assistant("Payouts use the slow queue.")))
    folder = change(shop)
    assert "slow queue" in await machine.run("recall", "which queue do payouts use", cwd=folder)
    arguments = ["-m", "afterword", "mcp"]
    server = StdioServerParameters(
        command=sys.executable, args=arguments, env=machine.env, cwd=folder
    )
    async with Client(server) as client:
        assert (
            "slow queue" in (await client.call_tool("recall", {"query": "payouts"})).content[0].text
        )
        assert await projects(api) == {SHOP: 1}
        await client.call_tool("remember", {"content": "By a tool"})
    hooked = Transcript("hooked", folder)
    assert "By a tool" in context_of(await machine.hook("SessionStart", hooked))
    await machine.hook("Stop", hooked.user("By a hook").assistant("Yes."))
    await machine.imported(machine.transcript(Transcript("old", folder).user("By import")))
    await machine.run("remember", "By a command", cwd=folder)
    assert await projects(api) == {name: 5}


SSH_CONFIG = """
Include conf.d/*  config
Match exec "touch ~/ran"
    HostName wrong.example
Host work home-* !home-nas  # Two accounts.
    HostName=GitHub.com
Host github.com
    HostName ssh.github.com
Match originalhost matched,other
    HostName "github.com"
Host hub.short
    HostName github.com
Host ada-box
    User ada
Host ada-box bob-box
    HostName box.example
Host tunnel
    HostName localhost
Host box.example
    HostName 192.0.2.1
Host github
    HostName %h.com
"""


@pytest.mark.parametrize(
    ("remote", "name"),
    [
        ("git@github.com-work:acme/shop.git", SHOP),
        ("git@github.com_home:acme/shop.git", SHOP),
        ("ssh://git@ssh.github.com:443/acme/shop.git", SHOP),
        ("git@github.com:acme/shop.git", SHOP),
        ("work:acme/shop.git", SHOP),
        ("ssh://git@home-ada:2222/acme/shop", SHOP),
        *(
            (f"git@{host}:acme/shop", SHOP)
            for host in ("included", "matched", "hub.short", "github")
        ),
        ("gh:acme/shop", SHOP),
        ("https://github.com/acme/shop", SHOP),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "dev.azure.com/acme/web/_git/shop"),
        ("git@home-nas:acme/shop", "home-nas/acme/shop"),
        ("https://work/acme/shop", "work/acme/shop"),
        ("git@tunnel:acme/shop", "tunnel/acme/shop"),
        ("git@box.example:acme/shop", "box.example/acme/shop"),
        ("ada-box:acme/shop", "ada-box:acme/shop"),
        ("bob@bob-box:acme/shop", "bob-box/acme/shop"),
        ("ada-box:/srv/shop", "box.example/srv/shop"),
        ("git@git.corp-eu:acme/shop", "git.corp-eu/acme/shop"),
    ],
)
async def test_a_remote_goes_by_its_real_host(api, home, shop, remote, name):
    save(home / ".ssh" / "config", SSH_CONFIG)
    save(home / ".ssh" / "conf.d" / "more", "host included\r\n\thostname github.com\r\n")
    git(shop, "config", "url.git@work:.insteadOf", "gh:")
    git(shop, "config", "url.https://mirror.example/hub/.insteadOf", "https://github.com/")
    await write(api, point(shop, remote))
    assert await projects(api) == {name: 1}
    assert not (home / "ran").exists()


async def test_an_unexplained_alias_needs_the_same_commit_owner_and_name(api, home, shop):
    alias, fork = (clone(shop, owner, f"git@work:{owner}/shop") for owner in ("acme", "ada"))
    await write(api, shop, alias, fork, repository(home / "other", "git@nas:acme/shop"))
    assert await projects(api) == {SHOP: 2, "work/ada/shop": 1, "nas/acme/shop": 1}


async def test_a_transcript_of_a_folder_that_is_gone_goes_by_the_real_host(api, machine, shop):
    save(machine.home / ".ssh" / "config", SSH_CONFIG)
    await write(api, shop)
    rollout = Rollout(cwd="/gone/shop", git={"repository_url": "git@work:acme/shop.git"})
    rollout.ask("Which queue?").answer("The slow one.")
    await machine.imported(save(machine.home / "rollout.jsonl", rollout.records))
    assert await projects(api) == {SHOP: 2}


async def test_a_rename_reaches_worktrees_old_clones_and_both_short_names(api, home, shop):
    second = clone(shop, "second", SHOP)
    git(shop, "worktree", "add", "--detach", home / "tree")
    await write(api, shop)
    point(shop, STORE)
    await write(api, home / "tree", second, clone(shop, "fresh", STORE))
    for name in ("shop", "store"):
        await api.remember(f"Named {name}", project=name)
    assert await projects(api) == {STORE: 6}
    [project] = (await api.get("/api/projects"))["results"]
    assert not any("checkout" in alias or "@" in alias for alias in project["aliases"])
    await write(api, point(shop.rename(home / "moved"), "gitlab.com/else/where"))
    assert await projects(api) == {"gitlab.com/else/where": 7}


@pytest.mark.parametrize("headers", [at, without_clues])
async def test_a_fork_stays_apart_even_in_the_same_folder(api, shop, headers):
    await api.remember("theirs", headers=headers(shop))
    elsewhere = clone(shop, "elsewhere", FORK)
    assert await read(api, elsewhere) == set()
    shutil.rmtree(shop)
    clone(elsewhere, "shop", FORK)
    assert await read(api, shop) == set()
    await write(api, shop)
    assert (await read(api, shop), await projects(api)) == ({"shop"}, {SHOP: 1, FORK: 1})


@pytest.mark.parametrize("headers", [at, without_clues])
@pytest.mark.parametrize(
    ("kept_as", "expected"), [("upstream", {SHOP: 1, FORK: 1}), ("old-origin", {FORK: 2})]
)
async def test_a_clone_that_keeps_its_former_remote(api, shop, headers, kept_as, expected):
    await api.remember("before", headers=headers(shop))
    git(shop, "remote", "rename", "origin", kept_as)
    git(shop, "remote", "add", "origin", f"https://{FORK}")
    await write(api, shop)
    assert (await projects(api), len(await read(api, shop))) == (expected, expected[FORK])


async def test_clones_of_one_template_do_not_become_one_project(api, shop):
    second = clone(shop, "second", SHOP)
    await write(api, shop, second)
    await api.remember("first's", headers=at(point(shop, STORE)))
    await api.remember("still the template's", headers=at(second))
    await api.remember("second's", headers=at(point(second, FORK)))
    assert await read(api, second) == {"second's"}


async def test_a_second_remote_changes_nothing_without_an_origin(api, shop):
    git(shop, "remote", "rename", "origin", "hub")
    await write(api, shop)
    git(shop, "remote", "add", "backup", "git@backup.example:copies/shop")
    await api.remember("later", headers=at(shop))
    git(shop, "remote", "set-url", "hub", f"https://{STORE}")
    await api.remember("renamed", headers=at(shop))
    assert await projects(api) == {STORE: 3}


async def test_a_project_stored_without_clues_follows_a_rename_and_an_alias(api, shop):
    await api.remember("before", headers=without_clues(point(shop, "git@work:acme/shop")))
    save(shop.parent / ".ssh" / "config", SSH_CONFIG)
    await write(api, shop)
    library = repository(shop.parent / "lib", f"https://{LIB}")
    await api.remember("early", headers=without_clues(library))
    assert await read(api, point(library, STORE)) == {"early"}
    await write(api, library)
    assert await projects(api) == {SHOP: 2, STORE: 2}


async def test_a_split_by_an_alias_is_read_whole_and_can_be_merged(api, home, shop):
    await write(api, shop)
    await api.remember("split off", project="work/acme/shop")
    save(home / ".ssh" / "config", SSH_CONFIG)
    second = clone(shop, "second", "git@work:acme/shop")
    await write(api, second)
    assert await read(api, second) == {"shop", "split off", "second"}
    assert await projects(api) == {SHOP: 2, "work/acme/shop": 1}
    await api.post("/api/projects/merge", project="work/acme/shop", into=SHOP)
    assert await projects(api) == {SHOP: 3}


async def test_a_split_by_a_rename_is_read_whole_and_not_merged(api, shop):
    before = Transcript(cwd=shop).user("before").records
    await api.post("/ingest", records=before, headers=without_clues(shop))
    await api.remember("after", headers=without_clues(point(shop, STORE)))
    await write(api, shop)
    assert len(await read(api, shop)) == 3
    assert await projects(api) == {SHOP: 1, STORE: 2}


async def test_submodules_write_to_the_outermost_and_read_their_own_too(api, home, shop):
    inner = library_in(shop)
    core = repository(home / "core", "https://github.com/acme/core")
    deepest = submodule(inner, core, "deep", "github.com/acme/core")
    git(inner, "worktree", "add", "--detach", home / "tree")
    stray = repository(shop / "stray")
    await write(api, deepest, home / "tree", home / "lib", core, shop, stray)
    assert await read(api, shop) == {"deep", "tree", "shop"}
    assert await read(api, inner) == {"deep", "tree", "shop", "lib"}
    assert await read(api, deepest) == {"deep", "tree", "shop", "lib", "core"}
    assert (await read(api, home / "lib"), await read(api, stray)) == ({"lib"}, {"stray"})
    await api.post("/forget/all", confirm="default", headers=at(inner))
    assert await api.texts() == {"lib", "core", "stray"}


async def test_a_file_cue_in_a_submodule_is_not_the_superprojects_file(machine, shop):
    inner = library_in(shop)
    loops = []
    for folder in (inner, machine.home / "lib", shop):
        added = await machine.json("intent", "add", f"In {folder}", "--file", "a.py", cwd=folder)
        loops.append(added["id"])
    for folder, expected in ((inner, [True, True, False]), (shop, [False, False, True])):
        told = await opened(machine, Transcript(folder.name, shop).user("Hi"), folder / "a.py")
        assert [loop in told for loop in loops] == expected


def test_ignoring_covers_more_spellings_and_allowing_does_not(home, shop):
    save(home / ".ssh" / "config", SSH_CONFIG)
    inner, alias = library_in(shop), clone(shop, "second", "git@work:acme/shop")

    def refusals(folder, entry):
        rules = (Rules(ignore=[entry]), Rules(opt_in=True, allow=[entry]))
        return [rule.refusal(str(folder), names_at(folder)) for rule in rules]

    own = [(inner, LIB), (inner, names_at(inner)[-1]), (alias, "work/acme")]
    assert [refusals(*case) for case in own] == [["ignored", None]] * 3
    wider = [(inner, SHOP), (alias, SHOP), (shop, "work/acme")]
    assert [refusals(*case) for case in wider] == [["ignored", "not opted in"]] * 3
    assert refusals(shop, LIB) == [None, "not opted in"]


def test_naming_runs_no_command_of_a_repository_and_sends_no_password(home, shop):
    inner = library_in(shop)
    for folder in (shop, inner):
        git(folder, "remote", "add", "upstream", "https://ada:sesame@github.com/else/where")
        point(folder, "https://ada:sesame@www.github.com/acme/shop")
        for key in ("core.fsmonitor", "core.sshCommand", "core.pager"):
            git(folder, "config", key, f'touch "{home}/ran"')
    names = names_at(inner)
    assert (main_names(names)[0], "sesame" in json.dumps(names)) == (SHOP, False)
    assert not (home / "ran").exists()


@pytest.mark.parametrize(
    "clue",
    ["@since=nan", "@since=" + "9" * 400, "@checkout=", "@within=", "@remote= ", "@beside=/"],
)
async def test_a_damaged_clue_is_passed_over(api, clue):
    headers = project_headers([SHOP, "commit:abc", clue, "@checkout=abc", "/w/shop"])
    await api.remember("kept", headers=headers)
    assert (await listed(api, headers), await projects(api)) == ({"kept"}, {SHOP: 1})
