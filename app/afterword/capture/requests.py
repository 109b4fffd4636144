"""Makes redacted turns of an ingest request's `turns` or `records`.

Records are read by the plugin's readers, which the hooks and the importer also use.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from afterword.capture.attribution import attributed
from afterword.capture.turns import Part, Turn, derived_id, redacted
from afterword.core import limits
from afterword.core.errors import AfterwordError, Invalid
from afterword.core.json_text import parse_json
from afterword.core.scope import Scope
from afterword.core.times import is_exact
from afterword.schemas.replies import Skipped
from afterword.schemas.requests import each_valid
from afterword.schemas.turns import TOOL_KINDS, IngestRequest, NewTurn, TranscriptTurn
from afterword.text.redaction import redact
from afterword_hooks import agents
from afterword_hooks.files import Json
from afterword_hooks.transcripts.reader import ERROR_LINE, PARSER_VERSION, Reader, Stretch
from afterword_hooks.transcripts.web import Page

# A transcript's client is told from this many of its first records.
_RECOGNISED_RECORDS = 20
# A longer command or output keeps this much of its start, of its end, and of its error lines.
_EXCERPT_CHARS = 1_500


def read_request(scope: Scope, request: IngestRequest) -> tuple[dict[int, Turn], list[Skipped]]:
    """Returns the turns by their index in the request, and the items that could not be used."""
    if request.records is not None:
        turns, skipped = read_records(scope, request.records, request.session_id)
    else:
        version = request.parser_version
        model = TranscriptTurn if version else NewTurn
        valid, skipped = each_valid(model, request.turns or [], "turns", may_be_none=bool(version))
        session_id, source = request.session_id or "", request.source or "api"
        turns = {
            index: _as_turn(scope, sent, session_id, source, version)
            for index, sent in valid.items()
        }
    if first := next(iter(turns.values()), None):
        first.parent_id = first.parent_id or request.parent_id
    return {i: attributed(_with_id(redacted(turn))) for i, turn in turns.items()}, skipped


def read_records(
    scope: Scope, records: Sequence[Any], session_id: str | None = None
) -> tuple[dict[int, Turn], list[Skipped]]:
    """Reads a transcript's records, each an object or a line of JSON, into unredacted turns.

    `session_id` serves the records that name no session.
    """
    reader = _reader_of(scope, records, session_id)
    skipped: list[Skipped] = []
    stretches: dict[int, Stretch] = {}
    index = -1
    for stretch in reader.stretches(_parsed(records, skipped)):
        # Some readers give each stretch the same start.
        index = max(stretch.start, index + 1)
        if stretch.unwanted:
            skipped.append(Skipped(index=index, reason=f"this turn is {stretch.unwanted}"))
        elif stretch.items:
            stretches[index] = stretch
    indexes = list(stretches)
    payloads = [reader.payload(stretch) for stretch in stretches.values()]
    valid, invalid = each_valid(TranscriptTurn, payloads, "records")
    turns = {}
    for place, sent in valid.items():
        if not (session := stretches[indexes[place]].session or reader.session):
            cause = f"these {reader.source} records name no session; give one"
            raise Invalid.field("session_id", cause)
        session = session[: limits.NAME_CHARS]
        turn = _as_turn(scope, sent, session, reader.source, reader.parser_version)
        turns[indexes[place]] = replace(turn, parser_version=PARSER_VERSION)
    skipped += [skip.model_copy(update={"index": indexes[skip.index]}) for skip in invalid]
    skipped += [
        Skipped(index=offset, id=record_id and record_id[: limits.NAME_CHARS], reason=reason)
        for offset, reason, record_id in reader.skipped
    ]
    return turns, sorted(skipped, key=lambda skip: skip.index)


def _reader_of(scope: Scope, records: Sequence[Any], session_id: str | None) -> Reader:
    """Records that no client recognises go to the first client's reader, which says why not."""
    first = (record for _, record in _parsed(records[:_RECOGNISED_RECORDS], []))
    recognised = agents.reader_for(record for record in first if isinstance(record, dict))
    reader = (recognised or agents.adapters()[0].reader_class())(None, session_id)
    reader.is_verbatim, reader.lookahead, reader.check_time = True, math.inf, scope.time
    return reader


def _parsed(records: Sequence[Any], skipped: list[Skipped]) -> Iterator[tuple[int, Json | bytes]]:
    """Yields each record with its index, and a line that is none as bytes. Adds to `skipped`."""
    for index, item in enumerate(records):
        if isinstance(item, str) and not item.strip(" \t\r\n\ufeff"):
            continue
        try:
            record = parse_json(item) if isinstance(item, str) else item
            reason = "a record must be a JSON object"
        except AfterwordError as error:
            record, reason = None, str(error)
        if isinstance(record, dict):
            yield index, record
        else:
            skipped.append(Skipped(index=index, reason=reason))
            if isinstance(item, str):
                yield index, item.encode(errors="replace")


def _as_turn(
    scope: Scope, sent: NewTurn, session_id: str, source: str, parser_version: int
) -> Turn:
    """A reader that states its `parser_version` has exact times, and gives a tool's text once."""
    parts = [
        Part(part.kind, _excerpt(part.text) if part.kind in TOOL_KINDS else part.text)
        for part in sent.parts
    ]
    return Turn(
        session_id=session_id,
        id=sent.id,
        at=scope.time(sent.at) if sent.at else None,
        is_timed=bool(parser_version or (sent.at and is_exact(sent.at, scope.zone))),
        source=source,
        parts=[
            *([Part("prompt", sent.user)] if sent.user else []),
            *(_without_repeats(parts) if parser_version else parts),
            *([Part("reply", sent.assistant)] if sent.assistant else []),
            *(Part("command", command) for command in sent.commands),
            *(Part("error", error) for error in sent.errors),
        ],
        files=list(dict.fromkeys(sent.files + sent.changed_files)),
        changed_files=sent.changed_files,
        undone=sent.undone,
        branch=sent.branch,
        directory=sent.directory,
        parent_id=sent.parent_id,
        copy_of=sent.copy_of if isinstance(sent, TranscriptTurn) else None,
        was_part_of=sent.was_part_of if isinstance(sent, TranscriptTurn) else None,
        parser_version=parser_version,
        aliases=sent.aliases,
        pages=[Page(page.url, page.title, page.text) for page in sent.pages],
    )


def _excerpt(text: str) -> str:
    # Redaction comes first, because a cut could split a secret from what shows it to be one.
    text = redact(text)
    if len(text) <= 3 * _EXCERPT_CHARS:
        return text
    middle = text[_EXCERPT_CHARS:-_EXCERPT_CHARS].splitlines()
    errors = dict.fromkeys(line[:300] for line in middle if ERROR_LINE.search(line[:300]))
    kept = (text[:_EXCERPT_CHARS], "\n".join(errors)[:_EXCERPT_CHARS], text[-_EXCERPT_CHARS:])
    return "\n[…]\n".join(filter(None, kept))


def _without_repeats(parts: list[Part]) -> list[Part]:
    """Drops each command or error that redaction and cutting made equal to an earlier one."""
    kept, seen = [], set()
    for part in parts:
        if part.kind not in TOOL_KINDS:
            kept.append(part)
        elif (part := Part(part.kind, part.text.strip())) not in seen:
            seen.add(part)
            kept.append(part)
    return kept


def _with_id(turn: Turn) -> Turn:
    return turn if turn.id else replace(turn, id=derived_id(turn))
