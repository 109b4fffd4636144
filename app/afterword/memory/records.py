"""Memories as a caller sees them, whole."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from pydantic import BaseModel, Field

from afterword.capture.turns import TOOL_KINDS, Part
from afterword.core import limits
from afterword.core.errors import Invalid, NotFound
from afterword.core.ids import Kind, MemoryId
from afterword.core.requests import Listed, Name, Skipped, UserRequest
from afterword.db.connection import Connection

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
    feedback: dict[str, int] = Field(default={}, exclude_if=lambda counts: not counts)
    """How often it was called `helpful`, `misleading` or `neutral`."""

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
    reply_to: str | None = Field(default=None, exclude_if=lambda anchor: not anchor)
    """A fragment's anchor."""
    source_fragment_ids: list[str] = Field(default=[], exclude_if=lambda ids: not ids)
    """The memories that a fragment drew on."""
    page_ids: list[str] = Field(default=[], exclude_if=lambda ids: not ids)
    """What was read on the web in this turn."""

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


class WebPage(Memory):
    url: str
    title: str
    sources: list[str]
    """The turn in which it was read."""


Whole = Episode | Note | WebPage


class FetchRequest(UserRequest):
    ids: Ids


class Fetched(BaseModel):
    results: list[Whole]
    skipped: list[Skipped]


async def fetch(db: Connection, user_id: str, request: FetchRequest) -> Fetched:
    ids, skipped = await existing(db, user_id, request.ids)
    return Fetched(results=await load(db, user_id, [i.number for i in ids]), skipped=skipped)


async def get(db: Connection, user_id: str, memory_id: str, field: str = "id") -> Whole:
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
          AND m.kind = 'episode'
          AND (o.at, o.id) {direction} (m.at, m.id)
        ORDER BY o.at {order}, o.id {order} LIMIT {most}
    """


async def load(db: Connection, user_id: str, numbers: Sequence[int]) -> list[Whole]:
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
                AS supersedes,
            w.url, w.title, w.body AS page, w.source_id,
            ARRAY(SELECT memory_id FROM web_pages WHERE user_id = $1 AND source_id = m.id
                  ORDER BY 1) AS page_ids,
            {_linked("anchor")} AS anchors, {_linked("source")} AS source_fragment_ids,
            ARRAY(SELECT outcome FROM feedback WHERE user_id = $1 AND memory_id = m.id) AS outcomes
        FROM memories m
        LEFT JOIN projects p ON (p.user_id, p.id) = (m.user_id, m.project_id)
        LEFT JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        LEFT JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        LEFT JOIN web_pages w ON (w.user_id, w.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.id = ANY($2) ORDER BY array_position($2, m.id)
        """,
        user_id,
        numbers,
    )
    makers: dict[str, Callable[[dict[str, Any]], Whole]] = {
        "episode": _episode,
        "note": _note,
        "web": _web_page,
    }
    return [makers[row["kind"]](dict(row, feedback=Counter(row["outcomes"]))) for row in rows]


def _linked(relation: str) -> str:
    """SQL for the ids of what the fragment `m` is linked to."""
    return f"""ARRAY(
        SELECT left(t.kind, 1) || ':' || t.id
        FROM fragment_links l JOIN memories t ON (t.user_id, t.id) = ($1, l.target_id)
        WHERE (l.user_id, l.memory_id, l.relation) = ($1, m.id, '{relation}') ORDER BY l.target_id
    )"""


def page_text(url: str, title: str, body: str) -> str:
    return f"{title}\n{url}\n{body}".strip()


def note_text(hook: str, body: str) -> str:
    """A note as one text. A hook that only repeats the body's opening is left out."""
    return (
        body if " ".join(body[:1000].split()).startswith(hook.rstrip("…")) else f"{hook}\n\n{body}"
    )


def _id(kind: Kind, number: int | None) -> str | None:
    return None if number is None else str(MemoryId(kind, number))


def _episode(row: dict[str, Any]) -> Episode:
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
        "reply_to": next(iter(row["anchors"]), None),
        "page_ids": [_id("web", number) for number in row["page_ids"]],
    }
    return Episode.model_validate(row | fields)


def _note(row: dict[str, Any]) -> Note:
    fields: dict[str, Any] = {
        "id": _id("note", row["id"]),
        "text": note_text(row["hook"], row["body"]),
        "revisions": json.loads(row["revisions"] or "[]"),
        "supersedes": [_id("note", number) for number in row["supersedes"]],
        "superseded_by": _id("note", row["superseded_by"]),
    }
    return Note.model_validate(row | fields)


def _web_page(row: dict[str, Any]) -> WebPage:
    fields = {
        "id": _id("web", row["id"]),
        "text": page_text(row["url"], row["title"], row["page"]),
        "sources": [_id("episode", row["source_id"])],
    }
    return WebPage.model_validate(row | fields)
