"""The operations on notes: remember one or a batch, and change one."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from typing import Annotated, NamedTuple, Self

from pydantic import BaseModel, Field, SkipValidation, StringConstraints, model_validator

from afterword.capture.legacy_redaction import as_upgraded
from afterword.capture.turns import tidy, tidy_tags
from afterword.core import limits
from afterword.core.errors import Conflict, Forbidden, Invalid, NotFound
from afterword.core.ids import MemoryId, number_in
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.facts import briefing, edits
from afterword.inference.protocols import Embeds
from afterword.memory import identities, level_texts, note_rows, projects, records, writer
from afterword.memory.importance import DEFAULT_TYPE, AnyMemoryType
from afterword.memory.level_texts import LevelTexts
from afterword.memory.note_rows import Embedded, EmbeddedBy, NoteState, NoteType, Wording
from afterword.memory.records import require_revision
from afterword.schemas.memories import Fact
from afterword.schemas.replies import Skipped
from afterword.schemas.requests import (
    Name,
    NotEmpty,
    Number,
    PathText,
    ProjectRequest,
    Tags,
    TimeText,
    any_case,
    each_valid,
)
from afterword.schemas.writes import NoteOutcome, Remembered
from afterword.strength import counters
from afterword.text.redaction import redact
from afterword.text.secrets.rules_0008 import redact_0008

# A note is embedded before the reply, up to this many passages. The worker does the rest.
_PASSAGES_AT_ONCE = 8
_Hook = Annotated[str, StringConstraints(max_length=limits.PATH_CHARS)]


class NoteChange(ProjectRequest):
    content: Annotated[str, NotEmpty] | None = None
    """The note's text. `body` is another name for it."""
    hook: _Hook | None = None
    """A one-line index entry of about 120 characters. An empty one is the first sentence again."""
    body: Annotated[str, NotEmpty] | None = None
    type: Annotated[NoteType, any_case(NoteType)] | None = None
    """`project` by default. A `user` note is global unless it names a project."""
    memory_type: AnyMemoryType | None = None
    tags: Tags | None = None
    at: TimeText | None = None
    levels: LevelTexts | None = None
    """What to show as it fades, in place of the summariser's. A new text drops them."""
    pinned: bool | None = None

    @model_validator(mode="after")
    def _one_text(self) -> Self:
        if self.content and self.body and self.content != self.body:
            raise ValueError("give `content` or `body`, not both")
        return self

    def wording(self, old: Wording | None = None, rules: Callable[[str], str] = redact) -> Wording:
        """Returns the redacted wording, with what the request leaves out taken from `old`."""
        hook = old.own_hook if old else None
        if self.hook is not None:
            hook = " ".join(tidy(self.hook, rules).split()) or None
        body = tidy(self.content or self.body or "", rules) or (old.body if old else hook)
        return Wording(body or "", hook)

    def clean_tags(self) -> list[str]:
        return tidy_tags(self.tags or [])


class NoteEdit(NoteChange):
    if_revision: Annotated[int, Field(ge=1), Number] | None = None
    """The `revision` that was read. If the note has changed since, the reply is a 409."""


class NewNote(NoteChange):
    hook: Annotated[_Hook, NotEmpty] | None = None
    """A one-line index entry of about 120 characters. By default, the first sentence."""
    supersedes: Name | None = None
    """The id of a note or a fact that this one replaces."""
    origin: PathText | None = None
    """The file that it came from. The same one updates its note, unless that was forgotten."""
    include_forgotten: bool = False

    @model_validator(mode="after")
    def _has_text(self) -> Self:
        if not (self.content or self.body or self.hook):
            raise ValueError("give `content`, or `hook` and `body`")
        return self


class NoteBatch(ProjectRequest):
    memories: Annotated[list[SkipValidation[NewNote]], Field(max_length=limits.NOTES)]


class RememberedItem(Remembered):
    index: int


class RememberedBatch(BaseModel):
    results: list[RememberedItem]
    skipped: list[Skipped]


class _FactState(NamedTuple):
    """What a note that supersedes a fact needs to know of it."""

    id: int
    project_id: int
    at: datetime
    superseded_by: int | None


async def remember(
    database: Database, embedder: Embeds | None, scope: Scope, note: NewNote
) -> Remembered:
    wording, embedded = await _prepare(note, embedder)
    async with database.writing(scope.user_id) as db:
        return await _remember(db, scope, note, wording, embedded)


