"""Converts the times in transcripts and rules to and from Unix seconds."""

from __future__ import annotations

import re
from datetime import datetime, timezone

# Python 3.9 cannot read a Z, nor a fraction of other than 3 or 6 digits.
_FRACTION = re.compile(r"\.(\d+)")
_LATEST = 2e11


def seconds(value: object) -> float | None:
    """Parses ISO 8601, or Unix seconds or milliseconds. Anything else gives None."""
    try:
        if isinstance(value, str) and not value.replace(".", "", 1).isdigit():
            text = _FRACTION.sub(lambda m: f".{m[1][:6]:0<6}", value.strip().upper())
            value = datetime.fromisoformat(text.replace("Z", "+00:00")).timestamp()
        number = float(str(value))
    except (ValueError, OverflowError, OSError):
        return None
    number = number / 1000 if number >= _LATEST else number
    return number if 0 < number < _LATEST else None


def iso(moment: float, precision: str = "milliseconds") -> str:
    return datetime.fromtimestamp(moment, timezone.utc).isoformat(timespec=precision)
