"""Finds a speaker's own sentences in a message: not code, logs, tables or another's words."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Without its code, a longer message is mostly a paste.
_MOST_CHARS = 12_000
_LONGEST_SENTENCE = 600

# People miss a backtick when they close a fence.
_FENCE = re.compile(r"(`{3,}|~{3,}|\"{3}).*?(?:\1|\n``(?=\s)|\Z)", re.DOTALL)
_TAGGED = re.compile(r"<([A-Za-z][\w-]*)[^<>\n]*>.*?</\1>", re.DOTALL)
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”|«[^»]*»|(?<!\w)[\'‘][^\n]{25,600}?[\'’](?!\w)')
_QUOTED_WORDS = 5
_OMITTED = "“…”"
_OTHERS_TEXT = (
    r"e-?mail|mail|message|post|article|blog|issue|ticket|thread|comment|reply|transcript|"
    r"announcement|newsletter|excerpt|snippet|quote|tweet|review|changelog|letter|docs?|readme"
)
_HANDS_OVER = re.compile(
    rf"\b(?:wrote(?: back)?|writes|said|says|replied|sent (?:me |us )?this|got this|found this"
    rf"|pasting|pasted|forwarded|tl;?dr|summari[sz]e|translate|proofread"
    rf"|(?:this|their|his|her|following|an?|[\w]+'s) (?:\w+ )?(?:{_OTHERS_TEXT})"
    rf"|(?:{_OTHERS_TEXT}) from)\b[^.:\n]{{0,60}}:(?=\s)"
    # What is to be written or edited is a text, whoever it speaks for.
    r"|(?:^|(?<=[.!?] )|please |you )(?:write|draft|rewrite|reword|rephrase|edit|polish|shorten"
    r"|(?:fix|check|correct) (?:the |my )?(?:grammar|typos?"
    r"|spelling|wording))\b[^.:\n]{0,80}:(?=\s)"
    rf"|\b(?:summari[sz]e|translate|proofread) (?:this|the following)"
    rf"(?: (?:{_OTHERS_TEXT}|text))?\.",
    re.IGNORECASE,
)
_MAIL = re.compile(
    r"^(?:(?:From|Subject|Sent): .*\n(?:To|Subject|Date|Cc|From): "
    r"|-{2,} ?(?:Forwarded|Original) [Mm]essage|Begin forwarded|On .{5,80} wrote:$)",
    re.MULTILINE,
)
_NOT_PROSE = re.compile(
    r"\s*(?:[>|$#%@{}\[\]<+]|//|/\*|at \S+ ?\(|File \"|Traceback"
    r"|\d{4}-\d\d-\d\d[T ]\d|\d\d:\d\d:\d\d"
    r"|(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAILED|npm ERR)\b|\w+(?:Error|Exception):|\d+[→|\t]"
    r"|(?i:error|warning|fatal)\b[^ ]*:)"
    r"|.*(?:[{};]\s*$|=>|\) ?\{|\t|\x1b|[│─├└])|(?: {4}|\t)(?!\s*(?:[-*•]|\d+[.)]) )"
)
_HEADING = re.compile(r"\s*(?:#{1,6} +(.*)|\*\*([^*]+)\*\*:?\s*$)")
_BULLET = re.compile(r"\s*(?:[-*•+]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?")
_DECORATION = re.compile(r"\*\*|[\u2600-\u27bf\ufe0f\U0001f300-\U0001faff]")
_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\s]{1,500}\)")
_END = re.compile(
    r"`[^`]*`|((?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\betc)(?<!\bDr)(?<!\bMr)(?<!\bMs)[.!?]+[\"”)]*\s+)"
)


class Sentence(NamedTuple):
    text: str
    lead: str = ""
    """For an item of a list, the heading and the line that introduce it."""
    paragraph: int = 0


def sentences_of(message: str) -> list[Sentence]:
    return list(_sentences(own_words(message)))


def own_words(message: str) -> str:
    """The message without code, and without what it quotes or forwards."""
    text = _TAGGED.sub("\n\n", _FENCE.sub("\n\n> \n\n", message)[:_MOST_CHARS])
    if mail := _MAIL.search(text):
        text = text[: mail.start()]
    text = _QUOTED.sub(_unless_long, text)
    for handed in _HANDS_OVER.finditer(text):
        rest = text[handed.end() :].lstrip()
        # Without marks around the other's text, nothing says where it ends.
        if not rest.startswith((">", _OMITTED)):
            text = text[: handed.end()]
            break
    return re.sub(r"(?m)^\s*>.*$", "", text)


def _unless_long(quoted: re.Match[str]) -> str:
    return _OMITTED if len(quoted[0].split()) >= _QUOTED_WORDS else quoted[0]


def _sentences(text: str) -> Iterator[Sentence]:
    heading = introduction = ""
    for paragraph, block in enumerate(re.split(r"\n\s*\n", text)):
        # A line that was wrapped by hand goes on in lower case.
        for line in re.sub(r"(?<=[^\n]{60}[\w,])\n(?=[a-z])", " ", block).split("\n"):
            if titled := _HEADING.match(line):
                heading, introduction = titled[1] or titled[2] or "", ""
                continue
            bullet = _BULLET.match(line)
            line = line[bullet.end() :] if bullet else line
            if len(line) > 4 * _LONGEST_SENTENCE or _NOT_PROSE.match(line):
                continue
            in_line = split(_LINK.sub(r"\1", _DECORATION.sub("", line)).strip())
            lead = f"{heading} {introduction if bullet else ''}".strip()
            yield from (
                Sentence(s, lead, paragraph) for s in in_line if len(s) <= _LONGEST_SENTENCE
            )
            if in_line and not bullet:
                introduction = in_line[-1]


def split(line: str) -> list[str]:
    ends = [found.end() for found in _END.finditer(line) if found[1]]
    pieces = (line[a:b].strip() for a, b in zip([0, *ends], [*ends, len(line)], strict=True))
    return [piece for piece in pieces if piece]
