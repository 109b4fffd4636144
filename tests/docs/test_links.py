"""Every relative link in the repository's Markdown leads to a file, and to a heading in it."""

import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
PAGES = [
    *ROOT.glob("*.md"),
    *(page for folder in ("app", "docs", "plugin") for page in (ROOT / folder).rglob("*.md")),
]


@cache
def parse(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def anchors(page: Path) -> set[str]:
    """Return the anchors that GitHub gives to the page's headings."""
    tokens = parse(page)
    slugs: Counter[str] = Counter()
    for index, token in enumerate(tokens):
        if token.type == "heading_open":
            title = "".join(part.content for part in tokens[index + 1].children or [])
            slugs[re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")] += 1
    return {*slugs, *(f"{slug}-{n}" for slug, count in slugs.items() for n in range(1, count))}


def broken_links(page: Path) -> list[str]:
    links = [
        str(link)
        for token in parse(page)
        for part in token.children or []
        if (link := part.attrGet("href") or part.attrGet("src"))
    ]
    return [link for link in links if not resolves(link, page)]


def resolves(link: str, page: Path) -> bool:
    url = urlsplit(link)
    if url.scheme:
        return True
    target = page.parent / unquote(url.path) if url.path else page
    if not target.exists():
        return False
    return not url.fragment or target.suffix != ".md" or unquote(url.fragment) in anchors(target)


def test_every_relative_link_resolves() -> None:
    assert ROOT / "README.md" in PAGES
    broken = [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_a_missing_file_or_heading_is_found(tmp_path: Path) -> None:
    page = tmp_path / "page.md"
    page.write_text(
        "# The `board`, again\n\n"
        "[a](#the-board-again) [b](page.md#gone) ![c](gone.png) `[d](code.md)`\n\n"
        "| Table |\n|---|\n| [e](gone.md) |\n"
    )
    assert broken_links(page) == ["page.md#gone", "gone.png", "gone.md"]
