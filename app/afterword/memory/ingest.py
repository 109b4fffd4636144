"""The ingest operation: from a request's turns or records to stored episodes."""

import asyncio
import hashlib
import json
from collections import Counter
from dataclasses import replace
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, SkipValidation, model_validator

from afterword.capture.claude_code.transcript import read_transcript
from afterword.capture.turns import Part, Turn, redacted
from afterword.core import limits
from afterword.core.requests import (
    Name,
    ProjectRequest,
    Skipped,
    Strict,
    TimeText,
    each_valid,
)
from afterword.core.scope import Scope
from afterword.db.connection import Database
from afterword.memory.episodes import store_turns

_FORGOTTEN = "this turn was forgotten, and is not stored again"
_NO_CONVERSATION = "The records hold no Claude Code conversation."

Texts = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class NewTurn(Strict):
    id: Name | None = None
    """Unique in its session. Without one, it is made from the turn's time and text."""
    at: TimeText | None = None
    """When the user spoke. Omitted, it is now."""
    user: str = ""
    assistant: str = ""
    branch: str | None = None
    directory: str | None = None
    parent_id: Name | None = None
    files: Texts = []
    commands: Texts = []
    errors: Texts = []

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not (self.user.strip() or self.assistant.strip()):
            raise ValueError("a turn needs `user` or `assistant` text")
        return self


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
    """A Claude Code transcript's lines, as objects or as text."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.turns is None) == (self.records is None):
            raise ValueError("give either `turns` or `records`")
        if self.turns is not None and self.session_id is None:
            raise ValueError("`turns` need a `session_id`")
        return self


class Ingested(BaseModel):
    stored: int
    updated: int
    duplicates: int
    skipped: list[Skipped]
    hint: str | None = Field(default=None, exclude_if=lambda hint: hint is None)


async def ingest(database: Database, scope: Scope, request: IngestRequest) -> Ingested:
    turns, skipped = await asyncio.to_thread(_read, scope, request)
    async with database.writing(scope.user_id) as db:
        outcomes = await store_turns(db, scope, list(turns.values()))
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
    if request.records is not None:
        turns, skipped = read_transcript(request.records, scope.zone, request.session_id)
    else:
        given, skipped = each_valid(NewTurn, request.turns or [], "turns")
        turns = {index: _as_turn(scope, request, new) for index, new in given.items()}
    return {index: _with_id(redacted(turn)) for index, turn in turns.items()}, skipped


def _as_turn(scope: Scope, request: IngestRequest, new: NewTurn) -> Turn:
    return Turn(
        session_id=request.session_id or "",
        id=new.id,
        at=scope.time(new.at) if new.at else None,
        source=request.source or "api",
        parts=[
            Part("prompt", new.user),
            Part("reply", new.assistant),
            *(Part("command", command) for command in new.commands),
            *(Part("error", error) for error in new.errors),
        ],
        files=new.files,
        branch=new.branch,
        directory=new.directory,
        parent_id=new.parent_id,
    )


def _with_id(turn: Turn) -> Turn:
    """Gives a turn without an id one that a resend will get too."""
    if turn.id:
        return turn
    words = turn.prompt if turn.at and turn.prompt else turn.parts
    basis = json.dumps([turn.at and turn.at.isoformat(), words])
    return replace(turn, id=hashlib.sha256(basis.encode()).hexdigest()[:16])
