"""Limits how often one address may call each of the sign-in routes."""

import ipaddress
import math
from collections import OrderedDict
from datetime import datetime
from typing import NamedTuple

REQUESTS_A_MINUTE = 60
"""The limit for each address and route. A device flow polls 12 times a minute."""
_WINDOW_SECONDS = 60
# Past this many windows the oldest is dropped, so that a full table refuses nobody.
_MOST_WINDOWS = 20_000
# One subscriber has all the addresses of such an IPv6 network.
_IPV6_PREFIX = 64


class _Window(NamedTuple):
    opened_at: datetime
    requests: int


class RateLimit:
    """Counts each route apart, so that a flood of registrations holds up no token's renewal."""

    def __init__(self, most_windows: int = _MOST_WINDOWS) -> None:
        self._most_windows = most_windows
        self._windows: OrderedDict[tuple[str, str], _Window] = OrderedDict()

    def seconds_to_wait(self, address: str, route: str, now: datetime) -> int:
        """Counts a request, and returns 0 if it may proceed."""
        key = (_network_of(address), route)
        window = self._windows.get(key, _Window(now, 0))
        age = (now - window.opened_at).total_seconds()
        if not 0 <= age < _WINDOW_SECONDS:
            del self._windows[key]
            window = _Window(now, 0)
        if window.requests >= REQUESTS_A_MINUTE:
            return math.ceil(_WINDOW_SECONDS - age)
        self._windows[key] = window._replace(requests=window.requests + 1)
        if len(self._windows) > self._most_windows:
            self._windows.popitem(last=False)
        return 0


def _network_of(address: str) -> str:
    """Returns the key for an address. All callers without an IP address share one key."""
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return ""
    if isinstance(parsed, ipaddress.IPv4Address):
        return str(parsed)
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), _IPV6_PREFIX), False))
