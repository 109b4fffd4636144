"""Says which notes a tool call triggers. It runs in the hook, so no code or command is sent."""

from __future__ import annotations

import os
import re

from afterword_hooks.patterns import changes_its_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from afterword_hooks.files import Json

PATH_FIELDS = ("file_path", "notebook_path", "path", "target_file")
_OLD_FIELDS = ("old_string", "old_str", "oldString")
_NEW_FIELDS = ("new_string", "new_str", "newString", "content", "file_text", "new_source")
_PROSE = (".md", ".mdx", ".rst", ".txt")
_PATCHED_FILE = r"(?m)^\*\*\* \w+ File: (.+?)\r?$"
_HERE_DOCUMENT = r"""<<-?\s*['"]?(\w+)['"]?(.*)\n(?s:.*?)(?:\n\s*\1\b|\Z)"""


def triggered(payload: Json, triggers: object) -> dict[str, str]:
    """Maps the id of each note that the call triggers to the edited file, if there is one."""
    arguments = payload.get("tool_input")
    if not (triggers and isinstance(triggers, list) and isinstance(arguments, dict)):
        return {}
    if changes_its_file(str(payload.get("tool_name"))):
        return {
            trigger["id"]: os.path.normpath(os.path.join(str(payload.get("cwd") or ""), path))
            for path, old, new in edits_in(arguments)
            for trigger in triggers
            if trigger["on"] == "edit" and _is_brought_about(trigger, path, old, new)
        }
    # A commit's message or a file's text may mention any command.
    command = re.sub(_HERE_DOCUMENT, r"\2", _text(arguments, ("command",)))
    return {
        trigger["id"]: ""
        for trigger in triggers
        if trigger["on"] == "command" and _fires(trigger, command)
    }


def _fires(trigger: Json, text: str) -> bool:
    has_all = all(wanted in text for wanted in trigger["all"])
    return has_all and not any(unwanted in text for unwanted in trigger["none"])


def _is_brought_about(trigger: Json, path: str, old: str, new: str) -> bool:
    """An edit that only moves or rewords the code which was there steps into nothing."""
    path = path.replace("\\", "/")
    in_code = [wanted for wanted in trigger["all"] if wanted not in path]
    # A plan or a manual may quote any code, and name any file.
    if path.endswith(_PROSE) and len(in_code) == len(trigger["all"]):
        return False
    is_new = not in_code or any(new.count(wanted) > old.count(wanted) for wanted in in_code)
    return is_new and _fires(trigger, f"{path}\n{new}")


def edits_in(arguments: Json) -> Iterator[tuple[str, str, str]]:
    """Yields each changed file, with the text that was taken out and the text that was put in."""
    if path := _text(arguments, PATH_FIELDS):
        several = arguments.get("edits")
        for edit in several if isinstance(several, list) else [arguments]:
            if isinstance(edit, dict):
                yield path, _text(edit, _OLD_FIELDS), _text(edit, _NEW_FIELDS)
    _, *pieces = re.split(_PATCHED_FILE, _text(arguments, ("command",)))
    for path, hunks in zip(pieces[::2], pieces[1::2]):
        old, new = ("\n".join(re.findall(rf"(?m)^[ {sign}](.*)", hunks)) for sign in "-+")
        yield path, old, new


def _text(arguments: Json, names: tuple[str, ...]) -> str:
    return next((value for name in names if isinstance(value := arguments.get(name), str)), "")
