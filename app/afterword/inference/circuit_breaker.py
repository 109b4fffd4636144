"""A circuit breaker: it keeps calls away from a provider that is down, for longer each time."""

import asyncio
import logging
from collections.abc import Coroutine, Hashable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar

from afterword.core.errors import AfterwordError
from afterword.db.jobs import PermanentError, RetryLater

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 300.0
_LONGEST_ASKED_SECONDS = 86_400.0
# A request that fails this often, while others are answered in between, is itself the fault.
_STRIKES = 3
_MOST_SUSPECTS = 1000


class Outage(AfterwordError):
    """The provider would answer no request now. The message holds no secret and no user's text."""

    def __init__(self, cause: str, *, seconds: float | None = None, began: bool = False) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """The number of seconds that the provider asked us to wait."""
        self.began = began
        """Whether the provider may have worked on the request, and charged for it."""


class Breaker:
    def __init__(self, longest_pause_seconds: float = _LONGEST_PAUSE_SECONDS) -> None:
        self.cause: str | None = None
        """The reason that the last call failed, or None once a call succeeds."""
        self._until = datetime.min.replace(tzinfo=UTC)
        self._pause = _FIRST_PAUSE_SECONDS
        self._longest_pause = longest_pause_seconds
        self._answers = 0
        self._under_way: set[asyncio.Task[Any]] = set()
        self._suspects: dict[Hashable, set[int]] = {}

    @property
    def seconds_left(self) -> float:
        return max((self._until - datetime.now(UTC)).total_seconds(), 0)

    def check(self) -> None:
        if self.seconds_left:
            raise RetryLater(self._until, self.cause)

    def hold(self, until: datetime, cause: str) -> None:
        if cause != self.cause:
            logger.warning("%s", cause)
        self._until, self.cause = until, cause

    def release(self) -> None:
        """Lets the next call through at once."""
        self._until, self._pause = datetime.now(UTC), _FIRST_PAUSE_SECONDS

    @contextmanager
    def guard(self, request: Hashable = None) -> Iterator[None]:
        """Turns an outage into `RetryLater`. `request` tells one request from another."""
        self.check()
        try:
            yield
        except Outage as outage:
            if outage.began and request is not None and self._strikes(request) >= _STRIKES:
                del self._suspects[request]
                raise PermanentError(f"{outage} It answers other requests.") from None
            self.trip(str(outage), outage.seconds)
            # Another job gets the next try, in case this one is what breaks the provider.
            behind = timedelta(seconds=_FIRST_PAUSE_SECONDS if outage.began else 0)
            raise RetryLater(self._until + behind, self.cause) from None
        self._answers += 1
        self.cause = None
        self.release()

    def trip(self, cause: str, asked_seconds: float | None = None) -> None:
        seconds = min(max(asked_seconds or self._pause, 1), _LONGEST_ASKED_SECONDS)
        # Calls that were under way together are one failure.
        if not self.seconds_left:
            self._pause = min(2 * self._pause, self._longest_pause)
        self.hold(max(self._until, datetime.now(UTC) + timedelta(seconds=seconds)), cause)

    async def within(self, seconds: float, work: Coroutine[Any, Any, Result]) -> Result | None:
        """Returns the result for a waiting user, or None at the deadline or on a failure.

        Late work goes on, since a server that is loading its model would start over otherwise.
        """

        async def quietly() -> Result | None:
            try:
                return await work
            except PermanentError as refusal:
                self.cause = str(refusal)
            except RetryLater:
                pass
            return None

        task = asyncio.create_task(quietly())
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        await asyncio.wait([task], timeout=seconds)
        if task.done():
            return task.result()
        self.trip(f"A provider took over {seconds:g} s (AFTERWORD_PROVIDER_DEADLINE_SECONDS).")
        return None

    def _strikes(self, request: Hashable) -> int:
        """Counts the request's failures that had a successful call between them."""
        if len(self._suspects) > _MOST_SUSPECTS:
            self._suspects.clear()
        failed_at = self._suspects.setdefault(request, set())
        failed_at.add(self._answers)
        return len(failed_at)
