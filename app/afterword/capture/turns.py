"""A turn: one prompt from the human, and all that followed until the next."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.capture.redaction import redact
from afterword_hooks.web import PAGE_CHARS

PartKind = Literal[
    "prompt",  # the user's opening words
    "aside",  # typed while the agent worked, or given as the reason for a refusal
    "answer",  # the user's answer to a question of the agent's
    "reply",  # the agent's text
    "plan",  # a plan of the agent's that the user approved
    "report",  # a subagent's final report
    "command",
    "error",
]
_USER_KINDS = ("prompt", "aside", "answer")
TOOL_KINDS = ("command", "error")


class Part(NamedTuple):
    kind: PartKind
    text: str

    @property
    def role(self) -> Literal["user", "assistant"]:
        return "user" if self.kind in _USER_KINDS else "assistant"


class Page(NamedTuple):
    """Something that the agent read on the web."""

    url: str
    title: str
    text: str


@dataclass
class Turn:
    session_id: str
    id: str | None
    at: datetime | None
    source: str
    parts: list[Part]
    files: list[str] = field(default_factory=list)
    branch: str | None = None
    directory: str | None = None
    parent_id: str | None = None
    copy_of: tuple[str, str] | None = None
    """The session and id of the turn that a fork copied, where the fork says so."""
    parser_version: int = 0
    """0 for a turn that the client parsed itself."""
    aliases: list[str] = field(default_factory=list)
    """Other names that it goes by, in any session."""
    pages: list[Page] = field(default_factory=list)

    @property
    def prompt(self) -> str:
        return next((part.text for part in self.parts if part.kind == "prompt"), "")


def stored_parts(column: str) -> list[Part]:
    """From the JSON of an episode's row."""
    return [Part(*part) for part in json.loads(column)]


def redacted(turn: Turn) -> Turn:
    return replace(
        turn,
        parts=[Part(kind, tidy(text)) for kind, text in turn.parts if text.strip()],
        files=list(dict.fromkeys(map(redact, turn.files))),
        branch=turn.branch and redact(turn.branch),
        directory=turn.directory and redact(turn.directory),
        pages=[
            Page(tidy(url), tidy(title), tidy(text)[:PAGE_CHARS])
            for url, title, text in turn.pages
            if url.lower().startswith(("http://", "https://")) and text.strip()
        ],
    )


def tidy(text: str) -> str:
    """A text as it is stored: redacted, with one kind of line end and no BOM."""
    return redact(text.replace("\r\n", "\n").lstrip("\ufeff")).strip()


def tidy_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(redact(tag).lower() for tag in tags))
