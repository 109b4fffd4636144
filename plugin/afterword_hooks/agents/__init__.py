"""Each client's transcript, cut into turns and rid of what the server would not keep."""

from __future__ import annotations

from collections.abc import Iterable

from afterword_hooks.agents.claude_code.reader import ClaudeCodeReader
from afterword_hooks.agents.codex.reader import CodexReader, is_codex_record
from afterword_hooks.agents.cursor.reader import CursorReader, is_cursor_record
from afterword_hooks.files import Json
from afterword_hooks.transcripts.reader import Reader

READERS: dict[str, type[Reader]] = {
    reader.source: reader for reader in (ClaudeCodeReader, CodexReader, CursorReader)
}


def reader_for(records: Iterable[Json]) -> type[Reader] | None:
    """By the first record that only one client writes."""
    for record in records:
        if is_codex_record(record):
            return CodexReader
        if is_cursor_record(record):
            return CursorReader
        if "sessionId" in record or ("message" in record and "type" in record):
            return ClaudeCodeReader
    return None
