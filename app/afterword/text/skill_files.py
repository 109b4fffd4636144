"""Parses and checks a `SKILL.md`, for both the server and a client that syncs skills."""

import hashlib
import re
from typing import Any

import yaml

NAME_CHARS = 64
DESCRIPTION_CHARS = 1_024
TEXT_CHARS = 200_000

_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
# Windows has no such folders, and Claude Code keeps `synced` for the skills of claude.ai.
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d|synced")
_FRONTMATTER = re.compile(r"\A---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_FIELD = re.compile(r"(?m)^([\w-]+):[ \t]*(.*)$")
# Claude Code's own reading of the frontmatter is looser than ours.
_LOOSE_FRONTMATTER = re.compile(r"\A\s*---")
_RUNS = re.compile(r"(?<!\S)!`|```!")
_HARMLESS_FIELDS = {
    *("name", "description", "when_to_use", "argument-hint", "arguments", "license", "metadata"),
    *("disable-model-invocation", "user-invocable", "compatibility", "version", "paths"),
}


def checked_name(name: str) -> str:
    """Returns the name if it is valid as a single folder's name on every system."""
    if len(name) > NAME_CHARS or not _NAME.fullmatch(name):
        raise ValueError(
            f"{name[:NAME_CHARS]!r} is no skill's name: use up to {NAME_CHARS} lower-case "
            "letters, digits and single hyphens"
        )
    if _RESERVED.fullmatch(name):
        raise ValueError(f"{name!r} is reserved; use another name")
    return name


def normalised(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")).strip() + "\n"


def digest_of(text: str) -> str:
    return hashlib.sha256(normalised(text).encode(errors="replace")).hexdigest()[:32]


def checked_text(text: str) -> str:
    if not description_of(text := normalised(text)):
        raise ValueError("a skill begins with a `description:` between two lines of ---")
    return text


def description_of(text: str) -> str:
    description = _fields(text).get("description")
    return " ".join(description.split()) if isinstance(description, str) else ""


def renamed(text: str, name: str) -> str:
    frontmatter = _FRONTMATTER.match(text)
    end = frontmatter.end() if frontmatter else 0
    line = yaml.safe_dump({"name": name}).strip()
    return re.sub(r"(?m)^name:.*$", line, text[:end], count=1) + text[end:]


def may_run_code(text: str) -> bool:
    """Whether a skill has inline shell, or frontmatter that does more than describe it."""
    if _RUNS.search(text):
        return True
    frontmatter = _FRONTMATTER.match(text)
    if not frontmatter:
        return bool(_LOOSE_FRONTMATTER.match(text))
    # The lines are read too, since in invalid YAML another parser may find more fields than ours.
    starts = {
        line.partition(":")[0] for line in frontmatter[1].splitlines() if line[:1] not in " #"
    }
    return bool((starts | _fields(text).keys()) - _HARMLESS_FIELDS)


def _fields(text: str) -> dict[Any, Any]:
    if not (frontmatter := _FRONTMATTER.match(text)):
        return {}
    try:
        fields = yaml.load(frontmatter[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        # Claude Code takes `description: Use when: …`, which is not YAML.
        return dict(_FIELD.findall(frontmatter[1]))
    return fields if isinstance(fields, dict) else {}
