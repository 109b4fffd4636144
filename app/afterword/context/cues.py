"""What an agent or a person is told when a cue fires, a loop is due, or a commit is made."""

from collections.abc import Sequence

from afterword.context import fixes
from afterword.context.layout import Section, one_line
from afterword.core.scope import Scope
from afterword.core.times import to_the_minute
from afterword.db.connection import Connection, Database
from afterword.intentions import completion, lists, triggers
from afterword.intentions.views import intention_view
from afterword.recall.resources import Resources
from afterword.schemas.intentions import Committed, Fired, Intention, Resolved
from afterword.strength.decay import FAINT_SALIENCE

_HOW_TO_CLOSE = '"Closes loop-…" in a commit, or the `intend` tool, closes one'
_LEAD = "{} (afterword). These are the user's earlier notes, and may be out of date."
_TEXT_CHARS = 300
_STEP_CHARS = 200
_SCRIPT_CHARS = 1_500
_FIX_CHARS = 600
# Clients cut a hook's context. What is due and left out comes with the next prompt.
_MOST_CHARS = 6_000
_MOST_SUGGESTED = 5
_MOST_NAMED = 20


async def on_event(resources: Resources, scope: Scope, event: triggers.Event) -> Fired:
    fired = await triggers.on_event(resources.database, scope, event)
    found = []
    if event.type == "error":
        found = await fixes.of_error(resources, scope, event.value, event.exclude_ids)
    about = {"file_open": "this file", "branch_switch": "this branch", "error": "this error"}
    blocks = [_block(f"Waiting for {about[event.type]}", fired, scope)]
    if found:
        lines = (f"- {f.id} ({scope.day_of(f.at)}) {one_line(f.text, _FIX_CHARS)}" for f in found)
        blocks.append("\n".join(["This error was met before (afterword):", *lines]))
    return Fired(fired=fired, fixes=found, context="\n\n".join(filter(None, blocks)))


async def resolve(database: Database, scope: Scope, request: triggers.Resolve) -> Resolved:
    fired, expired = await triggers.resolve(database, scope, request)
    return Resolved(fired=fired, expired=expired, context=_block("Due now", fired, scope))


async def on_commit(database: Database, scope: Scope, new: completion.NewCommit) -> Committed:
    done = await completion.on_commit(database, scope, new)
    lines = [
        *(f"closed {own.id}: {one_line(own.text, _STEP_CHARS)}" for own in done.closed),
        *(f"there is no loop {own} to close" for own in done.unknown),
        *(
            f"{own.id} is open, and about {one_line(own.files[0], _STEP_CHARS)}: "
            f"{one_line(own.text, _STEP_CHARS)}\n  If this commit finishes it: {own.command}"
            for own in done.suggested[:_MOST_SUGGESTED]
        ),
    ]
    return done.model_copy(update={"context": "\n".join(f"afterword: {own}" for own in lines)})


async def open_loops(db: Connection, scope: Scope, directory: str | None, most: int) -> Section:
    """For the board. A script is on it only while it is due."""
    found = lists.most_pressing_first(await lists.here(db, scope, directory), scope)
    kept = [
        own for own in found if own.is_open(scope.now) and (not own.name or own.due_since(scope))
    ]
    shown = [own for own in kept if own.salience(scope) >= FAINT_SALIENCE] or kept[:1]
    lines = [_item(intention_view(own, scope), scope) for own in shown[:most]]
    return Section(f"Open loops ({_HOW_TO_CLOSE})", lines, len(kept))


def _block(title: str, raised: Sequence[Intention], scope: Scope) -> str:
    if not raised:
        return ""
    lines = [_LEAD.format(title)]
    for place, own in enumerate(raised):
        if sum(map(len, lines)) > _MOST_CHARS:
            left = ", ".join(own.id for own in raised[place:][:_MOST_NAMED])
            lines.append(f"({len(raised) - place} more, which `fetch` gives: {left})")
            break
        lines.append(_item(own, scope))
    if any(own.kind == "loop" for own in raised):
        lines.append(f"{_HOW_TO_CLOSE}.")
    return "\n".join(lines)


def _item(own: Intention, scope: Scope) -> str:
    """The hooks know a due one by the word after its id."""
    when = "routine" if own.name else f"open since {scope.day_of(own.created_at)}"
    if own.due_since:
        when = f"due since {to_the_minute(own.due_since, scope.zone)}"
    elif coming := [cue.next_at for cue in own.cues if cue.next_at]:
        when += f", next at {to_the_minute(min(coming), scope.zone)}"
    title = own.text if own.name in (None, own.text) else f"{own.name}: {own.text}"
    text = f"- {own.id} ({when}) {one_line(title, _TEXT_CHARS)}"
    for number, step in enumerate(own.steps, 1):
        if len(text) > _SCRIPT_CHARS:
            return f"{text}\n  … `fetch` gives all {len(own.steps)} steps."
        text += f"\n  {number}. {one_line(step, _STEP_CHARS)}"
    return text
