"""Runs every kind of rule over a text."""

import re
from collections.abc import Iterator

from afterword.text.secrets.blocks import secrets_in_blocks, secrets_in_columns, secrets_in_groups
from afterword.text.secrets.links import named_secrets
from afterword.text.secrets.names import names_in
from afterword.text.secrets.noise import unnamed_secrets
from afterword.text.secrets.places import placed_secrets
from afterword.text.secrets.values import Found, Look, look_of

_ESCAPE = re.compile(r'\\{1,7}+["nrt]|\\\r?\n|&quot;|\x1b\[[\d;]{0,12}m')
_UNESCAPED = {'"': '"', ";": '"', "n": "\n"}
_PLAIN_SIGNS = {"“": '"', "”": '"', "‘": "'", "’": "'", "：": ":", "\xa0": " ", "│": "|"}
# Each secret that is looked for again costs a pass over the text.
_MOST_REPEATED = 20


def find_secrets(text: str) -> list[Found]:
    """The spans may overlap, and are in no order."""
    plain = _plain(text)
    names = names_in(plain)
    found = [
        *placed_secrets(plain),
        *named_secrets(plain, names),
        *secrets_in_columns(plain, names),
        *secrets_in_groups(plain, names),
        *secrets_in_blocks(plain),
        *unnamed_secrets(plain),
    ]
    return [*found, *_repeats(text, found)] if found else found


def _plain(text: str) -> str:
    """The text without escapes and typographic signs, with every character still in its place."""
    if not text.isascii():
        for sign, plain in _PLAIN_SIGNS.items():
            text = text.replace(sign, plain)
    if "\\" not in text and "&quot;" not in text and "\x1b" not in text:
        return text
    return _ESCAPE.sub(lambda escape: _UNESCAPED.get(escape[0][-1], "").rjust(len(escape[0])), text)


def _repeats(text: str, found: list[Found]) -> Iterator[Found]:
    """A secret that was found once goes wherever else the text says it."""
    values = dict.fromkeys(text[start:end] for start, end, is_sure in sorted(found) if is_sure)
    for value in list(values)[:_MOST_REPEATED]:
        if len(value) >= 8 and look_of(value, is_quoted=True) >= Look.MIXED:
            start = text.find(value)
            while start >= 0:
                yield Found(start, start + len(value), is_sure=True)
                start = text.find(value, start + len(value))
