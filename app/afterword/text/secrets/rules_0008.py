"""The redaction rules of database revision 0008 and export version 1. They must never change.

Identities and tombstones of that time are hashes of text as these rules left it, and a hash cannot
be migrated. So a resent text is looked up under these rules too. Nothing is stored by them.
"""

import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import lru_cache

import re2

from afterword.text.redaction import redact_with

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


Check = Callable[[str], bool]

# Formats that are secret wherever they stand.
_TOKEN = "|".join(
    (
        r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
        r"gh[pousr]_[A-Za-z0-9]{20,}",
        r"github_pat_\w{22,}",
        r"awt_[\w-]+\.[\w-]{43}",
        r"gl(?:pat|dt|rt|ptt|cbt)-[\w.-]{20,}",
        r"sk-(?:ant|proj|svcacct|admin|or|live|test)-[\w-]{16,}",
        r"sk-[A-Za-z0-9]{20,}[\w-]*",
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{10,}",
        r"whsec_[A-Za-z0-9+/=]{20,}",
        r"x(?:ox[abeprs]|app)-[A-Za-z0-9-]{10,}",
        r"AIza[\w-]{30,}",
        r"ya29\.[\w.-]{20,}",
        r"GOCSPX-[\w-]{20,}",
        r"(?:npm|hf|gsk|r8|dop_v1|shpat|shpss|lin_api|sbp|ntn)_[A-Za-z0-9]{30,}",
        r"(?:xai|pplx|tvly)-[A-Za-z0-9]{30,}",
        r"(?:pypi-AgE|dckr_pat_|hv[sb]\.|sb_secret_)[\w-]{20,}",
        r"SG\.[\w-]{16,}\.[\w-]{16,}",
        r"AGE-SECRET-KEY-1[A-Z0-9]{40,}",
        r"\d{8,10}:AA[\w-]{33}",
        r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    )
)
_KEY_LINE = r"-----{} [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----"
_QUOTED = r"""\\?"([^"\n]*[^"\n\\])\\?"|'([^'\n]+)'|`([^`\n]+)`"""
# A bare value ends with its word, or where a query string's next field begins.
_BARE = r"""([^\s"'`]+?)(?:[\s"'`]|&\w+=|$)"""
_VALUE = rf"(?:{_QUOTED}|{_BARE})"

_NAME_CHARS = 100
# Whatever might be a secret's name. `telling` decides.
_NAME = r"([\w.-]*(?i:pass|pwd|secret|token|credential|auth|key)[\w-]*)"
_VARIABLE = r"\b([A-Z0-9_]*(?:PASS|PWD|SECRET|TOKEN|CREDENTIAL|AUTH|KEY|_PAT|_SALT)[A-Z0-9_]*)"
_NOUN = r"((?i:[\w.-]*(?:password|passwd|passphrase|secret|token|credentials?)|\w+[ _-]?keys?))"
_IS = r"""\\?["']?\]?[ \t]*(?::=|=>|[:=])[ \t]*"""


def _always(_: str) -> bool:
    return True


def _is_long_and_random(value: str) -> bool:
    return len(value) >= 16 and looks_random(value)


def _is_no_port(value: str) -> bool:
    """As in `-p3306:3306` and `localhost:8080?email=a@b`."""
    return is_literal(value) and not re2.match(r"\d+(:\d+$|\?\w+=)", value)


