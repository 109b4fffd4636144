"""Reads Codex's and Cursor's records, with the readers that the hooks use."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from afterword.core.errors import AfterwordError
from afterword.core.json_text import parse_json
from afterword.schemas.replies import Skipped
from afterword_hooks.agents import reader_for

_RECORDS_LOOKED_AT = 20


class Read(NamedTuple):
    source: str
    session_id: str | None
    turns: dict[int, Any]
    """As a request's `turns`, by their place in the records."""
    skipped: list[Skipped]


def read_other_client(records: Sequence[Any], session_id: str | None) -> Read | None:
    """None if the records are Claude Code's, or no client's."""
    first = [record for _, record in _parsed(records[:_RECORDS_LOOKED_AT], [])]
    kind = reader_for(first)
    if kind is None or kind.source == "claude-code":
        return None
    reader = kind(None, session_id)
    turns: dict[int, Any] = {}
    skipped: list[Skipped] = []
    for stretch in reader.stretches(_parsed(records, skipped)):
        index = max(stretch.start, max(turns, default=-1) + 1)
        if stretch.unwanted:
            skipped.append(Skipped(index=index, reason=f"this turn is {stretch.unwanted}"))
        else:
            [turns[index]] = reader.payload(stretch)[1]
    return Read(reader.source, reader.session, turns, skipped)


def _parsed(records: Sequence[Any], skipped: list[Skipped]) -> Iterator[tuple[int, dict[str, Any]]]:
    for index, record in enumerate(records):
        with suppress(AfterwordError):
            record = parse_json(record) if isinstance(record, str) else record
        if isinstance(record, dict):
            yield index, record
        elif not isinstance(record, str) or record.strip():
            skipped.append(Skipped(index=index, reason="a record must be a JSON object"))
