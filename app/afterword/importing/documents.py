"""Makes notes of documents: the memory files that an agent wrote, and any plain text."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from afterword.importing.sources import PLAIN_TEXT, Document, folder_of_slug, opened
from afterword.install.agents import clients
from afterword_hooks import clock, files
from afterword_hooks.agents.adapter import Adapter
from afterword_hooks.files import Json, mapping
from afterword_hooks.private import left_open
from afterword_hooks.shipper import Gate
from afterword_hooks.transcripts import lines

# A longer text becomes several notes, cut at a blank line where there is one.
_NOTE_CHARS = 200_000
_HOOK_CHARS = 300
_TYPES = ("user", "feedback", "project", "reference")
_FRONT_MATTER = re.compile(r"\A\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_PLAIN_FIELD = re.compile(r"^\s*(\w+): *(.+)$", re.MULTILINE)
# In MEMORY.md, such a line only points at a file that is imported itself.
_INDEX_LINE = re.compile(r"^\s*[-*] *\[[^\]]*\]\([^):]+\.md\).*\n?", re.MULTILINE)


def is_memory_file(path: Path) -> bool:
    return any(client.memory_owner(path) for client in clients().values())


def is_text(path: Path) -> bool:
    """Whether the file is valid text. In an unknown encoding, letters would be lost."""
    with opened(path) as (file, _):
        try:
            blocks = iter(lambda: file.read(2**20), b"")
            return not any("\0" in text for text in codecs.iterdecode(blocks, "utf-8"))
        except UnicodeDecodeError:
            return False


def document(path: Path) -> Document:
    size, modified = path.stat().st_size, files.modified(path)
    for client in clients().values():
        if owner := client.memory_owner(path):
            folder = _folder_of_sessions(client.adapter, owner) or folder_of_slug(owner.name)
            return replace(memory_file(path, client.adapter, [folder]), slug=owner.name)
    read = partial(_notes, path, is_memory=False)
    return Document(str(path), PLAIN_TEXT, size, modified, str(path.parent), read)


def memory_file(path: Path, adapter: Adapter, folders: Iterable[str | None]) -> Document:
    """`folders` are those whose sessions write to the file. Without any, all sessions do."""
    first, *others = sorted(filter(None, folders)) or [""]
    return Document(
        name=str(path),
        label=f"{adapter.label} memory",
        size=path.stat().st_size,
        modified=files.modified(path),
        folder=first or None,
        read=partial(_notes, path, is_memory=True),
        is_memory=True,
        other_folders=tuple(others),
    )


def _folder_of_sessions(adapter: Adapter, owner: Path) -> str | None:
    for path in owner.glob("*.jsonl"):
        reader = adapter.reader_class()()
        with path.open("rb") as file:
            lines.read_head(reader, file)
        if reader.folder:
            return reader.folder
    return None


def _notes(path: Path, *, is_memory: bool) -> Iterator[Json]:
    fields: Json = {}
    default_type = "project" if is_memory else "reference"
    for number, text in enumerate(_pieces(path)):
        if number == 0 and (front := _FRONT_MATTER.match(text)):
            fields = _fields(front[1])
            # Only a memory file's fields are known to say nothing more.
            text = text[front.end() :] if fields and is_memory else text
        if path.name == "MEMORY.md":
            text = _INDEX_LINE.sub("", text)
            text = text if re.search(r"^[^#\s]", text, re.MULTILINE) else ""
        hook = " ".join(str(fields.get("description") or fields.get("title") or "").split())
        if text.strip() or hook:
            kind = str(fields.get("type")).strip().lower()
            at = clock.seconds(str(fields.get("modified") or fields.get("date")))
            yield {
                # A long description stays whole in the text.
                "content": f"{hook}\n\n{text}" if len(hook) > _HOOK_CHARS else text.strip() or hook,
                "hook": hook if 0 < len(hook) <= _HOOK_CHARS else None,
                "type": kind if kind in _TYPES else default_type,
                "at": clock.iso(at or files.modified(path)),
                "origin": files.digest(path.resolve(), number),
            }


def _pieces(path: Path) -> Iterator[str]:
    with opened(path) as (file, _), TextIOWrapper(file, "utf-8-sig", "replace") as text:
        held = ""
        while more := text.read(_NOTE_CHARS):
            held += more
            if len(held) > _NOTE_CHARS:
                ends = (held.rfind(end, 0, _NOTE_CHARS) for end in ("\n\n", "\n", " "))
                cut = next((end for end in ends if end > _NOTE_CHARS // 2), _NOTE_CHARS)
                yield held[:cut]
                held = left_open(held[:cut]) + held[cut:]
        yield held


def _fields(front_matter: str) -> dict[str, Any]:
    try:
        fields = mapping(yaml.load(front_matter, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        # A model wrote it, and a description with a colon in it is not YAML.
        return dict(_PLAIN_FIELD.findall(front_matter))
    every = mapping(fields.get("metadata")) | fields
    return {name: value for name, value in every.items() if isinstance(value, str)}


class Placement(NamedTuple):
    project: list[str]
    refusal: str | None


def project_of(document: Document, gate: Gate) -> Placement:
    """Finds a document's project, and applies the user's rules to it.

    Outside a repository, a memory file belongs to its folder, and a plain text to no project.
    A memory file that several projects share belongs to none, and stays out if one of them does.
    """
    folders = (document.folder, *document.other_folders)
    placements = [_placement(document, folder, gate) for folder in folders]
    refusal = next(filter(None, (placement.refusal for placement in placements)), None)
    is_shared = len({tuple(placement.project[:1]) for placement in placements}) > 1
    return Placement([] if is_shared else placements[0].project, refusal)


def _placement(document: Document, folder: str | None, gate: Gate) -> Placement:
    rules = gate.rules
    names = gate.projects.names(folder) if folder else []
    if document.is_memory and not names:
        names = list(filter(None, [folder or document.slug]))
    if rules.ignores([document.name]) or (not folder and rules.ignores_slug(document.slug)):
        return Placement(names, "ignored")
    return Placement(names, rules.refusal(folder, names))
