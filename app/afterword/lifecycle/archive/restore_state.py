"""The state that the steps of one restore share."""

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


class InconsistentLine(Exception):
    """A line does not fit the ones before it. The message holds no user's text."""


@dataclass
class RestoreState:
    """One restore, under the user's lock. Its ids are the file's, unless they are mapped."""

    db: Connection
    scope: Scope
    header: Header
    key: Key
    redactions: Redactions
    forgotten_too: bool
    keeps_ids: bool
    """The user has never had a memory, so no id can clash."""
    projects: dict[int, int] = field(default_factory=lambda: {GLOBAL: GLOBAL})
    """Maps the id of each project in the file to its id in this store."""
    stored_ids: dict[int, int] = field(default_factory=dict)
    """Maps the id of each of the file's memories that is now stored to its id in this store."""
    new: set[int] = field(default_factory=set)
    """The memories that this restore inserted."""
    duplicates: set[int] = field(default_factory=set)
    """The memories that this store had already, under another UUID."""
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def user_id(self) -> str:
        return self.scope.user_id

    @property
    def is_exact(self) -> bool:
        """Whether the user's memory will be just as it was in the exported store."""
        return self.keeps_ids and self.header.whole

    def project(self, project_id: int) -> int:
        if project_id not in self.projects:
            raise InconsistentLine(f"no earlier line has the project {project_id}")
        return self.projects[project_id]

    def supports(self, sources: Sequence[int]) -> bool:
        """Says whether to restore what was read from the first source, with the others' words.

        A turn that this store had already has been read by this store.
        """
        return all(source in self.stored_ids for source in sources) and sources[0] in self.new

    async def insert(self, rows: Iterable[tuple[Row, Mapping[str, Any]]], ending: str = "") -> None:
        """Inserts rows of one table, each with the columns that it lacks or that differ here."""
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
