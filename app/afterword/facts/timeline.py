"""Stores the timeline entries that are sent as such: a caller's own, and git commits."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, SkipValidation, StringConstraints, model_validator

from afterword.capture.turns import tidy, tidy_tags
from afterword.core import limits
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.index import passages, vectors
from afterword.index.passages import Indexed
from afterword.memory import bodies, identities, projects, writer
from afterword.memory.filters import Group
from afterword.schemas.replies import Skipped, left_out_if
from afterword.schemas.requests import (
    Commit,
    Listed,
    Name,
    NotEmpty,
    PathText,
    ProjectRequest,
    Strict,
    Tags,
    TimeText,
    each_valid,
)
from afterword.text.english.personal import is_personal
from afterword.text.redaction import redact
from afterword.text.secrets.rules_0008 import redact_0008

_LONGEST_CHARS = 20_000
_FORGOTTEN = "this entry was forgotten, and is not stored again"
_Text = Annotated[str, StringConstraints(max_length=_LONGEST_CHARS), NotEmpty]
_SHARED = ("at", "group_id", "tags", "files", "author")


class NewEntry(Strict):
    text: _Text | None = None
    """What happened. `content` is another name for it."""
    content: _Text | None = None
    at: TimeText | None = None
    """When. Omitted, it is now."""
    group_id: Group | None = None
    """Omitted, it is judged by the text."""
    tags: Tags = []
    files: Annotated[list[PathText], Field(max_length=limits.LIST_ITEMS), Listed] = []
    commit: Commit | None = None
    author: Name | None = None

    @model_validator(mode="after")
    def _one_text(self) -> Self:
        if self.text and self.content and self.text != self.content:
            raise ValueError("give `text` or `content`, not both")
        return self


class TimelineWrite(NewEntry, ProjectRequest):
    entries: Annotated[list[SkipValidation[NewEntry]], Field(max_length=limits.NOTES)] | None = None
    """Several at once, in place of `text`. The fields beside it are defaults for each entry."""

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.text or self.content) == (self.entries is not None):
            raise ValueError("give either `text` or `entries`")
        if self.commit and self.entries is not None:
            raise ValueError("a `commit` belongs to one entry: put it there")
        return self


class _Item(NewEntry):
    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not (self.text or self.content):
            raise ValueError("an entry needs `text`")
        return self


class Added(BaseModel):
    id: str
    outcome: Literal["created", "unchanged"]


class AddedEntries(BaseModel):
    id: str | None = left_out_if(None)
    """With `outcome`, for a request with one entry."""
    outcome: str | None = left_out_if(None)
    results: list[Added]
    skipped: list[Skipped]


async def add(database: Database, scope: Scope, request: TimelineWrite) -> AddedEntries:
    entries, skipped = await asyncio.to_thread(_read, request)
    results = []
    async with database.writing(scope.user_id) as db:
        project_id = await projects.for_writing(db, scope.user_id, scope.project)
        key = await identities.hash_key(db, scope.user_id)
        for index, (entry, former_text) in entries.items():
            if added := await _add(db, scope, key, project_id, entry, former_text):
                results.append(added)
            else:
                skipped.append(Skipped(index=index, id=entry.commit, reason=_FORGOTTEN))
        if not results:
            await projects.drop_empty(db, scope.user_id)
    single = dict(results[0]) if results and request.entries is None else {}
    return AddedEntries(**single, results=results, skipped=sorted(skipped, key=lambda s: s.index))


def _read(request: TimelineWrite) -> tuple[dict[int, tuple[NewEntry, str]], list[Skipped]]:
    """Returns each redacted entry with its text under the rules of 0008, and those skipped."""
    given: dict[int, NewEntry] = {0: request}
    skipped: list[Skipped] = []
    if request.entries is not None:
        valid, skipped = each_valid(_Item, request.entries, "entries")
        given = {index: _with_shared(entry, request) for index, entry in valid.items()}
    return {
        index: (_redacted(entry), tidy(entry.text or entry.content or "", redact_0008))
        for index, entry in given.items()
    }, skipped


def _redacted(entry: NewEntry) -> NewEntry:
    return entry.model_copy(
        update={
            "text": tidy(entry.text or entry.content or ""),
            "tags": tidy_tags(entry.tags),
            "files": list(map(redact, entry.files)),
            "author": entry.author and redact(entry.author),
        }
    )


def _with_shared(entry: NewEntry, request: TimelineWrite) -> NewEntry:
    omitted = [name for name in _SHARED if not getattr(entry, name)]
    return entry.model_copy(update={name: getattr(request, name) for name in omitted})


def _names(scope: Scope, key: bytes, project_id: int, entry: NewEntry) -> list[bytes]:
    """Returns the entry's identities. A rebase keeps a commit's time and subject, not its hash."""
    at, text = scope.time(entry.at) if entry.at else None, entry.text or ""
    if entry.commit:
        subject = text.partition("\n")[0]
        commit = identities.named(key, "commit", entry.commit)
        authored = identities.named(key, "authored", *scope.project[:1], str(at), subject)
        return [commit, authored] if at else [commit]
    when = at or scope.day_of(scope.now)
    return [identities.named(key, "entry", str(project_id), str(when), text)]


async def _add(
    db: Connection, scope: Scope, key: bytes, project_id: int, entry: NewEntry, former_text: str
) -> Added | None:
    user_id, text = scope.user_id, entry.text or ""
    names = _names(scope, key, project_id, entry)
    former = _names(scope, key, project_id, entry.model_copy(update={"text": former_text}))
    # Only git sends an entry again by itself. A caller who repeats a forgotten one means it.
    known = await identities.known(db, user_id, names + former, forgotten_too=bool(entry.commit))
    if None in known.values():
        return None
    if entry_id := next(iter(known.values()), None):
        if not known.keys() >= set(names):
            await identities.record(db, user_id, dict.fromkeys(names, entry_id))
            await bodies.set_commit(db, user_id, entry_id, entry.commit)
        return Added(id=str(MemoryId("timeline", entry_id)), outcome="unchanged")
    entry_id, at = await writer.new_id(db), scope.time(entry.at) if entry.at else scope.now
    row = writer.MemoryRow(entry_id, "timeline", project_id, at, text, text, chars=len(text))
    await writer.save(db, scope, [replace(row, tags=entry.tags, files=entry.files)])
    guess = not entry.commit and is_personal(text[:2000])
    personal = entry.group_id == "personal" if entry.group_id else guess
    body = bodies.EntryBody(entry_id, text, _precision(scope, entry))
    await bodies.add_entry(
        db, user_id, body, commit=entry.commit, author=entry.author, personal=personal
    )
    entry_passages = passages.passages_of([("mixed", text)])
    await passages.add(db, user_id, [Indexed(entry_id, project_id, entry_passages)])
    await vectors.embed_later(db, user_id, [entry_id])
    await writer.extract_later(db, user_id, [entry_id])
    await identities.record(db, user_id, dict.fromkeys(names, entry_id))
    return Added(id=str(MemoryId("timeline", entry_id)), outcome="created")


def _precision(scope: Scope, entry: NewEntry) -> str:
    is_date = entry.at and scope.time(entry.at) != scope.end_time(entry.at)
    return "day" if is_date else "time"
