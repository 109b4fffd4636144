"""Memories as a caller sees them, whole."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

from afterword.capture.turns import TOOL_KINDS, Part
from afterword.core import limits
from afterword.core.errors import Invalid, NotFound
from afterword.core.ids import Kind, MemoryId
from afterword.core.requests import Listed, Name, Skipped, UserRequest
from afterword.db.connection import Connection, Row

Ids = Annotated[list[Name], Field(min_length=1, max_length=limits.IDS), Listed]


class Record(BaseModel):
    id: str
    kind: Kind
    text: str
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    memory_type: str
    importance: float
    tags: list[str]


class Memory(Record):
    uuid: UUID
    created_at: datetime
    updated_at: datetime

    def texts(self) -> list[str]:
        """All that the memory says."""
        return [self.text, *self.tags]


class EpisodePart(BaseModel):
    role: str
    kind: str
    text: str


class Episode(Memory):
    user: str
    assistant: str
    parts: list[EpisodePart]
    """What was said, in order."""
    files: list[str]
    commands: list[str]
    errors: list[str]
    branch: str | None
    directory: str | None
    parent_id: str | None
    """The `turn_id` of the turn that this one follows."""
    source: str
    parser_version: int
    previous_id: str | None
    next_id: str | None

    def texts(self) -> list[str]:
        places = filter(None, (self.branch, self.directory))
        return [*(p.text for p in self.parts), *self.commands, *self.errors, *self.files, *places]


class Revision(BaseModel):
    revision: int
    type: str
    hook: str
    body: str
    memory_type: str
    tags: list[str]
    at: datetime
    replaced_at: datetime


class Note(Memory):
    hook: str
    body: str
    type: str
    revision: int
    revisions: list[Revision]
    """Its earlier states, oldest first."""
    supersedes: list[str]
    superseded_by: str | None

    def texts(self) -> list[str]:
        earlier = (text for r in self.revisions for text in (r.hook, r.body, *r.tags))
        return [*super().texts(), self.body, *earlier]


class FetchRequest(UserRequest):
    ids: Ids


class Fetched(BaseModel):
    results: list[Episode | Note]
    skipped: list[Skipped]


async def fetch(db: Connection, user_id: str, request: FetchRequest) -> Fetched:
    ids, skipped = await existing(db, user_id, request.ids)
    return Fetched(results=await load(db, user_id, [i.number for i in ids]), skipped=skipped)


async def get(db: Connection, user_id: str, memory_id: str, field: str = "id") -> Episode | Note:
    wanted = parse_id(memory_id, field)
    for record in await load(db, user_id, [wanted.number]):
        if record.kind == wanted.kind:
            return record
    raise NotFound(f"{field}: there is no memory {wanted}")


def parse_id(text: str, field: str, *, full: bool = False) -> MemoryId:
    try:
        return MemoryId.parse(text, full=full)
    except ValueError as error:
        raise Invalid.field(field, str(error)) from None


async def existing(
    db: Connection, user_id: str, given: Sequence[str]
) -> tuple[list[MemoryId], list[Skipped]]:
    """The distinct ids that name one of the user's memories, and the rest."""
    parsed, skipped = {}, []
    for index, text in enumerate(given):
        try:
            parsed[index] = MemoryId.parse(text)
        except ValueError as error:
            skipped.append(Skipped(index=index, id=text, reason=str(error)))
    rows = await db.fetch(
        "SELECT kind, id FROM memories WHERE user_id = $1 AND id = ANY($2)",
        user_id,
        [memory_id.number for memory_id in parsed.values()],
    )
    found = {MemoryId(*row) for row in rows}
    skipped += [
        Skipped(index=index, id=given[index], reason="there is no such memory")
        for index, memory_id in parsed.items()
        if memory_id not in found
    ]
    ids = [memory_id for memory_id in dict.fromkeys(parsed.values()) if memory_id in found]
    return ids, sorted(skipped, key=lambda skip: skip.index)


def neighbours(user: str, direction: str, most: int) -> str:
    """SQL for the turns before (`<`) or after (`>`) `m` in its session, nearest first."""
    order = "DESC" if direction == "<" else "ASC"
    return f"""
        SELECT o.id FROM memories o
        WHERE o.user_id = {user} AND o.session_id = m.session_id AND o.kind = 'episode'
          AND (o.at, o.id) {direction} (m.at, m.id)
        ORDER BY o.at {order}, o.id {order} LIMIT {most}
    """


async def load(db: Connection, user_id: str, numbers: Sequence[int]) -> list[Episode | Note]:
    """The memories with these numbers, in that order."""
    rows = await db.fetch(
        f"""
        SELECT m.*, p.name AS project,
            e.turn_id, e.parent_id, e.source, e.branch, e.directory, e.parts, e.parser_version,
            ({neighbours("$1", "<", 1)}) AS previous, ({neighbours("$1", ">", 1)}) AS next,
            n.revision, n.type, n.hook, n.body,
            (SELECT json_agg(r ORDER BY revision) FROM note_revisions r
             WHERE r.user_id = $1 AND r.memory_id = m.id) AS revisions,
            ARRAY(SELECT id FROM memories WHERE user_id = $1 AND superseded_by = m.id ORDER BY id)
                AS supersedes
        FROM memories m
        LEFT JOIN projects p ON (p.user_id, p.id) = (m.user_id, m.project_id)
        LEFT JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        LEFT JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.id = ANY($2) ORDER BY array_position($2, m.id)
        """,
        user_id,
        numbers,
    )
    return [_episode(row) if row["kind"] == "episode" else _note(row) for row in rows]


def note_text(hook: str, body: str) -> str:
    """A note as one text. A hook that only repeats the body's opening is left out."""
    return (
        body if " ".join(body[:1000].split()).startswith(hook.rstrip("…")) else f"{hook}\n\n{body}"
    )


def _id(kind: Kind, number: int | None) -> str | None:
    return None if number is None else str(MemoryId(kind, number))


def _episode(row: Row) -> Episode:
    parts = [Part(*part) for part in json.loads(row["parts"])]
    said = [part for part in parts if part.kind not in TOOL_KINDS]
    fields: dict[str, Any] = {
        "id": _id("episode", row["id"]),
        "text": "\n\n".join(f"{part.role.title()}: {part.text}" for part in said),
        "user": "\n\n".join(part.text for part in said if part.role == "user"),
        "assistant": "\n\n".join(part.text for part in said if part.role == "assistant"),
        "parts": [{"role": part.role, "kind": part.kind, "text": part.text} for part in said],
        "commands": [part.text for part in parts if part.kind == "command"],
        "errors": [part.text for part in parts if part.kind == "error"],
        "previous_id": _id("episode", row["previous"]),
        "next_id": _id("episode", row["next"]),
    }
    return Episode.model_validate(dict(row) | fields)


def _note(row: Row) -> Note:
    fields: dict[str, Any] = {
        "id": _id("note", row["id"]),
        "text": note_text(row["hook"], row["body"]),
        "revisions": json.loads(row["revisions"] or "[]"),
        "supersedes": [_id("note", number) for number in row["supersedes"]],
        "superseded_by": _id("note", row["superseded_by"]),
    }
    return Note.model_validate(dict(row) | fields)
