"""Redacts an export's lines as they are read, since this release may know more secrets."""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import UUID

from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import Line
from afterword.lifecycle.derived_secrets import Secrets
from afterword.text.redaction import redact, secrets_in


class RedactedTurn(NamedTuple):
    uuid: UUID
    before: list[str]
    after: list[str]


class Redactions:
    """An id is the file's. A derived memory follows its sources in the file."""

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
        redacted = [self.values[number] for number in source_ids if number in self.values]
        return Secrets((v for values in redacted for v in values), redact) if redacted else None


def _without_mentions(memory: lines.Memory, secrets: Secrets) -> lines.Memory:
    mentions = [mention for mention in memory.mentions if not secrets.show_in(mention.name)]
    return memory.model_copy(update={"mentions": mentions})