# A pattern's group is the secret, where the check agrees.
_BY_PLACE: list[tuple[str, Check]] = [
    (rf"(?s)({_KEY_LINE.format('BEGIN')}.*?{_KEY_LINE.format('END')})", _always),
    # A key that was cut off has no last line.
    (rf"({_KEY_LINE.format('BEGIN')}(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{{16,}})+)", _always),
    (rf"(?:\b|_|\\[nt])({_TOKEN})", _always),
    (r"https://hooks\.slack\.com/\w+/([\w/]{20,})", _always),
    (r"https://discord(?:app)?\.com/api/webhooks/([\w/-]{20,})", _always),
    # Passwords in URLs, and a token in the place of the user's name.
    (r"""://[^\s:/"']*:([^\s/"]+)@[\w\[$]""", _is_no_port),
    (r"""://[^\s:/@"']*:([^\s\d/"@][^\s"@]*)@[\w\[$]""", is_literal),
    (r"""\w:([^\s"':]+)@(?:tcp|unix)\(""", is_literal),
    (r"https?://([\w-]{20,})@", _always),
    (r"(?i)[?&](?:key|sig|signature|x-amz-signature|\w*token)=([^\s&\"']+)", _is_long_and_random),
    (
        r"""(?i)authorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+([\w.~+/=-]{6,})""",
        _always,
    ),
    (r"(?i)\bbearer\s+([\w.~+/=-]+)", _is_long_and_random),
    (r"(?i)\b(?:set-)?cookie: *([\w.-]+=[^\n\"']{8,})", is_literal),
    # Connection strings.
    (r"""(?i)\w;(?:password|pwd)=([^\s"'`;]+)""", is_literal),
    (
        r"(?i)(?:^|[\s;?&])[\w.-]*(?:password|passwd|pwd)=([^\s\"'`;&(\[.,)]+)(?:[\s;&]|$)",
        is_literal,
    ),
    # Command lines and SQL.
    (rf"(?i)--(?:password|token|api-?key|(?:client-)?secret)[= ](?:{_QUOTED})", is_literal),
    (rf"(?i)--(?:password|token|api-?key|(?:client-)?secret)[= ]{_BARE}", looks_random),
    (r"""\bcurl\b[^\n]*? (?:-u|--user) ["']?[^\s:]+:([^\s"']+)""", is_literal),
    (rf"\b(?:mysql\w*|mariadb)\b[^\n]*? -p{_VALUE}", _is_no_port),
    (rf"\b(?:(?:docker|podman|az|oc) login\b[^\n;&|]*?|sshpass) -p ?{_VALUE}", is_literal),
    (rf"\bredis-cli\b[^\n;&|]*? -a {_VALUE}", is_literal),
    (
        r"(?i)\b(?:(?:with|(?:user|role)\b[^\n;']*?) password|identified (?:with \w+ )?by)"
        r" '([^'\n]+)'",
        is_literal,
    ),
]

# A pattern's first group is a name, and its last the value. The check is for a name that surely
# is a secret's. After one that only may be, the value must look generated.
_BY_NAME: list[tuple[str, Check]] = [
    # Variables: in a .env file or before a command, in YAML, in a Dockerfile, in Kubernetes.
    (rf"{_VARIABLE}={_VALUE}", is_literal),
    (
        rf"(?m)^[ \t-]*(?:export )?{_VARIABLE}[ \t]*[:=][ \t]*([^\s\"'`(\[.]+)[ \t\r]*$",
        is_literal,
    ),
    (rf"\bENV {_VARIABLE} +{_VALUE}", is_literal),
    (rf"""name: ["']?{_VARIABLE}["']?\s+value: {_VALUE}""", is_literal),
    # Code and configuration.
    (rf"{_NAME}(?:: ?&?\w+ ?= ?|{_IS})(?:{_QUOTED})", is_literal),
    (rf"""{_NAME}(?:["']|\*\*)?[ \t]*[:=](?:\*\*)?[ \t]*{_BARE}""", looks_random),
    (rf"<{_NAME}>([^\s<>]+)</", is_literal),
    (rf"\b(?:config|configure|secrets?) set {_NAME} {_VALUE}", looks_random),
    # Prose, and the answer to an agent's question.
    (rf"{_NOUN}(?:\*\*)?[ \t]*[:=](?:\*\*)?[ \t]*(?:{_QUOTED})", is_literal),
    (rf"{_NOUN}(?:\*\*)?[ \t]*[:=](?:\*\*)?[ \t]*{_BARE}", looks_random),
    (
        rf"""{_NOUN}(?i:(?: (?:for|of|on|to) [\w .-]{{1,30}}?)? (?:is|was)(?: now)?):?"""
        rf""" ["'`]?{_BARE}""",
        looks_random,
    ),
    (rf"""{_NOUN}[^"\n]{{0,60}}", I answered: {_BARE}""", looks_random),
]

_RULES = [(re2.compile(pattern.encode()), check) for pattern, check in _BY_PLACE + _BY_NAME]
# Most texts match no rule, which one pass shows.
_ANY_RULE = re2.Set.SearchSet()
for _pattern, _ in _RULES:
    _ANY_RULE.Add(_pattern.pattern)
_ANY_RULE.Compile()


def secret_spans(data: bytes) -> Iterator[tuple[int, int]]:
    for number in _ANY_RULE.Match(data) or ():
        pattern, check = _RULES[number]
        for match in pattern.finditer(data):
            named = Telling.SURELY
            if number >= len(_BY_PLACE):
                named = telling(match[1].decode()[-_NAME_CHARS:])
            is_secret = check if named is Telling.SURELY else looks_generated
            if named and is_secret(match[match.lastindex].decode()):
                yield match.span(match.lastindex)


def redact_0008(text: str) -> str:
    return redact_with(secret_spans, text)
