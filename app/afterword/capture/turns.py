"""Defines a turn, which is one human prompt and all that followed it, and redacts one."""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.schemas.turns import REPLY_KINDS, Origin, PartKind
from afterword.text.redaction import redact
from afterword_hooks.transcripts.web import PAGE_CHARS, Page

_USER_KINDS = ("prompt", "aside", "answer")


class Part(NamedTuple):
    kind: PartKind
    text: str

    @property
    def role(self) -> Literal["user", "assistant"]:
        return "user" if self.kind in _USER_KINDS else "assistant"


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
    """It is 0 unless the turn is known to come from a transcript."""
    aliases: list[str] = field(default_factory=list)
    """The other names that the turn goes by, in any session."""
    pages: list[Page] = field(default_factory=list)
    changed_files: list[str] = field(default_factory=list)
    todo: str | None = None
    undone: bool = False
    origin: Origin = "user"
    was_part_of: str | None = None
    """The id of the turn in which the first version of the readers put this one's work."""
    recorded_prompt: str | None = field(default=None, compare=False)
    """The prompt with its wrapper, or the notice. It identifies the turn, and is never stored."""
    is_timed: bool = True
    """`at` is exact to the second, so that no other turn has both that time and this prompt."""
    unredacted: "Turn | None" = field(default=None, repr=False, compare=False)
    """The turn as it was sent. It serves to find the stored turn, and is never stored."""

    @property
    def prompt(self) -> str:
        return next((part.text for part in self.parts if part.kind == "prompt"), "")


def final_reply(parts: Sequence[Part]) -> str:
    """Returns the reply with which the agent ended its work, or else its last one."""
    replies = [part for part in parts if part.kind in REPLY_KINDS]
    finals = [part for part in replies if part.kind == "final"] or replies
    return finals[-1].text if finals else ""


def stored_parts(column: str) -> list[Part]:
    """Reads the JSON of an episode's `parts` column."""
    return [Part(*part) for part in json.loads(column)]


def redacted(turn: Turn, rules: Callable[[str], str] = redact) -> Turn:
    return replace(
        turn,
        parts=[Part(kind, tidy(text, rules)) for kind, text in turn.parts if text.strip()],
        files=list(dict.fromkeys(map(rules, turn.files))),
        changed_files=list(dict.fromkeys(map(rules, turn.changed_files))),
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


def derived_id(turn: Turn) -> str:
    """Makes an id for a redacted turn that has none. A resend gets the same id."""
    words = turn.prompt if turn.at and turn.is_timed and turn.prompt else turn.parts
    basis = json.dumps([turn.at and turn.at.isoformat(), words])
    return hashlib.sha256(basis.encode()).hexdigest()[:16]


def tidy(text: str, rules: Callable[[str], str] = redact) -> str:
    """Returns a text as it is stored: redacted, with one kind of line end and no BOM."""
    return rules(text.replace("\r\n", "\n").lstrip("\ufeff")).strip()


def tidy_tags(tags: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(redact(tag).lower() for tag in tags))
