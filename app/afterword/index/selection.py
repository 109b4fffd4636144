"""A request's filter on memories, with its projects resolved, and the SQL conditions for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from afterword.db.connection import Params

GLOBAL = 0
"""The project id of a memory that has no project."""
LISTED = "(NOT m.derived OR m.kind = 'note')"
"""The SQL condition for what lists show by default. Other memories only repeat their turns."""

Condition = Callable[[Params], str]
"""A function that returns an SQL condition on `memories m`."""


def without_global(project_ids: tuple[int, ...] | None) -> tuple[int, ...] | None:
    return project_ids and tuple(project_id for project_id in project_ids if project_id != GLOBAL)


@dataclass(frozen=True)
class Selection:
    """A filter on one user's memories. The user and projects are its *scope*; the rest narrows."""

    user_id: str
    project_ids: tuple[int, ...] | None = None
    kinds: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    memory_types: tuple[str, ...] = ()
    session_id: str | None = None
    exclude_session: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    min_importance: float | None = None
    max_importance: float | None = None
    importance_below: float | None = None
    as_of: datetime | None = None
    superseded_too: bool = False
    group_id: str | None = None
    folded_too: bool = False
    """Whether to include the memories that were merged into another."""
    conditions: tuple[Condition, ...] = ()

    @property
    def narrows(self) -> bool:
        return bool(self._narrowing(Params()))

    def scope(self, param: Params, table: str) -> str:
        """Returns the scope's condition, for any table that has `user_id` and `project_id`."""
        return f"{table}.user_id = {param(self.user_id)} AND {self.projects(param, table)}"

    def projects(self, param: Params, table: str) -> str:
        if self.project_ids is None:
            return "true"
        return f"{table}.project_id = ANY({param(self.project_ids)})"

    def memories(self, param: Params) -> str:
        """Returns the whole filter as a condition on `memories m`."""
        conditions = [self.scope(param, "m"), *self._narrowing(param)]
        if self.as_of and not self.superseded_too:
            conditions.append(f"(m.superseded_by IS NULL OR m.superseded_at > {param(self.as_of)})")
        elif not self.superseded_too:
            conditions.append("m.superseded_by IS NULL")
        if not (self.folded_too or self.superseded_too):
            conditions.append("m.merged_into IS NULL")
        return " AND ".join(conditions)

    def is_pinned(self, param: Params) -> str:
        """Returns the condition that `memories m` is pinned, and already was at `as_of`."""
        by_then = f" AND m.pinned_at <= {param(self.as_of)}" if self.as_of else ""
        return f"(m.pinned_at IS NOT NULL{by_then})"

    def notes(self, param: Params) -> str:
        """Returns the table of notes, each as it was worded at `as_of`."""
        if not self.as_of:
            return "notes"
        user, columns = param(self.user_id), "user_id, memory_id, revision, type, hook, body"
        return f"""(
            SELECT DISTINCT ON (user_id, memory_id) * FROM (
                SELECT {columns} FROM notes WHERE user_id = {user}
                UNION ALL SELECT {columns} FROM note_revisions
                WHERE user_id = {user} AND replaced_at > {param(self.as_of)}
            ) wordings ORDER BY user_id, memory_id, revision
        )"""

    def passages(self, param: Params, table: str, also: Sequence[int] = ()) -> str:
        """Returns the condition for passages in scope. Those of the memories `also` always pass.

        A superseded note's passages may pass.
        """
        if not self.narrows:
            return "true"
        # Inside IS TRUE the subquery is hashed once. As a join, it might be run for every row.
        chosen = f"SELECT m.id FROM memories m WHERE {self.memories(param)}"
        others = f"SELECT unnest({param(also)}::bigint[])"
        return f"({table}.memory_id IN ({chosen} UNION ALL {others})) IS TRUE"

    def _narrowing(self, param: Params) -> list[str]:
        conditions: dict[str, object] = {
            "m.kind = ANY({})": self.kinds or None,
            "m.tags && {}": self.tags or None,
            "m.memory_type = ANY({})": self.memory_types or None,
            "m.session_id = {}": self.session_id,
            "m.session_id IS DISTINCT FROM {}": self.exclude_session,
            "m.at >= {}": self.since,
            "m.at <= {}": min(filter(None, (self.until, self.as_of)), default=None),
            "m.importance >= {}": self.min_importance,
            "m.importance <= {}": self.max_importance,
            "m.importance < {}": self.importance_below,
            "m.personal = {}": self.group_id and self.group_id == "personal",
            _SAME_FILE: self.files or None,
            _ON_BRANCH: self.branches or None,
        }
        given = [sql.format(param(value)) for sql, value in conditions.items() if value is not None]
        return given + [f"({condition(param)})" for condition in self.conditions]


_ON_BRANCH = """EXISTS (
    SELECT FROM episodes turn
    WHERE (turn.user_id, turn.memory_id) = (m.user_id, m.id) AND turn.branch = ANY({})
)"""
# Either path may be the longer: `src/a.py` is `/home/me/shop/src/a.py`.
_SAME_FILE = r"""EXISTS (
    SELECT FROM unnest(m.files) raw, replace(raw, E'\\', '/') stored, unnest({}::text[]) wanted
    WHERE right('/' || stored, length(wanted) + 1) = '/' || wanted
       OR right(wanted, length(stored) + 1) = '/' || stored
)"""
