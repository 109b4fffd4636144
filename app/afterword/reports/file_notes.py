"""Says which files a decision or a trap concerns."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.core.ids import MemoryId
from afterword.db.connection import Connection, Params, Row
from afterword.facts.note_triggers import SAYS_WHEN
from afterword.index.selection import Selection
from afterword.memory.records import note_text
from afterword.schemas.reports import TaggedNote
from afterword.text.terms import terms_of
from afterword_hooks.patterns import ends_in

_NAMED_FILE = re.compile(r"(?<![\w/.@*:-])[\w./\[\]-]*\w\.[A-Za-z]\w{0,5}(?![\w/(-])")
_NAME_PARTS = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])")
# Many folders have a file of such a name, so the name alone does not say which is meant.
_COMMON_NAME = re.compile(
    r"(?i)(?:(?:src|lib|app)/)?(?:index|main|mod|lib|__init__|types?|utils?|config|settings|package|tsconfig|cargo"
    r"|readme|skill|changelog|page|route)\.\w+"
)
# These are edited for so many reasons that a note on one of them seldom bears on an edit.
_CATCH_ALL = re.compile(
    r"(?i)package\.json|(?:cargo|pyproject)\.toml|go\.mod|(?:readme|changelog|claude|agents)\.md"
)
_ENDING_SEGMENTS = 3
_READ_CHARS = 2_000


class FileNote(NamedTuple):
    view: TaggedNote
    sessions: frozenset[str]
    """The sessions in which it was said."""
    named: list[str]
    """The ends of the paths that its text names."""
    implied: list[str]
    """The ends of the paths that its turns changed, and that are named after its subject."""
    is_weighed: bool
    """A reader has said when it is needed, so only its triggers bring it unasked."""


async def all_of(db: Connection, selection: Selection) -> list[FileNote]:
    """Returns the decisions and traps that concern any file, the latest first."""
    param = Params()
    user = param(selection.user_id)
    rows = await db.fetch(
        f"""
        SELECT m.id, m.at, m.tags, n.hook, n.body, said.sessions, said.changed,
               (m.derived AND said.says_when) IS TRUE AS is_weighed
        FROM memories m JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id), LATERAL (
            SELECT array_agg(DISTINCT turn.session_id) AS sessions,
                   bool_or({SAYS_WHEN}) AS says_when,
                   array_agg(DISTINCT path) FILTER (WHERE path IS NOT NULL) AS changed
            FROM statements s
            JOIN memories turn ON turn.user_id = {user} AND turn.id = s.source_id
            JOIN episodes e ON e.user_id = {user} AND e.memory_id = s.source_id
            LEFT JOIN unnest(e.changed_files) path ON true
            WHERE s.user_id = {user} AND s.memory_id = m.id
              AND turn.at <= coalesce({param(selection.as_of)}::timestamptz, 'infinity')
        ) said
        WHERE {selection.memories(param)} AND m.kind = 'note' AND m.tags && '{{decision,pitfall}}'
        ORDER BY m.at DESC, m.id DESC
        """,
        *param,
    )
    return [note for note in map(_note, rows) if note.named or note.implied]


def about(notes: Sequence[FileNote], path: str) -> list[FileNote]:
    """Returns the notes that concern a file. Those that name it come first."""
    named = [note for note in notes if ends_in(path, note.named)]
    return named + [note for note in notes if note not in named and ends_in(path, note.implied)]


def for_edit(notes: Sequence[FileNote], path: str) -> list[FileNote]:
    """Returns the notes that are worth telling an agent which edits the file, the traps first.

    One that does not name the file mostly says what the agent has just read in it.
    """
    if _CATCH_ALL.fullmatch(posixpath.basename(path.replace("\\", "/"))):
        return []
    named = (note for note in notes if not note.is_weighed and ends_in(path, note.named))
    return sorted(named, key=lambda note: note.view.kind != "pitfall")


def edits_to_report(notes: Sequence[FileNote]) -> list[str]:
    """Returns the ends of the paths for which `for_edit` gives anything."""
    endings = {ending for note in notes if not note.is_weighed for ending in note.named}
    return sorted(end for end in endings if not _CATCH_ALL.fullmatch(posixpath.basename(end)))


def _note(row: Row) -> FileNote:
    text = note_text(row["hook"], row["body"])
    changed = [path.replace("\\", "/") for path in row["changed"] or ()]
    terms = set(terms_of(text[:_READ_CHARS]))
    kind = "decision" if "decision" in row["tags"] else "pitfall"
    return FileNote(
        view=TaggedNote(id=str(MemoryId("note", row["id"])), kind=kind, text=text, at=row["at"]),
        sessions=frozenset(row["sessions"] or ()),
        named=list(dict.fromkeys(_named(text, changed))),
        implied=[_ending(path) for path in changed if _is_named_after(path, terms)],
        is_weighed=row["is_weighed"],
    )


def _named(text: str, changed: Sequence[str]) -> Iterator[str]:
    for name in (found.removeprefix("./") for found in _NAMED_FILE.findall(text[:_READ_CHARS])):
        if not _COMMON_NAME.fullmatch(name):
            yield name
        elif len(meant := [path for path in changed if ends_in(path, [name])]) == 1:
            yield _ending(meant[0])


def _is_named_after(path: str, terms: set[str]) -> bool:
    """Whether the file's name has several words, and the text has them all."""
    if path.endswith(".md"):
        return False
    words = _NAME_PARTS.findall(posixpath.basename(path).partition(".")[0])
    return len(words) > 1 and set(terms_of(" ".join(words))) <= terms


def _ending(path: str) -> str:
    """Returns as little of a path as tells the file from others, so that it holds in any clone."""
    name = posixpath.basename(path)
    return "/".join(path.split("/")[-_ENDING_SEGMENTS:]) if _COMMON_NAME.fullmatch(name) else name
