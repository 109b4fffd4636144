"""Shortens an agent's plans and replies to a line, and tells a request from a nudge. No I/O."""

import re

from afterword.text.terms import query_terms, tokens_of

# Any session is steered with these words, so they name no task.
_STOCK = frozenset(
    term
    for word in """
    again ahead all also alright amend bye can't change changes cheers commit continue cool create
    date day do don't done everything fine finish fix get go good great hello hey hi implement just
    keep let lets looks make merge new next nice no not now ok okay on open perfect please pls pr
    proceed pull push request right run sounds sure thank thanks thx time today try up
    well work yeah yep yes a an and are can could did for i in is it me of that the them then these
    this to we what you
    """.split()  # noqa: SIM905
    for term in query_terms(word)
)
_LEAST_SUBJECT_TERMS = 2
_READ_CHARS = 20_000
_DECORATION = re.compile(r"\*\*|[\u2500-\u259f]+|^\s*(?:#{1,6} |```\w*|[-=*_|: ]{3,}$)")
_LINK = re.compile(r"\[([^\[\]]{1,200})\]\((?!https?://)[^()\s]{1,400}\)")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d+\.) ")
_PLAN_LABEL = re.compile(r"(?:implementation )?plan ?: *", re.IGNORECASE)
_WHAT_IS_LEFT = re.compile(
    r"\W*(?:next (?:steps?|up)|next:|what'?s (?:next|left)|remaining|still (?:to|open|needs?)"
    r"|to-?do|follow-ups?|not (?:yet )?done|open (?:questions|items)|you(?:'ll| will)? need to)",
    re.IGNORECASE,
)
_END_SHARE = 0.45


def has_subject(request: str) -> bool:
    """Whether a request names something, as "cheers" and "ok, commit and push" do not."""
    terms = set(query_terms(" ".join(tokens_of(request[:500]))))
    return len(terms - _STOCK) >= _LEAST_SUBJECT_TERMS


def plan_title(plan: str) -> str:
    title = next(iter(_lines(plan)), "")
    return title[label.end() :] if (label := _PLAN_LABEL.match(title)) else title


def plan_line(plan: str) -> str:
    """Returns a plan as one line, without the headings that follow its title."""
    body = (line for line in plan.strip().split("\n")[1:] if not line.startswith("#"))
    return _joined([plan_title(plan), *_lines("\n".join(body))])


def gist(reply: str, most: int) -> str:
    """Returns a reply's start, which says what was done, and its end, which says what is left.

    A passage that lists the next steps takes the place of the end.
    """
    lines = _lines(reply)
    if len(whole := _joined(lines)) <= most:
        return whole
    room = int(_END_SHARE * most)
    marked = [place for place, line in enumerate(lines) if place and _WHAT_IS_LEFT.match(line)]
    if marked:
        place = marked[-1]
    else:
        place = max(len(lines) - 1, 0)
        while place > 1 and len(_joined(lines[place - 1 :])) <= room:
            place -= 1
    end = _joined(lines[place:])
    if len(end) > room:
        end = shortened(end, room) if marked else _last_sentences(end, room)
    if not end:
        return shortened(whole, most)
    start = _joined(lines[:place]) or whole
    return f"{shortened(start, most - len(end) - 3).removesuffix('…')} … {end}"


def shortened(text: str, most: int) -> str:
    """Flattens a text to one line, and cuts that at a space if there is one near its end."""
    line = " ".join(text[: 20 * most].split())
    if len(line) <= most:
        return line
    cut = line.rfind(" ", most * 3 // 4, most)
    return f"{line[: cut if cut > 0 else most - 1]}…"


def _last_sentences(text: str, most: int) -> str:
    """The tail of a sentence tells nothing, unless it shows that a question is open."""
    end = text[-most:]
    start = re.search(r"[.!?] (?=.{20})", end) or (end.endswith("?") and re.search("^\\S* ?", end))
    return end[start.end() :] if start else ""


def _lines(text: str) -> list[str]:
    if len(text) > _READ_CHARS:
        text = f"{text[: _READ_CHARS // 2]}\n{text[-_READ_CHARS // 2 :]}"
    return list(filter(None, map(_plain, text.split("\n"))))


def _plain(line: str) -> str:
    """Drops the markup. A table's row becomes its cells, and a link to a file its name."""
    line = " ".join(_LINK.sub(r"\1", _DECORATION.sub("", line)).split())
    is_row = line.startswith("|") and line.endswith("|")
    return ", ".join(filter(None, map(str.strip, line.split("|")))) if is_row else line


def _joined(lines: list[str]) -> str:
    """Joins lines, with a full stop where one would otherwise run into the next."""
    return " ".join(
        f"{line}." if after and line[-1].isalnum() and not _LIST_ITEM.match(after) else line
        for line, after in zip(lines, [*lines[1:], ""], strict=False)
    )
