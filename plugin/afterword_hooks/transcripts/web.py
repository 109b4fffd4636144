"""Finds the pages in the result of a web tool: Claude Code's own, Exa's or Firecrawl's."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from afterword_hooks.files import Json, parsed, string

PAGE_CHARS = 20_000
"""What is kept of a page."""
# The server redacts before it makes the last cut, so that one splits no secret.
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
_LINKS = re.compile(r"^Links: (\[.*\])$", re.MULTILINE)


def is_web_tool(name: str) -> bool:
    return bool(_WEB_TOOL.search(name))


def pages_of(name: str, given: Json, text: str, details: Any = None) -> list[Json]:
    """Each has `url`, `title` and `text`. `details` is Claude Code's `toolUseResult`."""
    if not is_web_tool(name):
        return []
    if name == "WebFetch":
        found = _fetched(given, text, details)
    elif name == "WebSearch":
        found = _searched(given, text, details)
    else:
        value = parsed(text)
        found = list(_in_json(value, _MOST_DEPTH) if value is not None else _in_text(text))
        if not found and not text.startswith(("Error", "No content")):
            own = _body(value) if isinstance(value, dict) else text
            found = [(string(given, "url") or "", "", own)]
    return [
        {"url": url, "title": title[:300], "text": body.strip()[:_SENT_CHARS]}
        for url, title, body in found
        if _ADDRESS.fullmatch(url) and body.strip()
    ][:_MOST_PAGES]


def _fetched(given: Json, text: str, details: Any) -> list[tuple[str, str, str]]:
    """The text is a small model's answer to the prompt, so the prompt is its title."""
    code = details.get("code") if isinstance(details, dict) else None
    if text.startswith("REDIRECT DETECTED") or (isinstance(code, int) and code >= 300):
        return []
    url = string(details, "url") or string(given, "url") or ""
    return [(url, string(given, "prompt") or "", string(details, "result") or text)]


def _searched(given: Json, text: str, details: Any) -> list[tuple[str, str, str]]:
    """A search gives links and commentary but no page's text, so it is one memory."""
    results = details.get("results") if isinstance(details, dict) else None
    if not isinstance(results, list):
        commentary = _LINKS.sub("", text.partition("\n")[2]).partition("\nREMINDER:")[0]
        results = [commentary, *({"content": parsed(links)} for links in _LINKS.findall(text))]
    groups = [result.get("content") for result in results if isinstance(result, dict)]
    links = [link for group in groups if isinstance(group, list) for link in group]
    titles = {url: string(link, "title") or "" for link in links if (url := string(link, "url"))}
    lines = [result.strip() for result in results if isinstance(result, str)]
    lines += [f"{title} {url}" for url, title in titles.items()]
    return [(next(iter(titles), ""), string(given, "query") or "", "\n".join(lines))]


def _in_text(text: str) -> Iterator[tuple[str, str, str]]:
    pieces = _HEADING.split(text)[1:]
    for start in range(0, len(pieces), 3):
        title, url, body = pieces[start : start + 3]
        yield url, title, _LABELS.sub("", body)


def _in_json(value: Any, depth: int) -> Iterator[tuple[str, str, str]]:
    if isinstance(value, dict):
        about = value.get("metadata")
        url = string(value, "url") or string(about, "sourceURL") or string(about, "url")
        if url and (body := _body(value)):
            yield url, string(value, "title") or string(about, "title") or "", body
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
