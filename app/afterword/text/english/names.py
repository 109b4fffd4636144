"""Finds what a sentence names: tools, paths, identifiers, packages and capitalised names."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Literal, NamedTuple

from afterword.text.english import lexicon
from afterword.text.english.tokens import Token

_PATH = re.compile(r"[/\\]\w|\w/$|^\.\w|^\w[\w.-]*\.[a-z]{1,5}$")
_PACKAGE = re.compile(r"^@[\w-]+/|^[\w.-]+(?:@|==)\d")
_IDENTIFIER = re.compile(r"_|::|=|^--?\w|[a-z][A-Z]|[A-Za-z]-?\d|\w\.\w+\.\w|[a-z]\.[a-z]{2}")
_VERSIONED = re.compile(r"([a-z][a-z.+#-]*?)[-@]?v?(\d[\d.]*)")
_COMPANY = re.compile(r"[ ,]+(?:inc|ltd|llc|gmbh|corp|co)\.?$")
_NOT_NAMES = lexicon.words(
    """i ok e.g i.e and/or utc am pm monday tuesday wednesday thursday friday saturday sunday
    january february march april may june july august september october november december"""
)
_COMMON = lexicon.words(
    "api url uri cli sdk cpu gpu ram http html css sql dag dns cdn ttl head and the"
)
LONGEST_NAME = 80


EntityKind = Literal[
    "person", "organisation", "location", "other", "tool", "path", "identifier", "package"
]


class Entity(NamedTuple):
    key: str
    """Every spelling of the entity has this key."""
    name: str
    kind: EntityKind


class Tool(NamedTuple):
    key: str
    category: str
    exclusive: bool
    needs_capital: bool


class Named(NamedTuple):
    """Some tokens that name one thing."""

    first: int
    length: int
    entity: Entity
    tool: Tool | None = None
    version: str | None = None
    """One that is part of its spelling, as in `python3.12`."""


def _tools() -> dict[str, Tool]:
    tools = {}
    for line in files(__package__).joinpath("tools.txt").read_text(encoding="utf-8").splitlines():
        category, _, entries = line.partition(": ")
        for entry in () if line.startswith("#") else entries.split():
            spellings = entry.split("=")
            key = spellings[0].replace("_", " ").lower()
            for spelling in spellings:
                tool = Tool(key, category.lstrip("!"), line[0] == "!", spelling[0].isupper())
                tools[spelling.lower()] = tools[spelling.replace("_", " ").lower()] = tool
    return tools


_TOOLS = _tools()
_OPENERS = {spelling.partition(" ")[0] for spelling in _TOOLS if " " in spelling}


def key_of(name: str) -> str:
    """The same for `Postgres`, `PostgreSQL` and `postgres`, and for `userId` and `user_id`."""
    plain = unicodedata.normalize("NFKD", name.strip('`"“” ').casefold())
    plain = "".join(char for char in plain if not unicodedata.combining(char))
    plain = _COMPANY.sub("", plain.removeprefix("the ").removeprefix("./")).rstrip("/")
    if tool := _TOOLS.get(plain):
        return tool.key
    return re.sub(r"(?<!\d)[-_ ]+|[-_ ]+(?!\d)", "", plain.removesuffix("()")) or plain


def distinct(entities: Iterable[Entity]) -> tuple[Entity, ...]:
    """Keeps the first spelling of each entity."""
    first: dict[str, Entity] = {}
    for entity in entities:
        first.setdefault(entity.key, entity)
    return tuple(first.values())


def named_in(tokens: Sequence[Token]) -> Iterator[Named]:
    place = 0
    while place < len(tokens):
        found = _tool(tokens, place) or _code(tokens[place], place) or _proper(tokens, place)
        if found and len(found.entity.name) <= LONGEST_NAME:
            yield found
        place += found.length if found else 1


def _tool(tokens: Sequence[Token], place: int) -> Named | None:
    for count in (3, 2, 1) if tokens[place].word in _OPENERS else (1,):
        window = tokens[place : place + count]
        name = " ".join(token.text for token in window).strip('`"“”')
        spelling, version = name.lower(), None
        if spelling not in _TOOLS and (versioned := _VERSIONED.fullmatch(spelling)):
            spelling, version = versioned.groups()
        tool = _TOOLS.get(spelling)
        if not tool or len(window) < count or (version and len(spelling) < 3):
            continue
        opens_as_verb = not window[0].start and lexicon.verb(spelling)[1]
        if not tool.needs_capital or (name[0].isupper() and not opens_as_verb):
            return Named(place, count, Entity(tool.key, name, "tool"), tool, version)
    return None


def _code(token: Token, place: int) -> Named | None:
    name = token.text.strip('`"“”')
    if token.word in _NOT_NAMES or not re.search(r"[^\W\d]", name):
        return None
    if name[0].isdigit() and not token.is_code:
        return None
    kind: EntityKind | None = None
    if _PACKAGE.search(name):
        kind = "package"
    elif _PATH.search(name):
        kind = "path"
    elif token.is_code or _IDENTIFIER.search(name):
        kind = "identifier"
    return Named(place, 1, Entity(key_of(name), name, kind)) if kind else None


def _proper(tokens: Sequence[Token], place: int) -> Named | None:
    count = 0
    for token in tokens[place : place + 4]:
        if not token.text[0].isupper() or token.word in _NOT_NAMES:
            break
        if count and _tool(tokens, place + count):
            break
        count += 1
    # A sentence's first word has its capital anyway.
    is_opening = not tokens[place].start and (count == 1 or not may_be_name(tokens[place]))
    if not count or is_opening or (count == 1 and _is_common(tokens[place].text)):
        return None
    name = " ".join(token.text for token in tokens[place : place + count])
    return Named(place, count, Entity(key_of(name), name, "other"))


def _is_common(word: str) -> bool:
    """USB and JWT name something. API, and a word in capitals for stress, do not."""
    plain = word.lower().removesuffix("s")
    is_word = lexicon.verb(plain)[1] or plain in lexicon.ADVERBS | lexicon.DETERMINERS
    return word.removesuffix("s").isupper() and bool(len(plain) < 3 or plain in _COMMON or is_word)


def may_be_name(token: Token) -> bool:
    known = lexicon.DETERMINERS | lexicon.PRONOUNS | lexicon.PREPOSITIONS | lexicon.ADVERBS
    return token.text.istitle() and token.word not in known and not lexicon.verb(token.word)[1]
