"""Waits for the worker to finish a user's jobs, and says why if it does not."""

import math
import time
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from afterword.client.replies import JobGroup, Status
from afterword.core.errors import AfterwordError, Invalid

_FIRST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 0.5
_NO_WORKER = "They wait because no worker runs. `afterword worker` runs one."
_STALLED = "None finished, so the worker may still be loading its models. See `afterword doctor`."
_IDLE = " The LLM reads a session once it has been idle for AFTERWORD_LLM_IDLE_SECONDS."


class JobsParked(AfterwordError):
    """Some work failed for good. All the rest is done."""


class FlushTimeout(AfterwordError, TimeoutError):
    """Some work is not done yet."""


async def wait_for_jobs(
    get_status: Callable[[], Awaitable[Status]],
    sleep: Callable[[float], Awaitable[None]],
    timeout: float | None,
) -> Status:
    if timeout is not None and not timeout >= 0:
        raise Invalid.field("timeout", "give seconds from 0 up, or None for no limit")
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    status = await get_status()
    initially_pending, pause = _pending(status), _FIRST_PAUSE_SECONDS
    while pending := _pending(status):
        left = deadline - time.monotonic()
        if all(_seconds_until_tried(group) > max(left, 0) for group in pending):
            awaits_idle = any(group.kind == "read" and not group.cause for group in pending)
            idle = _IDLE if awaits_idle else ""
            raise FlushTimeout(
                f"Jobs are put off until after the timeout: {_describe(pending)}.{idle}"
            )
        if left <= 0:
            cause = _cause(status, stalled=pending == initially_pending)
            raise FlushTimeout(
                f"Jobs are pending after {timeout:g} s: {_describe(pending)}. {cause}"
            )
        await sleep(min(pause, left))
        pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        status = await get_status()
    if parked := [group for group in status.jobs if group.parked]:
        raise JobsParked(
            f"Jobs are parked: {_describe(parked)}. `afterword retry` tries them again."
        )
    return status


def _pending(status: Status) -> list[JobGroup]:
    """Returns the jobs to wait for. A server that is set to run without models never embeds."""
    never_run = "embed" if status.configured_mode == "lexical" else None
    return [group for group in status.jobs if not group.parked and group.kind != never_run]


def _seconds_until_tried(group: JobGroup) -> float:
    return (group.next_try - datetime.now(UTC)).total_seconds() if group.next_try else 0


def _cause(status: Status, *, stalled: bool) -> str:
    for model in (status.embedder, status.llm):
        if model and model.problem:
            return model.problem
    if not status.worker:
        return _NO_WORKER
    return _STALLED if stalled else "The worker is at them; give a longer timeout."


def _describe(groups: list[JobGroup]) -> str:
    return "; ".join(
        f"{group.jobs:,} {group.kind}"
        + (f" at {group.next_try:%Y-%m-%d %H:%M:%S} UTC" if group.next_try else "")
        + (f" ({group.cause.rstrip('.')})" if group.cause else "")
        for group in groups
    )
