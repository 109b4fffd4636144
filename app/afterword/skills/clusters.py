"""Puts together short texts that say much the same, by their words. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from afterword.extraction.english import lexicon
from afterword.extraction.english.items import stem

Words = frozenset[str]

WORD = re.compile(r"[^\W_]+(?:[-_./:'’+][^\W_]+)*")
_IDLE = (
    lexicon.DETERMINERS
    | lexicon.PREPOSITIONS
    | lexicon.PRONOUNS
    | lexicon.AUXILIARIES
    | lexicon.ADVERBS
    | lexicon.LEAD_INS
    | lexicon.WH
    | lexicon.words(
        """or if be me us them here again next last new one other thing things way like use uses
        using used run runs ran running make made let's lets it's that's i'm we're you're i've need
        want get go do done try time everything anything something"""
    )
)
# A word that most texts hold would have each compared with all the others.
_MOST_COMPARED = 30


@lru_cache(maxsize=20_000)
def key_of(word: str) -> str:
    """Empty for a word that carries no meaning, and for a number or a version."""
    word = word.lower().replace("’", "'")
    if word in _IDLE or re.match(r"v?\d", word):
        return ""
    lemma, forms = lexicon.verb(word)
    return stem(lemma if "past" in forms else word) if word.isalpha() else word


def words_of(text: str) -> Words:
    return frozenset(filter(None, map(key_of, WORD.findall(text))))


def share(one: Words, other: Words) -> float:
    return len(one & other) / (len(one | other) or 1)


def groups_of(
    texts: Sequence[Words], likeness: Callable[[Words, Words], float] = share
) -> list[int]:
    """For each text, the place of the first that is half like it. Later texts move no earlier."""
    leaders: defaultdict[str, list[int]] = defaultdict(list)
    seen: dict[Words, int] = {}
    for place, own in enumerate(texts):
        if own in seen:
            continue
        near = {leader for word in own for leader in leaders[word][-_MOST_COMPARED:]}
        score, best = max(((likeness(own, texts[n]), -n) for n in near), default=(0, 0))
        seen[own] = -best if score >= 0.5 else place
        if seen[own] == place:
            for word in own:
                leaders[word].append(place)
    return [seen[own] for own in texts]


def common_words(texts: Iterable[Words]) -> Words:
    """Those that more than half of them hold."""
    texts = list(texts)
    counts = Counter(word for own in texts for word in own)
    return frozenset(word for word, count in counts.items() if 2 * count > len(texts))
