"""Secrets under a heading that speaks for many values: a table's column, a Secret's data."""

import re
from collections.abc import Iterator
from itertools import islice

from afterword.text.secrets.names import NAMES_NO_SECRET, Name, Telling, telling_of
from afterword.text.secrets.values import Found, Look, look_of

# A cell of a table in Markdown or psql, in CSV, in TSV, and in columns that spaces align.
_CELLS = {
    "|": re.compile(r"[^|]+"),
    ",": re.compile(r"(?:^|(?<=,))[^,]*"),
    ";": re.compile(r"(?:^|(?<=;))[^;]*"),
    "\t": re.compile(r"[^\t]+"),
    "  ": re.compile(r"\S+(?: \S+)*"),
}
_HEADING = re.compile(r"[A-Za-z][\w -]{0,30}")
_RULE = re.compile(r"[-+|=: ]*")
_LINE = re.compile(r".+|(?<=\n)\n")
_WRAPPING = " \t\r`\"'*"
_HEADING_CHARS = 300
_LEAST = dict(zip(Telling, (Look.WORDS, Look.MIXED, Look.GENERATED, Look.GENERATED), strict=True))

_INSERT = re.compile(r"(?i)\(([\w\s,`\"]{1,300}+)\)\s{0,20}+values\s{0,20}+(?=\()")
_ROW = re.compile(r"[\s,]*+\(((?:'[^'\n]{0,300}+'|[^()']|\(\)){1,1000}+)\)")
_SQL_VALUE = re.compile(r"(?:'[^']*+'|[^,'])++")
_SECRET_DATA = re.compile(r"^( *+)(?:data|stringData): *+\n((?:\1 ++\S.*+\n?)++)", re.MULTILINE)
_ENTRY = re.compile(r"^ ++([\w.-]++): ++(\S++) *+$", re.MULTILINE)
_GROUP = re.compile(r"""["']? ?[:=] ?(\{[^{}]*+|\[[^\[\]]*+|(?:\n +\S.*+)++)""")
_MEMBER = re.compile(r"""(?:(?<![\w-])([\w-]*+)["']?: *+|[-,\[]\s*+)["']?([\w+/=!@#$%^&*-]{8,}+)""")
_COOKIES = re.compile(
    r"""(?i:cookie["']? ?[:=] *["']?| (?:-b|--cookie) {1,4}\$?["']?)([\w.-]++=[^\n"']*+)"""
)
_COOKIE = re.compile(r"=([^\s;]{12,}+)")


def secrets_in_columns(text: str, names: list[Name]) -> Iterator[Found]:
    covered = 0
    for name in names:
        if name.start < covered:
            continue
        earliest = max(0, name.start - _HEADING_CHARS)
        start = text.rfind("\n", earliest, name.start) + 1
        end = text.find("\n", name.end, name.end + _HEADING_CHARS)
        if end < 0 or (earliest and not start):
            continue
        covered = end
        heading = text[start:end]
        separator = next((sign for sign in _CELLS if sign in heading.strip()), None)
        if not separator:
            continue
        titles = [cell.strip(_WRAPPING) for cell in _CELLS[separator].findall(heading.strip())]
        if len(titles) < 2 or not all(map(_HEADING.fullmatch, titles)):
            continue
        tellings = [telling_of(title.replace(" ", "-")) for title in titles]
        is_ruled = text[end + 1 : end + 8].strip("|+: ").startswith(("--", "=="))
        if all(telling is None for telling in tellings) or (separator == "|" and not is_ruled):
            continue
        for line in _LINE.finditer(text, end + 1):
            if line[0] != "\n" and _RULE.fullmatch(line[0]):
                covered = line.end()
                continue
            row = line[0].strip()
            cells = list(islice(_CELLS[separator].finditer(row), len(titles) + 1))
            if len(cells) != len(titles):
                break
            covered = line.end()
            offset = line.start() + line[0].index(row)
            yield from _in_row(
                cells, tellings, offset, is_plain=separator in "|\t" or ", " not in heading
            )


def secrets_in_groups(text: str, names: list[Name]) -> Iterator[Found]:
    """The noise in a list or a mapping that has a name such as `secrets` or `api_keys`."""
    covered = 0
    for name in names:
        is_plural = text[name.end - 1] in "sS"
        if is_plural and name.start >= covered and (group := _GROUP.match(text, name.end)):
            covered = group.end()
            for member in _MEMBER.finditer(text, *group.span(1)):
                is_named_otherwise = NAMES_NO_SECRET.search(member[1] or "")
                if look_of(member[2]) is Look.GENERATED and not is_named_otherwise:
                    yield Found(*member.span(2), is_sure=False)


def secrets_in_blocks(text: str) -> Iterator[Found]:
    """The values of an SQL insert, of a Kubernetes Secret, and of a list of cookies."""
    if "insert into" in (lowered := text.lower()):
        for insert in _INSERT.finditer(text):
            tellings = [telling_of(title.strip(f"{_WRAPPING}\n")) for title in insert[1].split(",")]
            position = insert.end()
            while row := _ROW.match(text, position):
                yield from _in_row(list(_SQL_VALUE.finditer(row[1])), tellings, row.start(1))
                position = row.end()
    if "kind: Secret" in text:
        for block in _SECRET_DATA.finditer(text):
            for entry in _ENTRY.finditer(text, *block.span(2)):
                if look_of(entry[2]) >= Look.MIXED:
                    yield Found(*entry.span(2), is_sure=False)
    if "cookie" in lowered or " -b " in text:
        for header in _COOKIES.finditer(text):
            for cookie in _COOKIE.finditer(text, *header.span(1)):
                if look_of(cookie[1], is_quoted=True) is Look.GENERATED:
                    yield Found(*cookie.span(1), is_sure=True)


def _in_row(
    cells: list[re.Match[str]], tellings: list[Telling | None], offset: int, is_plain: bool = True
) -> Iterator[Found]:
    """A list of words in code can pass for a table that is not plainly one."""
    for cell, telling in zip(cells, tellings, strict=False):
        value = cell[0].strip(f"{_WRAPPING}\n")
        if telling is None or " " in value:
            continue
        least = max(_LEAST[telling], Look.WORDS if is_plain else Look.MIXED)
        if look_of(value, is_quoted=True) >= least:
            start = offset + cell.start() + cell[0].index(value)
            yield Found(start, start + len(value), is_sure=False)
