"""Starts and ends child processes and tasks, and handles this process's signals and memory."""

import asyncio
import ctypes
import gc
import signal
import sys
import time
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import psutil

Result = TypeVar("Result")


@contextmanager
def loading() -> Iterator[None]:
    """Pauses garbage collection during large imports, whose objects are never freed."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def python(module: str, *arguments: object) -> list[str]:
    """Returns the command that runs a module. With `-P`, the working directory cannot supply it."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


@asynccontextmanager
async def child(command: list[str], **options: Any) -> AsyncIterator[Process]:
    """Starts a process that does not outlive the block. Ctrl-C reaches only its parent."""
    process = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        yield process
    finally:
        await end(process)


async def end(
    process: Process, first: signal.Signals = signal.SIGTERM, seconds: float = 10
) -> None:
    """Asks a process to stop, and kills it if it has not within `seconds`."""
    with suppress(ProcessLookupError):
        process.send_signal(first)
        try:
            await asyncio.wait_for(process.wait(), seconds)
        except TimeoutError:
            process.kill()
    await process.wait()


def wait_until_gone(processes: list[psutil.Process], seconds: float) -> list[psutil.Process]:
    """Waits for processes that need not be our children, and returns those that still run."""
    deadline = time.monotonic() + seconds
    while (running := list(filter(_runs, processes))) and time.monotonic() < deadline:
        time.sleep(0.02)
    return running


def _runs(process: psutil.Process) -> bool:
    try:
        # In a container there may be no init to reap an orphan.
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def return_freed_memory() -> None:
    """Gives freed memory back to the system. glibc keeps it until it is asked."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@asynccontextmanager
async def background(work: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Starts a task that does not outlive the block."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()


def run_until_signalled(work: Coroutine[Any, Any, Result]) -> Result | None:
    """Cancels the work on Ctrl-C, SIGTERM or a hang-up. Later signals are ignored."""

    async def main() -> Result | None:
        task = asyncio.create_task(work)
        for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            # Under nohup, a hang-up stays ignored.
            if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
                asyncio.get_running_loop().add_signal_handler(
                    signum, lambda: task.cancelling() or task.cancel()
                )
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    return asyncio.run(main())
