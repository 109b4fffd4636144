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
_PATCHED_FILE = r"(?m)^\*\*\* \w+ File: (?:.+\n\*\*\* Move to: )?(.+)$"
_HERE_DOCUMENT = r"""(?<!<)<<-?[ \t]*[\\'"]?([A-Za-z_]\w*)"""


def triggered(payload: Json, triggers: object) -> dict[str, str]:
    """Maps the id of each note that the call triggers to the edited file, if there is one."""
    arguments = payload.get("tool_input")
    if not (triggers and isinstance(triggers, list) and isinstance(arguments, dict)):
        return {}
    if changes_its_file(str(payload.get("tool_name"))):
        result = payload.get("tool_response")
        # A tool that writes a whole file is not given the text that it replaces.
        replaced = _text(result, ("originalFile",)) if isinstance(result, dict) else ""
        return {
            trigger["id"]: os.path.normpath(os.path.join(str(payload.get("cwd") or ""), path))
            for path, old, new in edits_in(arguments)
            for trigger in triggers
            if trigger["on"] == "edit" and _is_brought_about(trigger, path, old or replaced, new)
        }
    command = _without_here_documents(_text(arguments, ("command",)))
    return {
        trigger["id"]: ""
        for trigger in triggers
        if trigger["on"] == "command"
        and all(_count(string, command) for string in trigger["all"])
        and not any(_count(string, command) for string in trigger["none"])
    }


def _count(string: str, text: str) -> int:
    """Counts where the text has the string, but not in mid-word, as "latest_" has "test_"."""
    if string not in text:
        return 0
    return len(re.findall(("(?<![a-z])" if string[0].islower() else "") + re.escape(string), text))


def _without_here_documents(command: str) -> str:
    """A commit's message or a file's text may mention any command."""
    lines, kept, end = command.splitlines(), [], None
    ends = {line.strip() for line in lines}
    for line in lines:
        if end is None:
            kept.append(line)
            words = re.findall(_HERE_DOCUMENT, line) if "<<" in line else []
            end = next((word for word in words if word in ends), None)
        elif line.strip() == end:
            end = None
    return "\n".join(kept)


def _is_brought_about(trigger: Json, path: str, old: str, new: str) -> bool:
    """An edit that only moves or rewords the code which was there steps into nothing."""
    path = path.replace("\\", "/")
    in_code = [string for string in trigger["all"] if not _count(string, path)]
    if any(string.endswith("/") or not _count(string, new) for string in in_code):
        return False
    # A plan or a manual may quote any code, and name any file.
    if path.endswith(_PROSE) and len(in_code) == len(trigger["all"]):
        return False
    is_new = not in_code or any(_count(string, new) > _count(string, old) for string in in_code)
    return is_new and not any(_count(string, f"{path}\n{new}") for string in trigger["none"])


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
    text = next((value for name in names if isinstance(value := arguments.get(name), str)), "")
    return text.replace("\r\n", "\n")
