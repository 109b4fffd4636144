"""The client's methods that forget. Each takes `dry_run`, and a filter narrows what it selects."""

from typing import Unpack

from afterword.client.arguments import (
    Filter,
    FilterButPeriod,
    FilterButSession,
    FilterButTags,
    ForUser,
    When,
    Words,
)
from afterword.client.replies import Forgotten
from afterword.client.rest import memory_path
from afterword.client.session import Session
from afterword.core.ids import names_a_loop


class ForgetMethods:
    _session: Session

    async def forget(
        self,
        ids: Words = (),
        *,
        skills: Words = (),
        dry_run: bool = False,
        **scope: Unpack[ForUser],
    ) -> Forgotten:
        """Forgets memories by their full ids, and skills by name.

        A single id that is unknown raises `NotFound`. In a list, it is reported in `skipped`.
        """
        if isinstance(ids, str) and "," not in ids and not (skills or names_a_loop(ids)):
            return await self._session.delete(Forgotten, memory_path(ids), dry_run=dry_run, **scope)
        return await self._forget("ids", ids=ids, skills=skills or None, dry_run=dry_run, **scope)

    async def forget_by_age(
        self, days: float, *, dry_run: bool = False, **scope: Unpack[Filter]
    ) -> Forgotten:
        """Forgets memories whose event is older than this, unless they are pinned."""
        return await self._forget("age", days=days, dry_run=dry_run, **scope)

    async def forget_by_importance(
        self, threshold: float, *, dry_run: bool = False, **scope: Unpack[Filter]
    ) -> Forgotten:
        """Forgets memories less important than this, from 0 to 1, unless they are pinned."""
        return await self._forget("importance", threshold=threshold, dry_run=dry_run, **scope)

    async def forget_by_pattern(
        self, pattern: str, *, dry_run: bool = False, **scope: Unpack[Filter]
    ) -> Forgotten:
        """Forgets memories in which this RE2 expression is found. `(?i)` ignores case."""
        return await self._forget("pattern", pattern=pattern, dry_run=dry_run, **scope)

    async def forget_by_tags(
        self, tags: Words, *, dry_run: bool = False, **scope: Unpack[FilterButTags]
    ) -> Forgotten:
        """Forgets memories with any of these tags."""
        return await self._forget("tags", tags=tags, dry_run=dry_run, **scope)

    async def forget_by_date(
        self,
        start: When | None = None,
        end: When | None = None,
        *,
        dry_run: bool = False,
        **scope: Unpack[FilterButPeriod],
    ) -> Forgotten:
        """Forgets memories whose event is in the period. A date as `end` includes that day."""
        return await self._forget("date", start=start, end=end, dry_run=dry_run, **scope)

    async def forget_session(
        self, session_id: str, *, dry_run: bool = False, **scope: Unpack[FilterButSession]
    ) -> Forgotten:
        """Forgets a session's turns."""
        return await self._forget("session", session_id=session_id, dry_run=dry_run, **scope)

    async def forget_all(
        self, confirm: str | None = None, *, dry_run: bool = False, **scope: Unpack[Filter]
    ) -> Forgotten:
        """Forgets all of the project's memories, or with no project all of the user's.

        With `confirm`, the call is refused unless that is the user's id.
        """
        confirm = self._session.user(scope) if confirm is None else confirm
        return await self._forget("all", confirm=confirm, dry_run=dry_run, **scope)

    async def _forget(self, selector: str, /, **fields: object) -> Forgotten:
        return await self._session.post(Forgotten, f"/forget/{selector}", **fields)
