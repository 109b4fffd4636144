"""Transcript files as sources: JSON lines of any client, and conversations in plain text."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from itertools import islice
from pathlib import Path
from typing import IO

from afterword.importing.sources import Conversation, Opened, Opener, folder_of_slug, opened
from afterword.text.redaction import left_open
from afterword_hooks import files
from afterword_hooks.agents import reader_for
from afterword_hooks.agents.cursor.reader import CursorReader
from afterword_hooks.files import Json
from afterword_hooks.repository import project_names
from afterword_hooks.transcripts import lines
from afterword_hooks.transcripts.reader import Reader, Stretch

LABELS = {"claude-code": "Claude Code", "codex": "Codex", "cursor": "Cursor", "text": "Plain text"}
_RECORDS_LOOKED_AT = 200
_SPEAKER = re.compile(
    r"(?:#+ *)?(?:\*\*)?(?:(user|human|you|me)|(assistant|agent|ai|claude|codex|cursor|chatgpt))"
    r"(?::\*\*|\*\*:?|:|\s*$) ?(.*)",
    re.IGNORECASE | re.DOTALL,
)
# In Cursor's text transcripts, each opens a block of indented lines.
_CURSOR_ASIDE = re.compile(r"\[(?:Thinking|Tool call|Tool result)\]")
_SPEECH_CHARS = 1_000_000


class _TextReader(CursorReader):
    source = "text"
    pausable = False
    _so_far = ""

    def finish(self, stretch: Stretch) -> None:
        """A copy of the file, under any name, has the same turns after the same ones."""
        self._so_far = files.digest(self._so_far, [item for _, item in stretch.items])
        stretch.aliases.append(f"text:{self._so_far}")
        stretch.places.add(str(self.path))


def transcript(path: Path) -> Conversation | None:
    """None if the file holds no client's records."""
    with opened(path) as (file, _):
        first = islice(lines.records(file), _RECORDS_LOOKED_AT)
        kind = reader_for(record for _, record in first if isinstance(record, dict))
    if kind is None:
        return None

    @contextmanager
    def read(offset: int) -> Iterator[Opened]:
        reader = _reader(kind, path)
        with opened(path) as (file, raw):
            yield Opened(reader, lines.read_stretches(reader, file, offset), raw.tell)

    return _source(path, kind, read)


def text_conversation(path: Path) -> Conversation | None:
    """None unless the user speaks first, after at most a title, and an agent answers."""
    with opened(path) as (file, _):
        start = file.read(100_000).decode("utf-8-sig", "replace").splitlines()
    filled = [line for line in start if line.strip()]
    speakers = list(map(_SPEAKER.match, filled))
    has_title = bool(filled) and filled[0].startswith("# ") and not speakers[0]
    first = next(iter(speakers[has_title:]), None)
    if not (first and first[1] and any(match and match[2] for match in speakers)):
        return None
    kind = CursorReader if "agent-transcripts" in path.parts else _TextReader

    @contextmanager
    def read(_: int) -> Iterator[Opened]:
        reader = _reader(kind, path)
        with opened(path) as (file, raw):
            records = _speeches(file, is_cursors=kind is CursorReader)
            yield Opened(reader, reader.stretches((0, record) for record in records), raw.tell)

    return _source(path, kind, read)


def _source(path: Path, kind: type[Reader], read: Opener) -> Conversation:
    status = path.stat()
    return Conversation(str(path), LABELS[kind.source], status.st_size, status.st_mtime, read)


def _reader(kind: type[Reader], path: Path) -> Reader:
    reader = kind(path, path.name.partition(".")[0][:200])
    if isinstance(reader, CursorReader):
        reader.begun = files.modified(path)
        if owner := next((p.parent for p in path.parents if p.name == "agent-transcripts"), None):
            reader.folder = folder_of_slug(owner.name)
            reader.slug = owner.name
        elif kind is _TextReader:
            # Two files may share a name.
            reader.session = f"{reader.session}-{files.digest(path.resolve())[:8]}"
            reader.folder = str(path.parent) if project_names(path.parent) else None
    return reader


def _speeches(file: IO[bytes], *, is_cursors: bool) -> Iterator[Json]:
    role, said, size = "", list[str](), 0
    in_code = in_aside = False
    text = TextIOWrapper(file, "utf-8-sig", "replace")
    for line in iter(lambda: text.readline(_SPEECH_CHARS), ""):
        speaker = None if in_code else _SPEAKER.match(line)
        if is_cursors and line.strip() not in ("user:", "assistant:"):
            speaker = None
        if speaker or size > _SPEECH_CHARS:
            yield {"role": role, "message": {"content": "".join(said)}}
            said, size = [left_open("".join(said))], 0
        if speaker:
            role, line, in_aside = "user" if speaker[1] else "assistant", speaker[3], False
        if is_cursors and role == "assistant":
            in_aside = bool(_CURSOR_ASIDE.match(line) or (in_aside and line[:1].isspace()))
        in_code ^= line.count("```") % 2 == 1 and not is_cursors
        if not in_aside:
            said.append(line)
        size += len(line)
    text.detach()
    yield {"role": role, "message": {"content": "".join(said)}}
