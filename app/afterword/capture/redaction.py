"""Removes secrets and `<private>` spans. The patterns run on RE2, so in linear time."""

import re
from collections.abc import Callable, Iterator

import re2

SECRET = "[redacted]"
PRIVATE = "[private]"

_PRIVATE_TAG = re.compile(r"<(/?)private(?:\s[^<>]{0,200})?>", re.IGNORECASE)

# Formats that are secret wherever they stand.
_TOKEN = "|".join(
    (
        r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
        r"gh[pousr]_[A-Za-z0-9]{20,}",
        r"github_pat_\w{22,}",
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
_WORD = (
    r"(?:password|passwd|passphrase|secret|token|credentials?|(?:\b|[_.-])(?:pwd|pass|auth)|"
    r"(?:api|access|secret|private|signing|encryption|master|license|account|auth|app)[_. -]?keys?"
    r"|secret_key_base)"
)
_QUOTED = r"""\\?"([^"\n]*[^"\n\\])\\?"|'([^'\n]+)'|`([^`\n]+)`"""
# A bare value ends with its word, or where a query string's next field begins.
_BARE = r"""([^\s"'`]+?)(?:[\s"'`]|&\w+=|$)"""
_NOT_A_VALUE = re.compile(
    r"\$\{?[A-Z_][A-Z0-9_]*(\}.*)?|\$\{\w+\}|\$\(.*|\$?\{\{.*|\{\w*\}|<[\w -]*>?|%\(?\w*\)?s|%\w+%"
    r"|\*+|\.{3}|\[(redacted|private)\].*|(?i:true|false|null|none|yes|no)"
    r"|(os\.(environ|getenv)|process\.env|env\(|config[.(\[]|settings\.).*"
)
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[<].*|[A-Za-z_]\w*(\.[A-Za-z_]\w*)+[,;)]*|[(\[{/~].*")


def _always(_: str) -> bool:
    return True


def _is_literal(value: str) -> bool:
    return not _NOT_A_VALUE.fullmatch(value)


def _looks_random(value: str) -> bool:
    """For a bare word in code or prose, where most values are names, types and plain words."""
    word = value.rstrip(".,;:)!?")
    unusual = re.search(r"\d|[!@#$%^&*+]", word) or len(re.findall("[a-z][A-Z]", word)) > 3
    return len(word) >= 6 and bool(unusual) and _is_literal(word) and not _CODE.fullmatch(value)


def _is_key(value: str) -> bool:
    return len(value) >= 16 and _looks_random(value)


# A pattern's group is the secret, where the check agrees.
_RULES: list[tuple[str, Callable[[str], bool]]] = [
    (rf"(?s)({_KEY_LINE.format('BEGIN')}.*?{_KEY_LINE.format('END')})", _always),
    # A key that was cut off has no last line.
    (rf"({_KEY_LINE.format('BEGIN')}(?:(?:\s|\\[nr])*[A-Za-z0-9+/=]{{16,}})+)", _always),
    (rf"(?:\b|_|\\[nt])({_TOKEN})", _always),
    (r"https://hooks\.slack\.com/\w+/([\w/]{20,})", _always),
    (r"https://discord(?:app)?\.com/api/webhooks/([\w/-]{20,})", _always),
    # Passwords in URLs, and a token in the place of the user's name.
    (r"""://[^\s:/"']*:([^\s/"]+)@[\w\[$]""", _is_literal),
    (r"""://[^\s:/@"']*:([^\s\d/"@][^\s"@]*)@[\w\[$]""", _is_literal),
    (r"https?://([\w-]{20,})@", _always),
    (r"(?i)[?&](?:key|sig|signature|x-amz-signature|\w*token)=([^\s&\"']+)", _is_key),
    (
        r"""(?i)authorization["']?\s*[:=]\s*["']?(?:bearer|basic|token)\s+([\w.~+/=-]{6,})""",
        _always,
    ),
    (r"(?i)\bbearer\s+([\w.~+/=-]+)", _is_key),
    (r"(?i)\b(?:set-)?cookie: *([\w.-]+=[^\n\"']{8,})", _is_literal),
    # Lines of a .env file, and variables set for a command.
    (
        r"\b(?:[A-Z0-9_]*(?:PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|APIKEY|CREDENTIALS|_PASS"
        r"|(?:API|SECRET|ACCESS|PRIVATE|SIGNING|ENCRYPTION|MASTER|AUTH|APP)_KEYS?"
        rf"|_PWD|_PAT|_SALT)(?:_(?:BASE|PROD|DEV|TEST|VALUE|\d+))?)=(?:{_QUOTED}|{_BARE})",
        _is_literal,
    ),
    (rf"\b[A-Z0-9_]*_KEYS?=[\"']?{_BARE}", _looks_random),
    (
        r"(?m)^[ \t-]*(?:export )?[A-Z0-9_]*(?:PASSWORD|SECRET|TOKEN|API_KEY|SECRET_KEY)"
        r"[ \t]*[:=][ \t]*([^\s\"'`(\[.]+)[ \t\r]*$",
        _is_literal,
    ),
    (
        r"(?i)(?:^|[\s;?&])[\w.-]*(?:password|passwd|pwd)=([^\s\"'`;&(\[.,)]+)(?:[\s;&]|$)",
        _is_literal,
    ),
    (rf"""(?i){_WORD}\\?["']?\]?[ \t]*(?::=|=>|[:=])[ \t]*(?:{_QUOTED})""", _is_literal),
    (rf"""(?i){_WORD}["']?[ \t]*[:=][ \t]*{_BARE}""", _looks_random),
    (
        rf"""(?i){_WORD}(?: (?:for|of|on|to) [\w .-]{{1,30}}?)?"""
        rf""" (?:is|was)(?: now)?:? ["'`]?{_BARE}""",
        _looks_random,
    ),
    (rf"(?i)--(?:password|token|api-?key|(?:client-)?secret)[= ](?:{_QUOTED})", _is_literal),
    (rf"(?i)--(?:password|token|api-?key|(?:client-)?secret)[= ]{_BARE}", _looks_random),
    (r"""\bcurl\b[^\n]*? (?:-u|--user) ["']?[^\s:]+:([^\s"']+)""", _is_literal),
    (rf"\b(?:mysql\w*|mariadb)\b[^\n]*? -p(?:{_QUOTED}|{_BARE})", _is_literal),
    (r"(?i)\b(?:with password|identified by) '([^'\n]+)'", _is_literal),
]
_COMPILED = [(re2.compile(pattern.encode()), check) for pattern, check in _RULES]
# Most texts match no rule, which one pass shows.
_ANY_RULE = re2.Set.SearchSet()
for _pattern, _ in _RULES:
    _ANY_RULE.Add(_pattern.encode())
_ANY_RULE.Compile()


def redact(text: str) -> str:
    data = _without_private_spans(text).encode()
    kept, position = [], 0
    for start, end in sorted(_secret_spans(data)):
        if start >= position:
            kept += [data[position:start], SECRET.encode()]
        position = max(position, end)
    return b"".join([*kept, data[position:]]).decode()


def _secret_spans(data: bytes) -> Iterator[tuple[int, int]]:
    for number in _ANY_RULE.Match(data) or ():
        pattern, is_secret = _COMPILED[number]
        for match in pattern.finditer(data):
            if is_secret(match[match.lastindex].decode()):
                yield match.span(match.lastindex)


def _without_private_spans(text: str) -> str:
    """Spans nest, and one that is never closed runs to the end."""
    kept, position, depth = [], 0, 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if depth == 0:
                kept += [text[position : tag.start()], PRIVATE]
            depth += 1
        elif depth:
            depth -= 1
            position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])
