"""Claude Code's memory files, in the folders that `autoMemoryDirectory` names."""

import json

import pytest

from tests.support.machine import save
from tests.support.service import repository
from tests.support.transcripts import Transcript


def move(settings_file, folder):
    save(settings_file, json.dumps({"autoMemoryDirectory": folder}))


def project(machine, name, memory_folder, settings="settings.local.json"):
    folder = repository(machine.home / name, f"git@example.com:acme/{name}.git")
    machine.transcript(Transcript(name, folder).user(name))
    move(folder / ".claude" / settings, memory_folder)


async def projects_by_note(api):
    return {note["hook"]: note["project"] for note in await api.listed(kinds="note")}


def note(machine, path):
    save(machine.home / path, f"---\ndescription: {path}\ntype: project\n---\nOn {path}.")


async def test_notes_belong_to_the_project_whose_settings_name_their_folder(machine, api):
    move(machine.home / ".claude/settings.json", "~/notes")
    project(machine, "shop", str(machine.home / "notes/shop"))
    project(machine, "blog", "~/blog-notes", "settings.json")
    project(machine, "one", "~/both")
    project(machine, "two", "~/both")
    expected = {
        "notes/all.md": None,
        "notes/shop/db.md": "example.com/acme/shop",
        "blog-notes/deep/css.md": "example.com/acme/blog",
        "both/team.md": None,
    }
    for path in expected:
        note(machine, path)
    save(machine.home / "blog-notes/MEMORY.md", "- [CSS](deep/css.md)\n")
    await machine.imported()
    assert await projects_by_note(api) == expected
    assert (await machine.imported("notes"))["notes"] == {"unchanged": 2}


async def test_a_folder_that_an_ignored_project_writes_to_stays_out(machine, api):
    project(machine, "one", "~/both")
    project(machine, "two", "~/both")
    note(machine, "both/team.md")
    machine.rules(ignore=["acme/two"])
    assert (await machine.imported())["notes_left_out"] == {"ignored": 1}
    assert await projects_by_note(api) == {}


@pytest.mark.parametrize("value", ["diary", "~/", "/", "~/gone", ["~/diary"], "~/diary\0"])
async def test_a_value_that_names_no_memory_folder_brings_nothing(machine, api, value):
    move(machine.home / ".claude/settings.json", value)
    project(machine, "cloned", "~/diary", "settings.json")
    note(machine, "diary/monday.md")
    reply = await machine.imported()
    assert (reply["stored"], reply["notes"]) == (1, {})
