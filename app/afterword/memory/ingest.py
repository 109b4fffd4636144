"""The ingest operation: from a request's turns or records to stored episodes."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    SkipValidation,
    StringConstraints,
    model_validator,
)

from afterword.capture.claude_code.tools import excerpt
from afterword.capture.claude_code.transcript import PARSER_VERSION, read_transcript
from afterword.capture.other_clients import Read, read_other_client
from afterword.capture.turns import TOOL_KINDS, Page, Part, PartKind, Turn, made_id, redacted
from afterword.core import limits
from afterword.core.errors import Invalid
from afterword.core.scope import Scope
from afterword.core.times import is_exact
from afterword.db.connection import Database
from afterword.index.passages import analyse
from afterword.memory.episodes import passages_of, store_turns
from afterword.schemas.replies import Skipped
from afterword.schemas.requests import Name, ProjectRequest, Strict, TimeText, any_case, each_valid
from afterword.schemas.writes import Ingested

_FORGOTTEN = "this turn was forgotten, and is not stored again"
_NO_CONVERSATION = "The records hold no Claude Code, Codex or Cursor conversation."

_BOUNDED = Field(max_length=limits.TURN_ITEMS)
Texts = Annotated[list[str], _BOUNDED, BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class NewPart(Strict):
    kind: Annotated[PartKind, any_case(PartKind)]
    text: str


class NewPage(Strict):
    url: Annotated[str, StringConstraints(pattern=r"(?i)^https?://\S", max_length=4_000)]
    title: str = ""
    text: str


class NewTurn(Strict):
    id: Name | None = None
    """Unique in its session. Without one, it is made from the turn's time and text."""
    at: TimeText | None = None
    """When the user spoke. Omitted, it is now. With seconds, it finds the turn in a fork too."""
    user: str = ""
    assistant: str = ""
    branch: str | None = None
    directory: str | None = None
    parent_id: Name | None = None
    files: Texts = []
    commands: Texts = []
    errors: Texts = []
    parts: Annotated[list[NewPart], _BOUNDED] = []
    """What was said and done, in order, for a turn that is more than two texts."""
    pages: Annotated[list[NewPage], _BOUNDED] = []
    """What the agent read on the web. Each becomes a memory of its own."""
    aliases: Annotated[list[Name], Field(max_length=limits.LIST_ITEMS)] = []
    """Other names of this turn. One that shares any of them, in any session, is the same turn."""

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        said = [part.text for part in self.parts if part.kind not in TOOL_KINDS]
        if not any(map(str.strip, (self.user, self.assistant, *said))):
            raise ValueError("a turn needs `user` or `assistant` text")
        return self


class _TranscriptTurn(NewTurn):
    """A turn that was read from `records`, whose own limit is the only one on its length."""

    files: list[str] = []
    parts: list[NewPart] = []
    pages: list[NewPage] = []


class IngestRequest(ProjectRequest):
    session_id: Name | None = None
    source: Name | None = None
    """The client, such as `claude-code`."""
    turns: Annotated[list[SkipValidation[NewTurn]], Field(max_length=limits.TURNS)] | None = None
    records: (
        Annotated[
            list[Any],
            Field(max_length=limits.RECORDS),
            BeforeValidator(lambda v: v.split("\n") if isinstance(v, str) else v),
        ]
        | None
    ) = None
    """The lines of a Claude Code, Codex or Cursor transcript, as objects or as text."""
    parent_id: Name | None = None
    """The turn that the first of these follows, when a transcript comes in parts."""
    include_forgotten: bool = False
    """Stores turns again that were forgotten."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.turns is None) == (self.records is None):
            raise ValueError("give either `turns` or `records`")
        if self.turns is not None and self.session_id is None:
            raise ValueError("`turns` need a `session_id`")
        return self


async def ingest(database: Database, scope: Scope, request: IngestRequest) -> Ingested:
    turns, skipped = await asyncio.to_thread(_read, scope, request)
    # Before the lock, so that one request of an import is analysed while another is stored.
    every = (passage for turn in turns.values() for passage in passages_of(turn))
    ready = await asyncio.to_thread(analyse, scope.user_id, every)
    async with database.writing(scope.user_id) as db:
        outcomes = await store_turns(
            db, scope, list(turns.values()), forgotten_too=request.include_forgotten, ready=ready
        )
    for (index, turn), outcome in zip(turns.items(), outcomes, strict=True):
        if outcome == "forgotten":
            skipped.append(Skipped(index=index, id=turn.id, reason=_FORGOTTEN))
    counts = Counter(outcomes)
    return Ingested(
        stored=counts["stored"],
        updated=counts["updated"],
        duplicates=counts["duplicate"],
        skipped=sorted(skipped, key=lambda skip: skip.index),
        hint=_NO_CONVERSATION if request.records and not (turns or skipped) else None,
    )


def _read(scope: Scope, request: IngestRequest) -> tuple[dict[int, Turn], list[Skipped]]:
    if request.records and (read := read_other_client(request.records, request.session_id)):
        turns, skipped = _of_other_client(scope, request, read)
    elif request.records is not None:
        turns, skipped = read_transcript(request.records, scope.zone, request.session_id)
    else:
        given, skipped = each_valid(NewTurn, request.turns or [], "turns")
        turns = {index: _as_turn(scope, request, new) for index, new in given.items()}
    if first := next(iter(turns.values()), None):
        first.parent_id = first.parent_id or request.parent_id
    return {index: _with_id(redacted(turn)) for index, turn in turns.items()}, skipped


def _of_other_client(
    scope: Scope, request: IngestRequest, read: Read
) -> tuple[dict[int, Turn], list[Skipped]]:
    if not read.session_id:
        raise Invalid.field("session_id", f"these {read.source} records name no session; give one")
    session_id = read.session_id[: limits.NAME_CHARS]
    named = request.model_copy(update={"session_id": session_id, "source": read.source})
    places = list(read.turns)
    given, skipped = each_valid(_TranscriptTurn, list(read.turns.values()), "records")
    turns = {
        places[index]: replace(_as_turn(scope, named, new), parser_version=PARSER_VERSION)
        for index, new in given.items()
    }
    skipped = [skip.model_copy(update={"index": places[skip.index]}) for skip in skipped]
    return turns, read.skipped + skipped


def _as_turn(scope: Scope, request: IngestRequest, new: NewTurn) -> Turn:
    return Turn(
        session_id=request.session_id or "",
        id=new.id,
        at=scope.time(new.at) if new.at else None,
        is_timed=bool(new.at and is_exact(new.at, scope.zone)),
        source=request.source or "api",
        parts=[
            Part("prompt", new.user),
            *(Part(p.kind, excerpt(p.text) if p.kind in TOOL_KINDS else p.text) for p in new.parts),
            Part("reply", new.assistant),
            *(Part("command", command) for command in new.commands),
            *(Part("error", error) for error in new.errors),
        ],
        files=new.files,
        branch=new.branch,
        directory=new.directory,
        parent_id=new.parent_id,
        aliases=new.aliases,
        pages=[Page(page.url, page.title, page.text) for page in new.pages],
    )


def _with_id(turn: Turn) -> Turn:
    return turn if turn.id else replace(turn, id=made_id(turn))
