"""The names in a text that say that a secret is near, and how surely they say so."""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import re2

from afterword.text.secrets.values import PIECE


class Telling(IntEnum):
    """What a name tells of its value."""

    PASSWORD = 0
    """A person may have chosen it, so it may be a plain word."""
    SECRET = 1
    """As `api_key`, which has no innocent use."""
    LIKELY = 2
    """As `token`, which a parser has too."""
    PERHAPS = 3
    """As `key`, which is innocent more often than not."""


class Name(NamedTuple):
    start: int
    end: int
    telling: Telling


# Every English name holds one of these, in lower case.
_STEM = re2.compile(
    rb"pass|pw|psk|secret|token|key|auth|cred|bearer|cookie|salt|pepper|jwt|hmac|licen[cs]e|seed"
    rb"|sess(?:ion)?id|(?:sig|signature|pat|sid)\b|sonar\.login"
)
_FOREIGN = {
    **dict.fromkeys(
        ("contraseña", "senha", "kennwort", "wachtwoord", "hasło", "lösenord", "şifre", "пароль"),
        Telling.PASSWORD,
    ),
    **dict.fromkeys(("密码", "密碼", "口令", "パスワード", "비밀번호"), Telling.PASSWORD),
    **dict.fromkeys(("密钥", "秘钥", "令牌", "トークン", "токен", "ключ"), Telling.LIKELY),
    **dict.fromkeys(("schlüssel", "clave", "clé", "chave"), Telling.LIKELY),
}
_NAME_CHARS = 80
_REST = re.compile(rf"(?:[.-]?\w){{0,{_NAME_CHARS}}}", re.ASCII)
# These two read the text before a stem backwards.
_START = re.compile(r"[\w.-]*", re.ASCII)
_WORD_BEFORE = re.compile(r" ([A-Za-z]+)")

# These match a name's words, in lower case and joined by spaces.
_PASSWORD = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code|wort)|\bpwd|\bpw|psk|\bde passe|(?:db|pg|sql|user|admin|root"
    r"|smtp|mail|ssh|ftp|redis|mongo|store|key|require|auth|bind|proxy|wifi|become|sudo) ?pass"
    r"|rootpw|bindpw|masterauth)(?: confirm(?:ation)?)?$"
)
_SECRET = re.compile(
    r"(?:secret(?: string)?|(?:api|access|secret|priv|private|signing|encryption|master|licen[cs]e"
    r"|account|auth|app|application|subscription|client|admin|service|role|deploy|shared|hmac|jwt"
    r"|aes|unseal|recovery|webhook|write|ingest|server|functions) ?keys?"
    r"|(?:api|access|auth|refresh|bearer|session|secret|private|bot|personal|admin|root|vault"
    r"|security|deploy|service|app|github|gitlab|slack|npm|registration) ?token)$"
)
_LIKELY = re.compile(
    r"(?:token|\b(?:credentials?|creds?|auth|authorization|bearer|pat|pepper|salt|jwt|pass))$"
)
_SECRET_VARIABLE = re.compile(r"(?:token|credentials| pat)$")
_PERHAPS = re.compile(
    r"(?:\bkeys?|\b(?:tokens|secrets|passwords|cookie|hmac|sig|signature|seed|licen[cs]e|sid)"
    r"|sess(?:ion)?id|sonar login)$"
)
_HOLDS_A_SECRET = re.compile(r"\b(?:password|secret|token|api ?key|(?:private|access) key)\b")
_QUALIFIER = re.compile(
    r"(?: (?:base|value|data|hex|b|raw|plain|prod|production|live|staging|dev|test|local|ci|old"
    r"|new|v|\d+))+$"
)
_INNOCENT = re.compile(
    r" (?:ids?|names?|file|path|dir|url|uri|endpoint|arn|type|count|sha|ref|address|version|prefix"
    r"|fingerprint|length|error|label)$|\b(?:account sid|existing secret)$"
    r"|\b(?:public|pub|publishable|primary|foreign|sort|cache|partition|idempotency|object|row"
    r"|host|site|group|unique|dedupe?|project|issue) ?keys?$"
    r"|\b(?:page|next|continuation|pagination|cancellation|idempotency|max|eos|bos|pad|unk"
    r"|unexpected|design) ?tokens?$"
)
# After one of these words, noise is an identifier or a digest.
NAMES_NO_SECRET = re.compile(
    r"(?i)(?:\b|_)(?:u?ids?|uuid|h1|nonce|integrity|etag|tx|cursor|commits?|sha\d*|hash(?:es)?"
    r"|digest|checksum|fingerprint|public|address"
    r"|session|branch|request|trace|version|file|cid|thread|checkpoint|name|run|job|revision)\b"
    r"|(?-i:[a-z]I[dD])\b|://"
)


def names_in(text: str) -> list[Name]:
    # No other letter changes a text's length in lower case.
    lowered = text.replace("İ", "I").lower()
    foreign = (
        Name(*match.span(), telling)
        for word, telling in _FOREIGN.items()
        if word in lowered
        for match in re.finditer(word, lowered)
    )
    return sorted([*_english_names(text), *foreign])


def _english_names(text: str) -> Iterator[Name]:
    end = 0
    for stem in _STEM.finditer(text.encode("ascii", "replace").lower()):
        first, last = stem.span()
        if first < end:
            continue
        backwards = text[max(end, first - _NAME_CHARS) : first][::-1]
        start, end = first - _length(_START, backwards, 0), last + _length(_REST, text, last)
        before = _WORD_BEFORE.match(text[max(0, start - 16) : start][::-1])
        telling = telling_of(text[start:end], before[1][::-1].lower() if before else "")
        if telling is not None:
            yield Name(start, end, telling)


@lru_cache(maxsize=4096)
def telling_of(name: str, word_before: str = "") -> Telling | None:
    """Prose writes a name's words apart, so the word before it counts too."""
    words = _QUALIFIER.sub("", " ".join(PIECE.findall(name)).lower())
    is_variable = name.isupper() and "_" in name
    if " " not in words and not name.startswith("-"):
        words = f"{word_before} {words}".lstrip()
    if _INNOCENT.search(words) or name in ("PWD", "OLDPWD"):
        return None
    if (
        _PASSWORD.search(words)
        or (words.endswith(" pass") and is_variable)
        or name in ("--pass", "-pass")
    ):
        return Telling.PASSWORD
    if _SECRET.search(words) or (is_variable and _SECRET_VARIABLE.search(words)):
        return Telling.SECRET
    if _LIKELY.search(words) or (is_variable and words.endswith(" key")):
        return Telling.LIKELY
    if _HOLDS_A_SECRET.search(words) and is_variable:
        return Telling.LIKELY
    is_suspect = _PERHAPS.search(words) or _HOLDS_A_SECRET.search(
        " ".join(PIECE.findall(name)).lower()
    )
    return Telling.PERHAPS if is_suspect or (is_variable and "KEY_" in name) else None


def _length(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return len(match[0]) if match else 0
