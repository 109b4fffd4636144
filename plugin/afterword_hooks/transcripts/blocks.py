"""Reads a message's content, which every client writes as a text or as a list of blocks."""

from __future__ import annotations

from typing import Any

from afterword_hooks.files import Json, listed, string


def blocks_of(content: Any) -> list[Json]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [block for block in listed(content) if isinstance(block, dict)]


def texts_of(content: Any) -> list[str]:
    texts = (string(block, "text") for block in blocks_of(content) if block.get("type") == "text")
    return list(filter(None, texts))


def joined_text(content: Any) -> str:
    return "\n\n".join(text.strip() for text in texts_of(content))


def between(text: str, tag: str) -> str | None:
    """Returns what stands between the first `<tag>` and the last `</tag>`."""
    _, opened, rest = text.partition(f"<{tag}>")
    inner, closed, _ = rest.rpartition(f"</{tag}>")
    return inner.strip() if opened and closed else None
