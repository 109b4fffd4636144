"""Parses, checks and redacts the lines of an export file. Its calls block."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import BinaryIO, NamedTuple, TypeVar
from uuid import UUID

from pydantic import ValidationError

from afterword.core import limits
from afterword.core.errors import Invalid
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import End, Header, Line, Row
from afterword.lifecycle.secrets import Secrets
from afterword.schemas.requests import faults_of
from afterword.text.redaction import redact, secrets_in

Shape = TypeVar("Shape", bound=Row)

# A note has its revisions on its line.
_LINE_CHARS = 4 * limits.BODY_BYTES
_BATCH_LINES = 500
_BATCH_CHARS = 4 * 2**20
_TYPE = re.compile(r'\s*\{\s*"type"\s*:\s*"(\w+)"')
_OPENING = f'{{"format":"{lines.FORMAT}"'
_CUT_OFF = "the file is cut off; export or copy it again"


class Batch(NamedTuple):
    """Consecutive lines of one kind."""

    start: int
    """The line number of the first row."""
    rows: list[Line]


def refusal(number: int, cause: str) -> Invalid:
    return Invalid.field(f"line {number}", f"{cause}. Nothing was restored.")


class Reader:
    def __init__(self, file: BinaryIO) -> None:
        file.seek(0)
        start = file.read(4)
        if start.startswith(b"\x1f\x8b"):
            raise refusal(1, "the file is gzipped; unpack it, or use `afterword restore`")
        file.seek(0)
        self._text = io.TextIOWrapper(file, json.detect_encoding(start), newline="\n")
        self._number = 0
        self.redactions = Redactions()
        self.header = self._header()

    def batches(self) -> Iterator[Batch]:
        """Yields the lines after the header, and fails at the end unless the file is whole."""
        batch, chars, count, place = Batch(0, []), 0, 0, 0
        while text := self._next():
            kind = self._kind(text)
            if (position := lines.ORDER.index(kind)) < place:
                raise refusal(self._number, f"a {kind.line} line belongs earlier in the file")
            if position > place or len(batch.rows) >= _BATCH_LINES or chars > _BATCH_CHARS:
                if batch.rows:
                    yield batch
                batch, chars, place = Batch(0, []), 0, position
            row = self._parsed(kind, text)
            if isinstance(row, End):
                return self._require_end(row, count)
            batch = batch._replace(start=batch.start or self._number)
            batch.rows.append(self.redactions.cleaned(row, text))
            chars, count = chars + len(text), count + 1
        raise refusal(self._number, _CUT_OFF)

    def _header(self) -> Header:
        text = self._next()
        try:
            first = json.loads(text)
        except (ValueError, RecursionError):
            if _OPENING.startswith(text[: len(_OPENING)]) and not text.endswith("\n"):
                raise refusal(1, _CUT_OFF) from None
            first = None
        if not isinstance(first, dict) or first.get("format") != lines.FORMAT:
            raise refusal(1, "this is no export of afterword's; for transcripts, use `import`")
        if isinstance(version := first.get("version"), int) and version > lines.VERSION:
            raise refusal(1, f"version {version} of the format needs a newer afterword")
        return self._parsed(Header, text)

    def _require_end(self, end: End, count: int) -> None:
        if end.lines != count:
            raise refusal(self._number, f"{end.lines:,} lines were written, and {count:,} are here")
        if self._next():
            raise refusal(self._number, "more follows the end; restore one file at a time")

    def _next(self) -> str:
        """Returns the next line that is not blank, or an empty string at the end."""
        while True:
            self._number += 1
            try:
                text = self._text.readline(_LINE_CHARS)
            except UnicodeError as error:
                is_cut = "end of data" in str(error) or "truncated" in str(error)
                raise refusal(self._number, _CUT_OFF if is_cut else "it is not UTF-8") from None
            if len(text) == _LINE_CHARS:
                raise refusal(self._number, f"it is over {_LINE_CHARS:,} characters")
            if not text.isspace():
                return text

    def _kind(self, text: str) -> type[Line]:
        try:
            name = found[1] if (found := _TYPE.match(text)) else json.loads(text)["type"]
            return lines.BY_NAME[name]
        except (ValueError, KeyError, TypeError, RecursionError):
            cause = f"expected an object whose `type` is one of {', '.join(lines.BY_NAME)}"
            raise refusal(self._number, cause if text.endswith("\n") else _CUT_OFF) from None

    def _parsed(self, shape: type[Shape], text: str) -> Shape:
        try:
            return shape.model_validate_json(text)
        except ValidationError as error:
            is_cut = error.errors()[0]["type"] == "json_invalid" and not text.endswith("\n")
            cause = _CUT_OFF if is_cut else str(faults_of(error.errors())[0])
            raise refusal(self._number, cause) from None


class RedactedTurn(NamedTuple):
    uuid: UUID
    before: list[str]
    after: list[str]


class Redactions:
    """Redacts lines as they are read, since this release may know more secrets than the file's.

    Ids are the file's. It relies on a derived memory coming after its sources.
    """

    def __init__(self) -> None:
        self.values: dict[int, list[str]] = {}
        """The secrets of each memory that held any."""
        self.turns: dict[int, RedactedTurn] = {}

    def cleaned(self, row: Line, text: str) -> Line:
        """`text` is the line that `row` was parsed from."""
        match row:
            case lines.Memory(derived=False):
                return self._source(row, text)
            case lines.Memory() if secrets := self._of(n for group in row.made_of for n in group):
                clean = row.model_validate_json(text, context=secrets.removed_from)
                return _without_mentions(clean, secrets)
            case lines.StatementLine() if secrets := self._of([row.source_id, *row.context_ids]):
                return row.model_copy(update={"body": secrets.scrubbed(row.body)})
            case lines.Intention() | lines.Skill():
                return row.model_validate_json(text, context=redact)
        return row

    def _source(self, row: lines.Memory, text: str) -> lines.Memory:
        found: list[str] = []

        def redact_and_note(original: str) -> str:
            if (clean := redact(original)) != original:
                found.extend(secrets_in(original))
            return clean

        clean = row.model_validate_json(text, context=redact_and_note)
        if clean == row:
            return row
        self.values[row.id] = found
        if row.episode and clean.episode:
            before, after = ([text for _, text in e.parts] for e in (row.episode, clean.episode))
            self.turns[row.id] = RedactedTurn(row.uuid, before, after)
        levels = [level for level in clean.level_texts if level.given]
        clean = clean.model_copy(update={"level_texts": levels})
        return _without_mentions(clean, Secrets(found, redact))

    def _of(self, source_ids: Iterable[int]) -> Secrets | None:
        redacted = [self.values[source_id] for source_id in source_ids if source_id in self.values]
        return Secrets(chain.from_iterable(redacted), redact) if redacted else None


def _without_mentions(memory: lines.Memory, secrets: Secrets) -> lines.Memory:
    mentions = [mention for mention in memory.mentions if not secrets.show_in(mention.name)]
    return memory.model_copy(update={"mentions": mentions})
