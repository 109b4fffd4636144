"""Holds the text patterns that hooks and server share: cue paths, commit markers and colours."""

from __future__ import annotations

import re

LOOP_ID = r"loop-[0-9a-f]{8}\b"
_CHANGING = ("edit", "write", "delete", "create_file", "createfile", "replace", "patch")
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
# "Closes" states it anywhere. "Close" does so only at a sentence's start, and "fix:" is a label.
_VERB = (
    r"(?<!partially )(?<!partly )(?<!that )(?<!which )(?<!almost )(?<!never )(?<!half )"
    r"\b(?:closes|fixes|resolves):?"
    r"|(?:\A|\n\s*\n|[.;!] |\()(?:closed?|fix(?:ed)?|resolved?)"
)
_MARKER = (
    rf"(?i)(?:{_VERB})(?:[ \t]*\r?\n[ \t]*|[ \t]+)"
    rf"((?:(?:[-*] )?[#`\[]?(?:{LOOP_ID}|\d+\b)[`\]]?(?:[ \t,&]|and\b|\r?\n(?=[-*] ))*)+)"
)


def path_matches(pattern: str, path: str, *, anywhere: bool = False) -> bool:
    """The pattern is a file, a folder or a glob, in any letter case. Brackets are no wildcards.

    It starts where the path does, unless `anywhere`, or it is like `*.sql`.
    """
    pattern, path = pattern.casefold().rstrip("/"), path.replace("\\", "/").casefold()
    if "*" not in pattern and "?" not in pattern:
        wanted, whole = f"/{pattern.lstrip('/')}/", f"/{path.lstrip('/')}/"
        return wanted in whole if anywhere else whole.startswith(wanted)
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", pattern)
    start = "(?:.*/)?" if anywhere or "/" not in pattern else ""
    expression = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return bool(re.match(f"{start}{expression}(?:/|$)", path))


def ends_in(path: str, endings: list[str]) -> bool:
    """Whether the path's last segments are one of the endings, in any letter case."""
    whole = "/" + path.replace("\\", "/").casefold()
    return any(whole.endswith(f"/{ending.casefold().lstrip('/')}") for ending in endings)


def changes_its_file(tool: str) -> bool:
    """Whether a tool that is given a file's path writes, edits, creates or deletes that file."""
    return any(word in tool.lower() for word in _CHANGING)


def without_place(path: str) -> str:
    """Returns the file that `a.py:42`, `a.py#L42` or `a.py::test_b` names."""
    return re.sub(r"(?:(?::\d+)+(?:-\d+)?|#L\d+(?:-L?\d+)?|::.*)$", "", path)


def closed_by(message: str) -> list[str]:
    """Lists the loops that a commit's message closes. A revert only quotes another's subject."""
    unquoted = re.sub(r'(?m)^Revert ".*"$', "", message)
    found = re.findall(LOOP_ID, " ".join(re.findall(_MARKER, unquoted)).lower())
    return list(dict.fromkeys(found))


def without_colours(output: str) -> str:
    """Removes the escape sequences with which a program colours its output."""
    return re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", output)
