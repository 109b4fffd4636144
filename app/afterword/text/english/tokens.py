"""Tokenises a sentence, keeping code spans whole and expanding contractions."""

import re
from typing import NamedTuple

from afterword.text.english import lexicon

_TOKEN = re.compile(
    r"`[^`]+`|\"[^\"]+\"|“[^”]+”"
    r"|(?:(?<![\w.])(?:[~$€£@]|--?|\.{0,2}/|\.))?\w+(?:(?:[-./\\:@=+'’]+|(?<=\d),(?=\d{3}))\w+)*[/%+#]*"
    r"|->|[,;:()?—–→]|(?<= )--?(?= )"
)
_CONTRACTED = re.compile(r"(.+?)(n't|'s|'re|'ve|'m|'ll|'d)")
_ENDINGS = {"n't": "not", "'re": "are", "'ve": "have", "'m": "am", "'ll": "will", "'d": "would"}
_SLIPS = {
    **{f"{word}nt": f"{word}n't" for word in ("do", "does", "did", "is", "are", "was", "ca", "wo")},
    **{"im": "i'm", "ive": "i've", "ill": "i'll", "weve": "we've", "theyre": "they're"},
    **{"thats": "that's", "theres": "there's", "lets": "let's", "cannot": "can't"},
}
_STEMS = {"ca": "can", "wo": "will", "sha": "shall"}


class Token(NamedTuple):
    word: str
    """In lower case, with a contraction spelled out."""
    text: str
    start: int
    end: int

    @property
    def is_code(self) -> bool:
        return self.text[0] in '`"“'


def tokens_of(sentence: str) -> list[Token]:
    found = list(_TOKEN.finditer(sentence))
    tokens = []
    for place, match in enumerate(found):
        word = match[0].lower().replace("’", "'")
        parts = _CONTRACTED.fullmatch(_SLIPS.get(word, word))
        if not parts or word[0] in '`"“':
            tokens.append(Token(word, match[0], *match.span()))
            continue
        stem, ending = parts.groups()
        cut = match.start() + min(len(stem), len(word) - 1)
        following = found[place + 1][0].lower() if place + 1 < len(found) else ""
        spelled = _ENDINGS.get(ending) or ("is" if _stands_for_is(stem, following) else "'s")
        tokens.append(
            Token(_STEMS.get(stem, stem), sentence[match.start() : cut], match.start(), cut)
        )
        tokens.append(Token(spelled, sentence[cut : match.end()], cut, match.end()))
    return tokens


def _stands_for_is(stem: str, following: str) -> bool:
    if stem in lexicon.PRONOUNS | lexicon.WH | {"here"}:
        return True
    return stem != "let" and (
        following in lexicon.PREPOSITIONS | {"a", "an", "the", "now", "not", "been"}
        or following in ("made", "built", "written", "hosted", "stored", "set", "called", "using")
    )
