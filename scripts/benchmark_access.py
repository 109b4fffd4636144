"""Measures what it costs a request to find out which account made it.

Within one run it alternates two requests that both pass through the guard and neither of which
reads the database. One is open to all, and one is for the owner only. It does that on a quiet
machine, and again with many more sockets open.
"""

import argparse
import resource
import socket
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection

from afterword_hooks import accounts
from live_server import served
from report import table

# Reading /proc/net/tcp is too slow to repeat as often as the rest.
_SCANS = 20


def medians(calls: list[Callable[[], object]], rounds: int) -> list[float]:
    """Return each call's median in microseconds. The calls alternate, so they share the noise."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, taken in zip(calls, times, strict=True):
            started = time.perf_counter()
            call()
            taken.append(1e6 * (time.perf_counter() - started))
    return [statistics.median(taken) for taken in times]


def get(connection: HTTPConnection, path: str) -> None:
    connection.request("GET", path)
    with connection.getresponse() as reply:
        if not (reply.read() and reply.status == 200):
            raise SystemExit(f"{path} gave HTTP {reply.status}.")


def measure(port: int, sockets: int, rounds: int) -> list[str]:
    with ExitStack() as stack:
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        for _ in range(sockets // 2):
            stack.enter_context(socket.create_connection(listener.getsockname()))
            stack.enter_context(listener.accept()[0])
        connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", port)))
        connection.connect()
        ends = connection.sock.getsockname(), connection.sock.getpeername()
        requests = [partial(get, connection, path) for path in ("/health/access", "/api/whoami")]
        unchecked, checked, lookup = medians(
            [*requests, partial(accounts.by_netlink, *ends)], rounds
        )
        [scan] = medians([partial(accounts.by_proc, *ends)], _SCANS)
    times = (f"{microseconds:,.0f}" for microseconds in (unchecked, checked, lookup, scan))
    return [f"{sockets:,}", *times, f"{lookup / checked:.3f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sockets", type=int, default=15_000)
    parser.add_argument("--rounds", type=int, default=1_000)
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    counts = (0, min(options.sockets, most_files - 100))
    times = ("Open request", "Owner's request", "Lookup", "/proc/net/tcp")
    with served(None, models=False, worker=False) as api:
        port = int(api.url.rpartition(":")[2])
        table(
            ["More sockets", *(f"{name}, µs" for name in times), "Lookup / owner's request"],
            (measure(port, sockets, options.rounds) for sockets in counts),
        )


if __name__ == "__main__":
    main()
