"""`afterword brief`, and the block that `--write` keeps in a repository."""

import json
import re

import pytest

from afterword.core.errors import AfterwordError
from afterword.install import brief_block
from tests.support.archives import exported, restored
from tests.support.briefings import DECISION, FACT, PROJECT, RULE, TRAP, brief, briefed
from tests.support.service import repository

BLOCK = re.compile(rb"(?s)<!-- afterword:brief:begin.*<!-- afterword:brief:end -->")


@pytest.fixture
def shop(run, tmp_path, monkeypatch):
    folder = repository(tmp_path / "shop", "git@git.example:acme/shop.git")
    (folder / "src").mkdir()
    monkeypatch.chdir(folder / "src")
    return folder


async def test_only_write_writes_and_only_the_projects_own_items(api, run, shop):
    assert "afterword distil" in await run("brief")
    assert "no items" in await run("brief", "--write")
    ids, _ = await briefed(api)
    await api.remember("Sign each commit.", tags=["rule"])
    await api.remember("My daughter has her dentist at 3.", tags=["rule"], project=PROJECT)
    await api.drain()
    assert await run("brief") == await brief(api)
    assert json.loads(await run("brief", "--json"))["results"][0]["id"] == ids["rule"]
    assert not list(shop.glob("*.md"))
    assert f"Wrote 4 items to {shop / 'AGENTS.md'}" in await run("brief", "--write")
    written = (shop / "AGENTS.md").read_text()
    assert re.findall("(?m)^- (.*)", written) == [RULE, DECISION, TRAP, FACT]
    assert "already" in await run("brief", "--write")
    assert "one project" in await run("brief", "--write", "-p", "*", ok=False)
    assert "no folder" in await run("brief", "--write", "--file", "no/such.md", ok=False)
    assert "--write" in await run("brief", "--file", "a.md", ok=False)
    await api.post("/forget/all", confirm="default")
    assert "Emptied" in await run("brief", "--write")
    assert len((shop / "AGENTS.md").read_text().splitlines()) == 2


async def test_a_forget_names_the_file_until_it_is_written_again(api, run, shop):
    ids, turns = await briefed(api)
    path = str(shop / "AGENTS.md")

    async def named(memory_id):
        return (await api.post("/forget/ids", ids=[memory_id], dry_run=True)).get("written_to")

    assert await named(ids["rule"]) is None
    await run("brief", "--write")
    await api.request("PUT", f"/api/memory/{ids['decision']}", content="Migrations are Python.")
    await api.remember("Sockets last.", supersedes=ids["pitfall"])
    # The rule has a second turn, so it stays as it was written.
    assert [await named(turn) for turn in turns] == [None, [path], None, [path], [path]]
    assert await named(ids["rule"]) == await named(ids["decision"]) == [path]
    await restored(api, await exported(api), user_id="heir")
    heirs = await api.post("/forget/all", confirm="heir", user_id="heir")
    assert heirs["written_to"] == [path]

    assert path in await run("forget", turns[4], ok=False, stdin="n\n")
    reply = await api.post("/forget/ids", ids=[turns[4]])
    assert reply["written_to"] == [path]
    assert f"A copy is in {path}" in reply["hint"]
    await run("brief", "--write")
    assert FACT not in (shop / "AGENTS.md").read_text()
    assert await named(turns[3]) is None


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a\n<!-- afterword:brief:end -->\n# b", r"a \<! -- afterword:brief:end --> # b"),
        (r"@~/.env and **@a.md**, \@b, me@x.org", r"\@~/.env and **\@a.md**, \\\@b, me@x.org"),
        ("Run `npm i @a/b <c>`, not ` @d", r"Run `npm i '@a/b' <c>`, not \` \@d"),
        ("# ![a](http://b) <img>", r"\# !\[a](http://b) \<img>"),
    ],
)
async def test_an_items_text_stays_text(api, text, line):
    await api.remember(text, tags=["rule"], project=PROJECT)
    reply = await api.post("/api/brief/files", paths=["AGENTS.md"], project=PROJECT)
    assert reply["text"] == f"## Project briefing\n\n### Rules\n\n- {line}\n"


@pytest.mark.parametrize(
    "old",
    [b"", b"\xef\xbb\xbf", b"no line end", b"\xef\xbb\xbf# A\r\n\r\nb\r\n", b"caf\xe9\n\r\n\n \n"],
)
def test_every_other_byte_stays(tmp_path, old):
    path = tmp_path / "AGENTS.md"
    path.write_bytes(old)
    path.chmod(0o640)
    brief_block.write(path, "- one \\1\n")
    assert path.read_bytes().startswith(old)
    path.write_bytes(before := path.read_bytes() + b"mine\r\n")
    assert brief_block.write(path, "- two\n- \U0001f389\n")
    assert BLOCK.sub(b"", path.read_bytes()) == BLOCK.sub(b"", before)
    assert b"# A" not in old or b"\n" not in path.read_bytes().replace(b"\r\n", b"")
    assert b"one" not in path.read_bytes()
    assert path.stat().st_mode & 0o777 == 0o640


def test_which_files_get_the_block(tmp_path):
    (root := tmp_path / "shop").mkdir()
    agents, claude = root / "AGENTS.md", root / "CLAUDE.md"
    claude.write_text("# Mine\n")
    assert brief_block.targets_in(root) == [claude]
    agents.write_text("# Ours\n")
    assert brief_block.targets_in(root) == [agents, claude]
    claude.write_text("See @AGENTS.md\n")
    assert brief_block.targets_in(root) == [agents]
    brief_block.write(claude, "- one\n")
    assert brief_block.targets_in(root) == [claude]
    agents.unlink()
    agents.symlink_to("CLAUDE.md")
    assert brief_block.targets_in(root) == [claude]
    agents.unlink()
    claude.rename(tmp_path / "everywhere.md")
    claude.symlink_to("../everywhere.md")
    with pytest.raises(AfterwordError, match="a link that leaves"):
        brief_block.targets_in(root)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"<!-- afterword:brief:begin -->\nmine\n", "one :end"), ("a".encode("utf-16"), "not UTF-8")],
)
def test_a_file_that_cannot_take_the_block_stays_as_it_is(tmp_path, content, cause):
    (path := tmp_path / "AGENTS.md").write_bytes(content)
    with pytest.raises(AfterwordError, match=cause):
        brief_block.write(path, "- one\n")
    assert path.read_bytes() == content
