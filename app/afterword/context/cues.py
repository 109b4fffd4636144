"""Words what an agent or a person is told when a cue fires, a loop is due, or a commit is made."""

from collections.abc import Sequence
from dataclasses import replace

from afterword.context import current_notes, fixes
from afterword.context.layout import Section, one_line
from afterword.core.errors import blaming
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.core.times import to_the_minute
from afterword.db.connection import Connection, Database
from afterword.facts import note_triggers
from afterword.facts.briefing import tagged_kind
from afterword.index.selection import Selection
from afterword.intentions import edits, lists, triggers
from afterword.intentions.rows import intention_view
from afterword.memory import projects
from afterword.reports import file_notes
from afterword.schemas.intentions import Committed, Fired, Intention, Resolved
from afterword.schemas.reports import TaggedNote
from afterword.strength.decay import FAINT_SALIENCE

_HOW_TO_CLOSE = '"Closes loop-…" in a commit, or the `intend` tool, closes one'
_LEAD = "{} (afterword). These are the user's earlier notes, and may be out of date."
_SUBJECTS = {"file_open": "file", "file_edit": "file", "branch_switch": "branch", "error": "error"}
_NOTE_NAMES = {"pitfall": "trap"}
_TEXT_CHARS = 300
_STEP_CHARS = 200
_SCRIPT_CHARS = 1_500
_FIX_CHARS = 750
# Clients cut a hook's context. What is due and left out comes with the next prompt.
_MOST_CHARS = 6_000
_MOST_SUGGESTED = 5
_MOST_NAMED = 20


async def on_event(database: Database, scope: Scope, event: triggers.Event) -> Fired:
    is_cue = event.type in _SUBJECTS and not event.as_of
    fired = await triggers.on_event(database, scope, event) if is_cue else []
    found, notes = [], []
    if event.type in ("error", "file_edit", "trigger"):
        async with database.connection() as db:
            project_ids, _ = await projects.for_reading(db, scope)
            as_of = scope.end_time(event.as_of) if event.as_of else None
            selection = Selection(scope.user_id, project_ids, as_of=as_of)
            if event.type == "error":
                others = replace(selection, exclude_session=event.session_id)
                found = await fixes.of_error(db, others, event.value, event.exclude_ids)
            elif event.type == "trigger":
                notes = await _triggered(db, selection, event)
            else:
                notes = await _notes_for_edit(db, selection, event)
    blocks = [_block(f"Waiting for this {_SUBJECTS[event.type]}", fired, scope)] if fired else []
    if found:
        lines = (f"- {f.id} ({scope.day_of(f.at)}) {one_line(f.text, _FIX_CHARS)}" for f in found)
        blocks.append("\n".join(["This error was met before (afterword):", *lines]))
    subject = "step" if event.type == "trigger" else "file"
    blocks += [
        f"A {_NOTE_NAMES.get(note.kind, note.kind)} concerns this {subject} "
        f"(afterword, {note.id}, {scope.day_of(note.at)}): "
        f"{one_line(note.text, _FIX_CHARS)}"
        for note in notes
    ]
    return Fired(fired=fired, fixes=found, notes=notes, context="\n\n".join(blocks))


async def watched_files(db: Connection, user_id: str) -> lists.FileCues:
    cues = await lists.file_cues(db, user_id)
    notes = await file_notes.all_of(db, Selection(user_id))
    on_tools = [
        lists.NoteTrigger(id=str(MemoryId("note", note_id)), **dict(trigger))
        for note_id, given in (await note_triggers.by_note(db, Selection(user_id))).items()
        for trigger in given
        if trigger.on != "prompt"
    ]
    endings = file_notes.edits_to_report(notes)
    return cues.model_copy(update={"edits": endings, "triggers": on_tools})


async def _triggered(
    db: Connection, selection: Selection, event: triggers.Event
) -> list[TaggedNote]:
    """The hook has matched a trigger. Its note may be another project's, or had already."""
    with blaming("value"):
        note_id = MemoryId.parse(event.value).number
    notes = await current_notes.new_to(
        db, selection, [note_id], event.session_id, event.exclude_ids
    )
    return [
        TaggedNote(id=note.id, kind=tagged_kind(note.tags) or "note", text=note.text, at=note.at)
        for note in notes
    ]


