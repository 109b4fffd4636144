"""Finds the pages in the result of a web tool, such as Exa's or Firecrawl's."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from afterword_hooks.files import Json, parsed, string

PAGE_CHARS = 20_000
"""The server stores this much of a page."""
# The server redacts before it makes the last cut, so that cut splits no secret.
_SENT_CHARS = PAGE_CHARS + 4_000
_MOST_PAGES = 20
_MOST_DEPTH = 8

_WEB_TOOL = re.compile(
    r"web_?(?:fetch|search)$|(?:^|[_.:-])exa(?:$|[_.:-])|firecrawl_(?:scrape|search|crawl|extract"
    r"|check_crawl|batch|check_batch|deep)",
    re.IGNORECASE,
)
_ADDRESS = re.compile(r"https?://\S{1,2000}", re.IGNORECASE)
_HEADING = re.compile(
    r"^(?:Title: |#+ )(.*)\n(?:(?:Author|Published[\w ]*|ID): .*\n)*URL: (\S+)$", re.MULTILINE
)
_LABELS = re.compile(
    r"\A(?:\s*(?:Author|Published[\w ]*): .*)*\s*(?:Highlights:|Text:)?|\n---\s*\Z"
)
_TEXT_KEYS = ("markdown", "text", "content", "summary", "highlights", "description", "snippet")


class Page(NamedTuple):
    """Something that the agent read on the web."""

    url: str
    title: str
    text: str


def is_web_tool(name: str) -> bool:
    return bool(_WEB_TOOL.search(name))


def pages_of(tool: str, arguments: Json, text: str) -> list[Json]:
    """Finds the pages in a tool's result, which is JSON or text with headings."""
    if not is_web_tool(tool):
        return []
    value = parsed(text)
    pages = list(_in_json(value, _MOST_DEPTH) if value is not None else _in_text(text))
    if not pages and not text.startswith(("Error", "No content")):
        body = _body(value) if isinstance(value, dict) else text
        pages = [Page(string(arguments, "url") or "", "", body)]
    return kept(pages)


def kept(pages: Iterable[Page]) -> list[Json]:
    """Cuts the pages that have an address and a text to size, as items of an ingest request."""
    return [
        {"url": url, "title": title[:300], "text": text.strip()[:_SENT_CHARS]}
        for url, title, text in pages
        if _ADDRESS.fullmatch(url) and text.strip()
    ][:_MOST_PAGES]


def _in_text(text: str) -> Iterator[Page]:
    pieces = _HEADING.split(text)[1:]
    for start in range(0, len(pieces), 3):
        title, url, body = pieces[start : start + 3]
        yield Page(url, title, _LABELS.sub("", body))


def _in_json(value: Any, depth: int) -> Iterator[Page]:
    if isinstance(value, dict):
        metadata = value.get("metadata")
        url = string(value, "url") or string(metadata, "sourceURL") or string(metadata, "url")
        if url and (body := _body(value)):
            yield Page(url, string(value, "title") or string(metadata, "title") or "", body)
            return
        value = list(value.values())
    if isinstance(value, list) and depth:
        for item in value:
            yield from _in_json(item, depth - 1)


def _body(page: Json) -> str:
    for value in map(page.get, _TEXT_KEYS):
        lines = value if isinstance(value, list) else [value]
        if text := "\n".join(line for line in lines if isinstance(line, str)).strip():
            return text
    return ""
