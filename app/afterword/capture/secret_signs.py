"""How much a name, and a value, look like a secret's."""

import re
from enum import IntEnum
from functools import lru_cache

_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

# These match a name's words, in lower case and joined by spaces.
_SECRET_NAME = re.compile(
    r"(?:pass ?(?:word|wd|phrase)|secret|\bpwd|\b(?:\w*db|pg|sql|user|admin|root|smtp|mail) ?pass"
    r"|\b(?:api|access|secret|private|signing|encryption|master|license|account|auth|app) ?keys?"
    r"|\b(?:api|access|auth|refresh|bearer|session|secret|private|bot) ?token|^pass)$"
)
_SECRET_VARIABLE = re.compile(r"(?:token|credentials| pass| pat| salt)$")
_SUSPECT_NAME = re.compile(r"\b(?:token|credentials?|pass|auth)\b")
_STAGE = re.compile(r"(?: (?:base|value|prod|production|live|staging|dev|test|local|ci|\d+))+$")
_ABOUT_A_SECRET = re.compile(r" (?:id|name|file|path|dir|url|uri|endpoint|arn|type|count|sha)$")

_REFERENCE = re.compile(
    r"\$\{?[A-Z_][A-Z0-9_]*(\}.*)?|\$\{\w+\}|\$\(.*|\$?\{\{.*|\{\w*\}|<[\w /|-]*>?"
    r"|%\(?\w*\)?s|%\w+%|\*+|\.{3}|\[(redacted|private)\].*|\[[A-Z]+\]"
    r"|(?i:true|false|null|none|yes|no|(str|string|bytes|int)[,;]?)"
    r"|(os\.(environ|getenv)|process\.env|env\(|config[.(\[]|settings\.).*"
    r"|(db|new|old|user|admin|hashed|plain|raw)_(password|secret|token)"
)
_CALL = re.compile(r"[A-Za-z_][\w.]*[(\[<].*")
_CODE = re.compile(r"([a-z_]\w*|[A-Za-z_]+)(\.[A-Za-z_]\w*)+|[&*]+[A-Za-z_]+|[(\[{/~].*")
_JARGON = re.compile(
    r"(?i)(base\d\d|sha-?\d+|md5|utf-?\d+|argon2\w*|pbkdf2|aes-?\d+|[ehr]s\d{3}|ed25519|x\.?509"
    r"|oauth2|auth0|\d+-?(ms|s|min|h|d|bits?|bytes?|chars?|characters?|digits?))(-[a-z]+)*"
)
_JOINED_WORDS = re.compile(r"[A-Za-z]+\d{0,2}(?:[-_:/.]+(?:[A-Za-z]+\d{0,2}|\d{1,4}))+/?|\d+")


class Telling(IntEnum):
    """How surely a name says that its value is a secret."""

    NOT = 0
    PERHAPS = 1
    SURELY = 2


@lru_cache(maxsize=1024)
def telling(name: str) -> Telling:
    words = _STAGE.sub("", " ".join(_PIECE.findall(name)).lower())
    is_variable = name.isupper()
    if _SECRET_NAME.search(words) or (is_variable and _SECRET_VARIABLE.search(words)):
        return Telling.SURELY
    if _ABOUT_A_SECRET.search(words):
        return Telling.NOT
    starts = (words[: space.start()] for space in re.finditer(" ", words))
    if any(map(_SECRET_NAME.search, starts)) or _SUSPECT_NAME.search(words):
        return Telling.PERHAPS
    return Telling.PERHAPS if is_variable and re.search(r" keys?\b", words) else Telling.NOT


def is_literal(value: str) -> bool:
    """Not a variable, a placeholder or a type."""
    return not _REFERENCE.fullmatch(value)


def looks_random(value: str) -> bool:
    """For a bare word in code or prose, where most values are names, types and plain words."""
    word = value.rstrip(".,;:)!?")
    if len(word) < 6 or not is_literal(word) or _CALL.fullmatch(value) or _JARGON.fullmatch(word):
        return False
    unusual = re.search(r"\d|[!@#$%^&*+]", word) or len(re.findall("[a-z][A-Z]", word)) > 3
    return _is_noise(word) or (bool(unusual) and not _CODE.fullmatch(word))


def looks_generated(value: str) -> bool:
    """Stricter, for a name that has innocent uses too."""
    word = value.rstrip(".,;:)!?")
    return looks_random(value) and (_is_noise(word) or not _JOINED_WORDS.fullmatch(word))


def _is_noise(word: str) -> bool:
    """Base64 and hex change between letters, capitals and digits about every other character."""
    pieces = _PIECE.findall(word)
    size = sum(map(len, pieces))
    return size >= 14 and size < 2.8 * len(pieces)
