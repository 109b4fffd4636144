"""Words that are secrets by their looks, with no name or place that plainly says so."""

import re
from collections.abc import Iterator

import re2

from afterword.text.secrets.names import NAMES_NO_SECRET
from afterword.text.secrets.values import Found, Look, look_of

_CONTEXT_CHARS = 120
_LABEL_CHARS = 30
_SIGN = r"[\w+/!@#$%^&*-]"
# A word with a capital and a digit. RE2 passes over the other words far faster than `re` does.
_WORD = re2.compile(rf"{_SIGN}*(?:[A-Z]{_SIGN}*\d|\d{_SIGN}*[A-Z]){_SIGN}*={{0,2}}".encode())
_CLOSES_A_WORD = re.compile(r"""[\s"'`,;)<]|:\d|\.\s|\.?$""")
_OPENS_A_WORD = " \t\n\"'`(=:,>"
_TOKEN = re.compile(r"[A-Za-z\d]{10,63}|[A-Za-z\d+/]{22,86}==?|[A-Za-z\d+/]{40}")
# Addresses of IPFS, of wallets and of SSH's public keys, and the start of an image.
_PUBLIC = re.compile(r"Qm|12D3Koo|0x|AAAA|iVBOR|R0lGOD|[13]\w{32,33}$")
_CHOSEN = re.compile(r"[A-Za-z][\w-]*(?:[!$]|[#@%^&*][A-Za-z])[\w!@#$%^&*-]*")
_LOGIN = re.compile(
    r"(?i:\b(?:user(?:name)?|log(?:ged)? ?in|sign ?in|admin|root|ssh|wi-?fi|creds?|unlock|config)\b"
    r"|auth\b|basic|assw|secret|credential)|\w@\w| -[uU] "
)
_USER = re.compile(r"""(?:^|[\s"'`])[a-z]+:\Z""")
_ENCODED_LINE = re.compile(r"[A-Za-z\d+/]{40}\s*\Z")


def unnamed_secrets(text: str) -> Iterator[Found]:
    for word in _WORD.finditer(text.encode("ascii", "replace")):
        start, end = word.span()
        value = text[start:end]
        if not 8 <= len(value) <= 88 or value.isupper() or not _CLOSES_A_WORD.match(text, end):
            continue
        is_token = _TOKEN.fullmatch(value) and not _PUBLIC.match(value)
        before = text[max(0, start - _CONTEXT_CHARS) : start]
        if before[-1:] not in _OPENS_A_WORD or not (is_token or _CHOSEN.fullmatch(value)):
            continue
        label = before.rpartition("\n")[2][-_LABEL_CHARS:]
        if NAMES_NO_SECRET.search(label) or _ENCODED_LINE.search(before):
            continue
        look = look_of(value, is_quoted=True)
        if _LOGIN.search(before) or _USER.search(label):
            is_secret = look is Look.GENERATED or (look is Look.MIXED and not is_token)
        else:
            is_secret = look is Look.GENERATED and not (is_token and _may_be_an_id(value, label))
        if is_secret:
            yield Found(start, end, is_sure=False)


def _may_be_an_id(value: str, label: str) -> bool:
    """Databases and sites make ids of up to 22 letters, and Firebase's users have 28."""
    return len(value) < 24 or len(value) == 28 or label.endswith((":", "=", ","))
