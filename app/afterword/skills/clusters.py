"""Clusters short texts by the words that they share. No I/O."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from afterword.extraction.english.content_words import stem
from afterword.text.english import lexicon

Words = frozenset[str]

WORD = re.compile(r"[^\W_]+(?:[-_./:'’+][^\W_]+)*")
_STOP_WORDS = (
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
# Without this limit, a word that most texts hold would have each compared with all the others.
_MOST_COMPARED = 30


@lru_cache(maxsize=20_000)
def key_of(word: str) -> str:
    """Returns a word's stem, or nothing for a stop word, a number or a version."""
    word = word.lower().replace("’", "'")
    if word in _STOP_WORDS or re.match(r"v?\d", word):
        return ""
    lemma, forms = lexicon.verb(word)
    return stem(lemma if "past" in forms else word) if word.isalpha() else word


def words_of(text: str) -> Words:
    return frozenset(filter(None, map(key_of, WORD.findall(text))))


def jaccard(one: Words, other: Words) -> float:
    return len(one & other) / (len(one | other) or 1)


def leaders_of(
    texts: Sequence[Words], similarity: Callable[[Words, Words], float] = jaccard
) -> list[int]:
    """Returns for each text the index of its cluster's first text (leader clustering).

    A text joins the nearest leader with a similarity of 0.5 or more, so later texts never move
    earlier ones.
    """
    leaders: defaultdict[str, list[int]] = defaultdict(list)
    seen: dict[Words, int] = {}
    for place, words in enumerate(texts):
        if words in seen:
            continue
        near = {leader for word in words for leader in leaders[word][-_MOST_COMPARED:]}
        scored = ((similarity(words, texts[leader]), -leader) for leader in near)
        score, best = max(scored, default=(0, 0))
        seen[words] = -best if score >= 0.5 else place
        if seen[words] == place:
            for word in words:
                leaders[word].append(place)
    return [seen[words] for words in texts]


def common_words(texts: Iterable[Words]) -> Words:
    """Returns the words that more than half of the texts hold."""
    texts = list(texts)
    counts = Counter(word for words in texts for word in words)
    return frozenset(word for word, count in counts.items() if 2 * count > len(texts))
