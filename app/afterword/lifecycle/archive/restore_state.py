"""What one restore knows as it goes, and its way of writing rows."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index.selection import GLOBAL
from afterword.lifecycle.archive.lines import Header, Row
from afterword.lifecycle.archive.reader import Redactions
from afterword.memory import writer
from afterword.memory.identities import Key


class Unfit(Exception):
    """A line does not fit the ones before it. The message holds no user's text."""


@dataclass
class Restoring:
    """The caller holds the user's lock. An id is the file's, unless it says `here`."""

    db: Connection
    scope: Scope
    header: Header
    key: Key
    redactions: Redactions
    forgotten_too: bool
    keeps_ids: bool
    """The user has never had a memory, so no id can clash."""
    projects: dict[int, int] = field(default_factory=lambda: {GLOBAL: GLOBAL})
    here: dict[int, int] = field(default_factory=dict)
    """For each memory that is now stored, its id here."""
    new: set[int] = field(default_factory=set)
    twins: set[int] = field(default_factory=set)
    """Those that were stored here by themselves, under another UUID."""
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def user_id(self) -> str:
        return self.scope.user_id

    @property
    def is_exact(self) -> bool:
        """Whether the memory is now just as it was in the exported store."""
        return self.keeps_ids and self.header.whole

    def project(self, project_id: int) -> int:
        if project_id not in self.projects:
            raise Unfit(f"no earlier line has the project {project_id}")
        return self.projects[project_id]

    def supports(self, sources: Sequence[int]) -> bool:
        """Whether what was read from the first of these, with words of the others, is restored.

        A turn that was here before has been read here.
        """
        return all(source in self.here for source in sources) and sources[0] in self.new

    async def insert(self, rows: Iterable[tuple[Row, Mapping[str, Any]]], ending: str = "") -> None:
        """Rows of one table, each with the columns that it lacks or that differ here."""
        if not (given := list(rows)):
            return
        shape = type(given[0][0])
        stored = shape.columns()
        columns = list(dict.fromkeys([*stored, *given[0][1]]))
        values = [
            [extra[name] if name in extra else _value(row, name) for name in columns]
            for row, extra in given
        ]
        await writer.insert_exported(self.db, self.user_id, shape.table, columns, values, ending)


def _value(row: Row, name: str) -> Any:
    return json.dumps(getattr(row, name)) if name == "parts" else getattr(row, name)
