"""Turns text into terms: stemmed words, identifiers whole and in parts, and bigrams.

Stored rows hold hashes of these terms, so a change to what `terms_of` gives needs a migration
that indexes every passage again.
"""

import re
import threading
import unicodedata
from functools import lru_cache

import Stemmer

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han. Hangul has spaces, but
# its particles join the word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U0002fa1f"
)
# `\w` leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_WORD = r"{0}+(?:(?:[-./\\@']|::){0}+)*(?:\+\+|#(?!\w))?"
_TOKEN = re.compile(rf"(?P<unspaced>[{_UNSPACED}]+)|{_WORD.format(_LETTER)}")
# This finds the same tokens four times as fast, in a text that has none of those scripts.
_PLAIN_TOKEN = re.compile(_WORD.format(r"\w"))
_OTHER_SCRIPT = re.compile(rf"[{_UNSPACED}\u0900-\u0dff]")
_SEPARATOR = re.compile(r"[-_./:@+#]+|'(?=\w{2})")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_NUMBER_AND_UNIT = re.compile(r"(\d+)([a-z]{1,4})")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans("đĐøØłŁħı’", "dDoOlLhi'")
_CONTRACTION = re.compile(r"'(?:s|m|d|re|ve|ll)$", re.IGNORECASE)
_IDENTIFIER = re.compile(
    r"[_/\\@]|::|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]{2}[-.]?\d|\w\.\w\w|\w\w\.\w"
    r"|^[A-Z]\d{3}|^E[A-Z]{4,}$|^(?=.*\d)[0-9a-f]{7,}$"
    # English joins two words with a hyphen too, and seldom three.
    r"|\w-\w+-\w"
)
_JOINT = re.compile(r"[./@]|::")
# This many let a query name a file by its last three folders.
_SUFFIX_SEGMENTS = 5

# Words that shape a question and say nothing of its subject. They are indexed, and left out of a
# query that has other words.
_FUNCTION_WORDS = frozenset(
    """a about am an and any are as at be been being but by can could did do does doing for from
    had has have having he her here hers him his how i if in into is it its me my of on or our
    please shall she should so some than that the their them then there these they this those to
    us was we were what when where which who whom whose why will with would you your
    """.split()  # noqa: SIM905
)

_local = threading.local()


def terms_of(text: str) -> list[str]:
    """Lists every term of `text`, with repeats."""
    return [term for token in tokens_of(text) for term in token_terms(token)]


def query_terms(query: str) -> list[str]:
    """Lists the distinct terms to search for."""
    return list(
        dict.fromkeys(term for token in _query_tokens(query) for term in token_terms(token))
    )


def identifier_terms(query: str) -> tuple[list[str], float]:
    """Returns each identifier, path or error code as one term, and their share of the words."""
    tokens = _query_tokens(query)
    found = [
        term for token in tokens if _IDENTIFIER.search(token) for term in token_terms(token)[:1]
    ]
    return list(dict.fromkeys(found)), len(found) / max(len(tokens), 1)


def _query_tokens(query: str) -> list[str]:
    tokens = tokens_of(query)
    kept = [token for token in tokens if _CONTRACTION.sub("", token).lower() not in _FUNCTION_WORDS]
    return kept or tokens


def tokens_of(text: str) -> list[str]:
    if not text.isascii():
        bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
        text = unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)
    if text.isascii() or not _OTHER_SCRIPT.search(text):
        return _PLAIN_TOKEN.findall(text)
    tokens: list[str] = []
    for match in _TOKEN.finditer(text):
        run = match.group()
        if match.lastgroup:
            # Single characters are terms too, since many a word is one character long.
            tokens += [*run, *(run[i : i + 2] for i in range(len(run) - 1))]
        else:
            tokens.append(run)
    return tokens


def is_bigram(token: str) -> bool:
    """Whether `tokens_of` gave it for two characters that it has also given singly."""
    return len(token) == 2 and not token.isascii() and bool(re.match(f"[{_UNSPACED}]", token))


@lru_cache(maxsize=50_000)
def token_terms(token: str) -> tuple[str, ...]:
    """Returns a token's terms, its whole form first."""
    token = _CONTRACTION.sub("", token).replace("\\", "/").strip("_")
    pieces = _SEPARATOR.split(token)
    words = [word for piece in pieces for word in _HUMP.split(piece)]
    if measure := _NUMBER_AND_UNIT.fullmatch(token.lower()):
        words += measure.groups()
    forms = (form.casefold() for form in (token, *_spans(token), *pieces, *words) if form)
    return tuple(dict.fromkeys(_stem(form) if form.isalpha() else form for form in forms))


def _spans(token: str) -> list[str]:
    """Splits a path or a dotted name into each segment, each two in a row, and the last few."""
    joints = list(_JOINT.finditer(token))
    starts = [0, *(joint.end() for joint in joints)]
    ends = [*(joint.start() for joint in joints), len(token)]
    spans = [*zip(starts, ends, strict=True), *zip(starts, ends[1:], strict=False)]
    spans += [(start, len(token)) for start in starts[-_SUFFIX_SEGMENTS:]]
    return [token[start:end].strip("_") for start, end in spans]


def _stem(word: str) -> str:
    # A stemmer keeps state between calls, so each thread has its own.
    if not hasattr(_local, "stemmer"):
        _local.stemmer = Stemmer.Stemmer("english")
    stem: str = _local.stemmer.stemWord(word)
    return stem
