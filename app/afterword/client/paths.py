"""Puts an id or a user's name in a URL's path."""

from urllib.parse import quote

from afterword.core.errors import blaming
from afterword.core.ids import MemoryId, loop_id


def memory_path(id: str, action: str = "") -> str:
    """The id is checked here, since a bad one could name another route."""
    with blaming("id"):
        MemoryId.parse(str(id))
    return f"/api/memory/{segment(str(id).strip())}{action and '/'}{action}"


def intention_path(id: str, action: str = "") -> str:
    with blaming("id"):
        return f"/api/intentions/{loop_id(id)}{action and '/'}{action}"


def segment(text: str) -> str:
    """A URL loses a segment that is only dots, unless they are escaped."""
    return quote(text, safe=":", errors="replace").replace(".", "%2E")