async def remember_batch(database: Database, scope: Scope, batch: NoteBatch) -> RememberedBatch:
    """Stores many notes. They are found by their words at once, and embedded by the worker."""
    notes, skipped = await asyncio.to_thread(each_valid, NewNote, batch.memories, "memories")
    wordings = await asyncio.to_thread(lambda: [note.wording() for note in notes.values()])
    results = []
    async with database.writing(scope.user_id) as db:
        if batch.project:
            # An ambiguous name fails the batch, in place of skipping each of its notes.
            await projects.in_full(db, scope.user_id, batch.project, "project")
        for (index, given), wording in zip(notes.items(), wordings, strict=True):
            note = given.model_copy(update={"project": given.project or batch.project})
            try:
                if note.user_id not in (None, scope.user_id):
                    raise Forbidden("user_id: a batch is for one user; set it on the batch")
                remembered = await _remember(db, scope, note, wording, {})
                results.append(RememberedItem(index=index, **dict(remembered)))
            except (Conflict, Forbidden, Invalid, NotFound) as error:
                skipped.append(Skipped(index=index, reason=str(error)))
    return RememberedBatch(results=results, skipped=sorted(skipped, key=lambda s: s.index))


async def change(
    database: Database, embedder: Embeds | None, scope: Scope, memory_id: str, edit: NoteEdit
) -> Remembered:
    """Sets the fields of a note that are given, and keeps the rest."""
    async with database.writing(scope.user_id) as db:
        old = await _note(db, scope, memory_id)
        if old.superseded_by == old.id:
            raise Conflict(f"{memory_id} was retired by an upgrade; pin it to bring it back")
        if old.superseded_by and not old.inferred_end:
            raise Conflict(f"{memory_id} was superseded by n:{old.superseded_by}; change that one")
        await require_revision(db, scope.user_id, memory_id, edit.if_revision)
        wording, embedded = await _prepare(edit, embedder, old.wording)
        new = replace(
            _with_labels(old, edit, scope),
            wording=wording,
            tags=old.tags if edit.tags is None else edit.clean_tags(),
        )
        if edit.project:
            project_id = await projects.for_writing(db, scope.user_id, [edit.project])
            new = replace(new, project_id=project_id)
        if new != old:
            await edits.save(db, scope, old, new, embedded)
        if new.wording != old.wording and not edit.at:
            await counters.refresh(db, scope, new.id)
        await writer.unmerge_outdated(db, scope.user_id, new.id)
        marked = await _set_pin_and_levels(db, scope, new.id, edit)
        return _reply(new, "updated" if new != old or marked else "unchanged")


async def _set_pin_and_levels(db: Connection, scope: Scope, note_id: int, note: NoteChange) -> bool:
    """Sets what is no part of a revision, and says whether that changed anything."""
    changed = False
    if note.pinned is not None:
        changed = await edits.set_pin(db, scope, note_id, pinned=note.pinned)
    if note.levels:
        texts = note.levels.clean()
        changed |= await level_texts.store(db, scope.user_id, note_id, texts, given=True)
    return changed


async def _prepare(
    note: NoteChange, embedder: Embeds | None, old: Wording | None = None
) -> tuple[Wording, Embedded]:
    wording = await asyncio.to_thread(note.wording, old)
    if embedder is None:
        return wording, {}
    passages = await asyncio.to_thread(wording.passages)
    texts = [passage.text for passage in passages[:_PASSAGES_AT_ONCE]]
    # What a provider does not embed in time is left to the worker.
    vectors = await embedder.passages_now(texts) or []
    return wording, EmbeddedBy(embedder.name, dict(zip(texts, vectors, strict=False)))


async def _remember(
    db: Connection, scope: Scope, note: NewNote, wording: Wording, embedded: Embedded
) -> Remembered:
    store = _store_from_file if note.origin else _store
    reply = await store(db, scope, note, wording, embedded)
    await _set_pin_and_levels(db, scope, number_in(reply.id), note)
    return reply


async def _store_from_file(
    db: Connection, scope: Scope, note: NewNote, wording: Wording, embedded: Embedded
) -> Remembered:
    user_id, key = scope.user_id, await identities.hash_key(db, scope.user_id)
    origin = identities.named(key, "origin", str(note.origin))
    version = identities.named(key, "origin", str(note.origin), wording.text)
    former = identities.named(key, "origin", str(note.origin), note.wording(rules=redact_0008).text)
    known = await identities.known(
        db, user_id, (origin, version, former), forgotten_too=not note.include_forgotten
    )
    if None in known.values():
        raise Conflict("origin: this note was forgotten, and is not stored again")
    chain = await _succession(db, scope, f"n:{known[origin]}") if origin in known else []
    old = next(reversed(_notes_in(chain)), None)
    # A text that was read before must not undo a correction that was made since.
    if old and (version in known or former in known):
        return _reply(old, "unchanged")
    if old:
        new = _with_labels(replace(old, wording=wording), note, scope)
        await edits.save(db, scope, old, new, embedded)
    reply = _reply(old, "updated") if old else await _store(db, scope, note, wording, embedded)
    note_id = number_in(reply.id)
    await identities.record(db, user_id, {origin: note_id, version: note_id})
    return reply


