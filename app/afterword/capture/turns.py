"""A turn: one prompt from the human, and all that followed until the next."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.text.redaction import redact
from afterword_hooks.transcripts.web import PAGE_CHARS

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
    is_timed: bool = True
    """`at` is exact to the second, so that no other turn has both that time and this prompt."""
    unredacted: "Turn | None" = field(default=None, repr=False, compare=False)
    """As it was sent. It is only for finding the stored turn, and is never stored itself."""

    @property
    def prompt(self) -> str:
        return next((part.text for part in self.parts if part.kind == "prompt"), "")


def stored_parts(column: str) -> list[Part]:
    """From the JSON of an episode's row."""
    return [Part(*part) for part in json.loads(column)]


def redacted(turn: Turn, rules: Callable[[str], str] = redact) -> Turn:
    return replace(
        turn,
        parts=[Part(kind, tidy(text, rules)) for kind, text in turn.parts if text.strip()],
        files=list(dict.fromkeys(map(rules, turn.files))),
        source=rules(turn.source),
        branch=turn.branch and rules(turn.branch),
        directory=turn.directory and rules(turn.directory),
        pages=[
            Page(tidy(url, rules), tidy(title, rules), tidy(text, rules)[:PAGE_CHARS])
            for url, title, text in turn.pages
            if url.lower().startswith(("http://", "https://")) and text.strip()
        ],
        unredacted=turn,
    )


def made_id(turn: Turn) -> str:
    """An id for a redacted turn that has none, which a resend will get too."""
    words = turn.prompt if turn.at and turn.is_timed and turn.prompt else turn.parts
    basis = json.dumps([turn.at and turn.at.isoformat(), words])
    return hashlib.sha256(basis.encode()).hexdigest()[:16]


def tidy(text: str, rules: Callable[[str], str] = redact) -> str:
    """A text as it is stored: redacted, with one kind of line end and no BOM."""
    return rules(text.replace("\r\n", "\n").lstrip("\ufeff")).strip()


def tidy_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(redact(tag).lower() for tag in tags))