async def _notes_for_edit(
    db: Connection, selection: Selection, event: triggers.Event
) -> list[TaggedNote]:
    """Returns the one note that most concerns the file, of those that the session does not have."""
    notes = await file_notes.all_of(db, selection)
    return [
        note.view
        for note in file_notes.for_edit(notes, event.value.strip())
        if note.view.id not in event.exclude_ids and event.session_id not in note.sessions
    ][:1]


async def resolve(database: Database, scope: Scope, request: triggers.Resolve) -> Resolved:
    fired, expired = await triggers.resolve(database, scope, request)
    return Resolved(fired=fired, expired=expired, context=_block("Due now", fired, scope))


async def on_commit(database: Database, scope: Scope, new: edits.NewCommit) -> Committed:
    done = await edits.on_commit(database, scope, new)
    lines = [
        *(f"closed {loop.id}: {one_line(loop.text, _STEP_CHARS)}" for loop in done.closed),
        *(f"there is no loop {loop_id} to close" for loop_id in done.unknown),
        *(
            f"{loop.id} is open, and about {one_line(loop.files[0], _STEP_CHARS)}: "
            f"{one_line(loop.text, _STEP_CHARS)}\n  If this commit finishes it: {loop.command}"
            for loop in done.suggested[:_MOST_SUGGESTED]
        ),
    ]
    return done.model_copy(update={"context": "\n".join(f"afterword: {line}" for line in lines)})


async def open_loops(
    db: Connection, scope: Scope, directory: str | None, most: int, *, is_past: bool = False
) -> Section:
    """Returns the board's section of open loops. A script is in it only while it is due."""
    unended = await lists.in_directory(db, scope, directory, is_past=is_past)
    found = lists.most_pressing_first(unended, scope)
    kept = [
        intention
        for intention in found
        if intention.is_open(scope.now) and (not intention.name or intention.due_since(scope))
    ]
    shown = [
        intention for intention in kept if intention.salience(scope) >= FAINT_SALIENCE
    ] or kept[:1]
    lines = [_item(intention_view(intention, scope), scope) for intention in shown[:most]]
    return Section(f"Open loops ({_HOW_TO_CLOSE})", lines, len(kept))


def _block(title: str, raised: Sequence[Intention], scope: Scope) -> str:
    if not raised:
        return ""
    lines = [_LEAD.format(title)]
    for place, intention in enumerate(raised):
        if sum(map(len, lines)) > _MOST_CHARS:
            left = ", ".join(rest.id for rest in raised[place:][:_MOST_NAMED])
            lines.append(f"({len(raised) - place} more, which `fetch` gives: {left})")
            break
        lines.append(_item(intention, scope))
    if any(intention.kind == "loop" for intention in raised):
        lines.append(f"{_HOW_TO_CLOSE}.")
    return "\n".join(lines)


def _item(intention: Intention, scope: Scope) -> str:
    """Formats one intention. The hooks recognise a due one by the word after its id."""
    when = "routine" if intention.name else f"open since {scope.day_of(intention.created_at)}"
    if intention.due_since:
        when = f"due since {to_the_minute(intention.due_since, scope.zone)}"
    elif coming := [cue.next_at for cue in intention.cues if cue.next_at]:
        when += f", next at {to_the_minute(min(coming), scope.zone)}"
    title = (
        intention.text
        if intention.name in (None, intention.text)
        else f"{intention.name}: {intention.text}"
    )
    text = f"- {intention.id} ({when}) {one_line(title, _TEXT_CHARS)}"
    for number, step in enumerate(intention.steps, 1):
        if len(text) > _SCRIPT_CHARS:
            return f"{text}\n  … `fetch` gives all {len(intention.steps)} steps."
        text += f"\n  {number}. {one_line(step, _STEP_CHARS)}"
    return text
