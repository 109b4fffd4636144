"""Measures the memory that a service's processes use."""

from collections.abc import Iterable
from contextlib import suppress

import psutil


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def memory_bytes(processes: Iterable[psutil.Process]) -> int:
    """Sum the processes' PSS, which counts a shared page once. Outside Linux, sum their USS."""
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            used = process.memory_full_info()
            total += getattr(used, "pss", used.uss)
    return total