async def _store(
    db: Connection, scope: Scope, note: NewNote, wording: Wording, embedded: Embedded
) -> Remembered:
    user_id = scope.user_id
    chain = await _succession(db, scope, note.supersedes) if note.supersedes else []
    # A resend of this request must not undo a correction that came after it.
    upgraded = await asyncio.to_thread(note.wording, None, as_upgraded)
    texts = (wording.text, upgraded.text)
    for earlier in _notes_in(chain[1:-1]):
        if earlier.wording.text in texts:
            return _reply(earlier, "unchanged")
    replaced = chain[-1] if chain else None
    project_id = await _project_for(db, scope, note, replaced)
    outcome: NoteOutcome = "unchanged"
    old = await note_rows.by_text(db, user_id, project_id, wording)
    if old is None and upgraded != wording:
        old = await note_rows.by_text(db, user_id, project_id, upgraded)
    if old is None and wording.own_hook and not (replaced or note.origin):
        old = await note_rows.by_hook(db, user_id, project_id, wording.own_hook)
        outcome = "updated"
    if old is None:
        outcome = "created"
        note_id = await writer.new_id(db)
        new = NoteState(note_id, project_id, wording, "project", DEFAULT_TYPE, [], scope.now)
        if isinstance(replaced, NoteState):
            new = replace(new, type=replaced.type, memory_type=replaced.memory_type)
    else:
        new = replace(old, wording=wording, at=scope.now) if outcome == "updated" else old
    new = _with_labels(new, note, scope)
    if replaced and not briefing.tagged_kind(new.tags):
        kind = await briefing.kind_of(db, user_id, replaced.id)
        new = replace(new, tags=[*new.tags, kind]) if kind else new
    if new != old:
        await edits.save(db, scope, old, new, embedded)
    if outcome == "unchanged" and not (note.at or note.origin):
        # A note that was worth saying again fades from now.
        await counters.refresh(db, scope, new.id)
        await writer.unmerge_outdated(db, user_id, new.id)
    if replaced and replaced.id != new.id:
        # A fact cannot end before it began, even if the note is an older one.
        at = new.at if isinstance(replaced, NoteState) else max(new.at, replaced.at)
        await edits.supersede(db, scope, replaced.id, new.id, at)
        outcome = "superseded"
    return _reply(new, outcome)


def _with_labels(note: NoteState, given: NoteChange, scope: Scope) -> NoteState:
    return replace(
        note,
        type=given.type or note.type,
        memory_type=given.memory_type or note.memory_type,
        tags=list(dict.fromkeys(note.tags + given.clean_tags())),
        at=scope.time(given.at) if given.at else note.at,
        derived=False,
    )


async def _project_for(
    db: Connection, scope: Scope, note: NewNote, replaced: NoteState | _FactState | None
) -> int:
    if note.project:
        return await projects.for_writing(db, scope.user_id, [note.project])
    if replaced:
        return replaced.project_id
    names = () if note.type == "user" else scope.project
    return await projects.for_writing(db, scope.user_id, names)


async def _succession(db: Connection, scope: Scope, memory_id: str) -> list[NoteState | _FactState]:
    """Returns a note or a fact, and its successors. The last one holds now."""
    chain: list[NoteState | _FactState] = []
    record = await records.get(db, scope.user_id, memory_id, "supersedes")
    number: int | None = record.number
    while number and all(number != earlier.id for earlier in chain):
        state = await note_rows.by_id(db, scope.user_id, number) or await _fact(db, scope, number)
        if state is None:
            raise Invalid.field("supersedes", f"{record.id} is not a note or a fact")
        chain.append(state)
        number = state.superseded_by
    return chain


def _notes_in(chain: list[NoteState | _FactState]) -> list[NoteState]:
    return [state for state in chain if isinstance(state, NoteState)]


async def _fact(db: Connection, scope: Scope, number: int) -> _FactState | None:
    row = await db.fetchrow(
        """
        SELECT id, project_id, at, superseded_by FROM memories
        WHERE user_id = $1 AND id = $2 AND kind = 'fact'
        """,
        *(scope.user_id, number),
    )
    return _FactState(*row) if row else None


async def _note(db: Connection, scope: Scope, memory_id: str) -> NoteState:
    record = await records.get(db, scope.user_id, memory_id)
    note = await note_rows.by_id(db, scope.user_id, record.number)
    if note is None:
        cure = ". Remember a note that `supersedes` it" if isinstance(record, Fact) else ""
        raise Invalid.field(
            "id", f"{record.id} is not a note, and only a note can be changed{cure}"
        )
    return note


def _reply(note: NoteState, outcome: NoteOutcome) -> Remembered:
    return Remembered(id=str(MemoryId("note", note.id)), outcome=outcome)
