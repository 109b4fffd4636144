"""Tells which sessions changed a file and why, in whichever clone or worktree."""

import asyncio
import posixpath
import re
from collections.abc import Sequence
from typing import Annotated

from afterword.capture.turns import Part, final_reply, stored_parts
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params, Row
from afterword.extraction.english import prose
from afterword.index.selection import Selection
from afterword.intentions import matches, rows
from afterword.memory import project_names, projects
from afterword.reports import file_notes
from afterword.schemas.replies import Limit, page_of
from afterword.schemas.reports import FileChange, FileHistory
from afterword.schemas.requests import Name, NotEmpty, PathText, ProjectRequest, TimeText
from afterword_hooks.patterns import ends_in

_LINE_CHARS = 160
_LEAST_WORDS = 4
_TURNS_READ = 3
_HEADING = re.compile(r"^#+ +(?:Plan: *)?(.+)", re.MULTILINE)


class HistoryRequest(ProjectRequest):
    path: Annotated[PathText, NotEmpty]
    """From the project's root, or absolute. If no file has that path, a path's end is enough."""
    as_of: TimeText | None = None
    """Hides what happened later."""
    limit: Limit = 20
    cursor: Name | None = None


async def history(db: Connection, scope: Scope, request: HistoryRequest) -> FileHistory:
    """Lists the sessions that changed the file, the latest first."""
    project_ids, hint = await projects.for_reading(db, scope)
    as_of = scope.end_time(request.as_of) if request.as_of else None
    selection = Selection(scope.user_id, project_ids, as_of=as_of)
    changes = await _changes(db, selection, posixpath.basename(request.path.replace("\\", "/")))
    known = await rows.roots(db, scope, project_ids)
    ran_in = {matches.place_of(row["directory"], ()).given for row in changes if row["directory"]}
    folders = [*known, *sorted(ran_in, key=len)]
    roots = [folder for folder in folders if not project_names.is_container(folder)]

    def from_root(path: str) -> str:
        place = matches.place_of(path, roots)
        return place.relative or place.given

    wanted = from_root(request.path)
    placed = [(from_root(row["path"]), row) for row in changes]
    same = [(path, row) for path, row in placed if path == wanted]
    sessions: dict[tuple[str, str], list[Row]] = {}
    for path, row in same or [(path, row) for path, row in placed if ends_in(path, [wanted])]:
        sessions.setdefault((row["session_id"], path), []).append(row)
    page = page_of(list(sessions.items()), request.limit, request.cursor)
    notes = file_notes.about(await file_notes.all_of(db, selection), wanted)
    return FileHistory(
        path=wanted,
        results=[await _change(db, scope, path, turns) for (_, path), turns in page.results],
        total=len(sessions),
        notes=[note.view for note in notes],
        cursor=page.cursor,
        hint=hint,
    )


async def _changes(db: Connection, selection: Selection, name: str) -> list[Row]:
    """Returns each change to a file of this name, the latest first."""
    param = Params()
    ending = param(f"/{name}")
    return await db.fetch(
        rf"""
        SELECT m.id, m.session_id, m.at, e.branch, e.directory, path
        FROM memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id),
             unnest(e.changed_files) path
        WHERE {selection.memories(param)} AND NOT m.undone
          AND right('/' || replace(path, E'\\', '/'), length({ending})) = {ending}
        ORDER BY m.at DESC, m.id DESC
        """,
        *param,
    )


async def _change(db: Connection, scope: Scope, path: str, turns: Sequence[Row]) -> FileChange:
    """The session's first change gives the reason, since its later ones mostly mend that."""
    first, last = turns[-1], turns[0]
    found = await db.fetch(
        """
        SELECT e.parts
        FROM memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        WHERE m.user_id = $1 AND m.session_id = $2 AND (m.at, m.id) <= ($3, $4)
        ORDER BY m.at DESC, m.id DESC LIMIT $5
        """,
        *(scope.user_id, first["session_id"], first["at"], first["id"], _TURNS_READ),
    )
    asked, said = await asyncio.to_thread(_reason, [row[0] for row in found], path)
    return FileChange(
        session_id=first["session_id"],
        path=path,
        at=last["at"],
        branch=last["branch"],
        turn_ids=list(dict.fromkeys(str(MemoryId("episode", row["id"])) for row in turns[::-1])),
        asked=_line(asked),
        said=_line(said) or None,
    )


def _reason(columns: Sequence[str], path: str) -> tuple[str, str]:
    """Returns the request and the agent's word on the file. The change's own turn comes first."""
    turns = list(map(stored_parts, columns))
    requests = list(map(_request, turns))
    # After a bare "yes" or "go on", the request is in a turn before.
    asked = next((text for text in requests if len(text.split()) >= _LEAST_WORDS), "")
    sentences = prose.sentences_of(final_reply(turns[0]) if turns else "")
    naming = (
        sentence.text
        for sentence in sentences
        if _names(sentence.text, path) and len(sentence.text.split()) > _LEAST_WORDS
    )
    asked = asked or next(filter(None, requests), "")
    # A turn that a notice set off has no request, so the reply's opening stands in for one.
    opening = "" if asked else " ".join(sentence.text for sentence in sentences[:2])
    return asked, next(naming, opening)


def _names(sentence: str, path: str) -> bool:
    """Whether it speaks of this file, and not of a namesake, or of a command that was run on it."""
    outside = "`".join(
        piece
        for place, piece in enumerate(sentence.split("`"))
        if not (place % 2 and " " in piece.replace(posixpath.basename(path), ""))
    )
    name = re.escape(posixpath.basename(path))
    named = re.findall(rf"(?<![\w./@-])(?:\.+/)*((?:[\w.@-]*/)*{name})\b", outside)
    return any(ends_in(path, [one]) or ends_in(one, [path]) for one in named)


def _request(parts: Sequence[Part]) -> str:
    """Returns the title of the plan that the turn carried out, or else the user's words."""
    plan = next((part.text for part in parts if part.kind == "plan"), "")
    if title := _HEADING.search(plan):
        return f"The plan “{title[1].strip()}”"
    return next((part.text for part in parts if part.kind == "prompt"), plan)


def _line(text: str) -> str:
    line = " ".join(text[: 10 * _LINE_CHARS].split())
    return line if len(line) <= _LINE_CHARS else f"{line[: _LINE_CHARS - 1]}…"
