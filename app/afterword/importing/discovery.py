"""Finds what there is to import: in each client's own folders, or in those that are named."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afterword.core.errors import NotFound
from afterword.importing import cursor_store
from afterword.importing.documents import document, is_memory_file, is_text
from afterword.importing.sources import COMPRESSED, UNREADABLE, Source
from afterword.importing.transcripts import text_conversation, transcript
from afterword_hooks.places import application_folder, claude_folder, codex_folder, cursor_folder

_RECORDS = (".jsonl", ".ndjson")
_PROSE = (".md", ".markdown", ".rst")
_TEXTS = (".txt", *_PROSE)
_DATABASE = ".vscdb"
# Beside a session, these hold what its own file tells already. The rest are no one's notes.
_PASSED_OVER = ("subagents", "tool-results", "node_modules", "workspaceStorage", "site-packages")
_CLIENT_FOLDERS = {".claude": "claude-code", ".codex": "codex", ".cursor": "cursor"}
_HISTORY = {
    "claude-code": ("projects/*/*.jsonl", "projects/*/memory/**/*.md"),
    "codex": ("sessions/**/rollout-*", "archived_sessions/**/rollout-*"),
    "cursor": ("projects/*/agent-transcripts/*", "projects/*/agent-transcripts/*/*"),
}


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    """The oldest first, so that a fork comes after what it was copied from."""
    unread: dict[str, str] = field(default_factory=dict)
    """Files that cannot be used, each with the reason."""


def find(paths: Sequence[Path], clients: Sequence[str]) -> Found:
    for path in paths:
        if not path.exists():
            raise NotFound(f"There is no file or folder {path}.")
    candidates = [own for path in paths for own in _files_of(path.absolute())]
    if not paths:
        candidates = [own for client in clients for own in _history(client)]
    found = Found()
    for path in {path.resolve(): path for path in candidates}.values():
        if _has_plain_twin(path):
            continue
        try:
            sources = _sources_in(path)
        except UNREADABLE as error:
            sources = reason_of(error)
        if isinstance(sources, str):
            found.unread[str(path)] = sources
        else:
            found.sources += sources
    found.sources = sorted(_without_second_copies(found.sources), key=lambda s: s.modified)
    return found


def reason_of(error: Exception) -> str:
    return f"it cannot be read ({getattr(error, 'strerror', None) or error})"


def _history(client: str) -> Iterator[Path]:
    if client == "cursor":
        yield from application_folder("Cursor").glob("User/globalStorage/state.vscdb")
    folders = {"claude-code": claude_folder, "codex": codex_folder, "cursor": cursor_folder}
    yield from _history_in(folders[client](), _HISTORY[client])


def _history_in(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return [path for pattern in patterns for path in folder.glob(pattern) if _is_wanted(path)]


def _files_of(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, below, names in os.walk(path):
        if client := _CLIENT_FOLDERS.get(Path(folder).name):
            # The rest of a client's folder is its plugins, plans and settings.
            history = _history_in(Path(folder), _HISTORY[client])
            if history or Path(folder) != path:
                below.clear()
                yield from history
                continue
        wanted = (name for name in below if name[0] != "." or name in _CLIENT_FOLDERS)
        below[:] = sorted(name for name in wanted if name not in _PASSED_OVER)
        yield from filter(_is_wanted, (Path(folder, name) for name in sorted(names)))


def _suffix(path: Path) -> str:
    return Path(path.stem if path.suffix.lower() in COMPRESSED else path.name).suffix.lower()


def _is_wanted(path: Path) -> bool:
    is_known = _suffix(path) in (*_RECORDS, *_TEXTS, _DATABASE)
    return is_known and path.is_file() and not path.match("agent-*.jsonl")


def _has_plain_twin(path: Path) -> bool:
    """Codex writes to the plain file when a compressed thread is taken up again."""
    return path.suffix == ".zst" and path.with_suffix("").is_file()


def _sources_in(path: Path) -> list[Source] | str:
    """Or why there are none."""
    if not path.is_file():
        return "it is not a regular file"
    if _suffix(path) == _DATABASE:
        return [*cursor_store.chats(path)] or "it holds no chat"
    if _suffix(path) not in _PROSE and (records := transcript(path)):
        return [records]
    if _suffix(path) in (*_RECORDS, ".json"):
        return "it holds no JSON lines of Claude Code, Codex or Cursor"
    if not is_text(path):
        return "it is not UTF-8 or UTF-16 text; if it is text, save it as such"
    return [(None if is_memory_file(path) else text_conversation(path)) or document(path)]


def _without_second_copies(sources: list[Source]) -> list[Source]:
    """A Cursor chat may be in the database and in a transcript. The database has the times."""
    stored = {s.name.rpartition("#")[2] for s in sources if f"{_DATABASE}#" in s.name}
    return [s for s in sources if not (s.label == "Cursor" and Path(s.name).stem in stored)]
