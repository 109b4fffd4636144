"""Tells how much of a store is not in English, the only language of the default embedder."""

import re

from afterword.db.connection import Connection

_SAMPLE = 200
_LEAST_JUDGED = 5
_LEAST_LETTERS = 8
_OTHER_SCRIPT_SHARE = 0.3
_LAST_LATIN_LETTER = "\u024f"
_WORD = re.compile(r"[^\W\d_]+")
# The commonest words, less those that the two sides share or that code is full of.
_ENGLISH = re.compile(
    r"the|and|is|are|to|of|it|that|this|with|for|you|we|not|can|what|how|why|please|should|have|my"
)
_OTHER = re.compile(
    r"der|das|und|ist|nicht|ich|wir|ein|eine|mit|für|auf|bitte|warum|wie|den|zu"
    r"|le|la|les|des|est|une|pas|pour|dans|que|qui|nous|avec|sur|je|et|du"
    r"|el|los|las|una|por|para|con|está|pero|como|qué|não|uma|você|isso"
    r"|il|che|di|della|sono|questo|het|een|niet|van|voor|ik|och|att|är|inte|jag|og|ikke|på"
    r"|nie|się|jest|czy|że|jak|bir|bu|için|değil|yang|dan|untuk|tidak|ini|của|và|không|là"
)


def is_foreign(text: str) -> bool | None:
    """None where it cannot be told, as for code or a single word."""
    words = _WORD.findall(text.lower())
    letters = "".join(words)
    if len(letters) < _LEAST_LETTERS:
        return None
    english, other = (sum(bool(own.fullmatch(w)) for w in words) for own in (_ENGLISH, _OTHER))
    if sum(letter > _LAST_LATIN_LETTER for letter in letters) >= _OTHER_SCRIPT_SHARE * len(letters):
        return True
    if other > max(english, 1):
        return True
    return False if english else None


async def foreign_share(db: Connection, user_id: str) -> float:
    """Of a sample of memories, by how each begins. It is 0 while they are too few to say."""
    rows = await db.fetch(
        """
        SELECT (SELECT text FROM passages WHERE (user_id, memory_id, position) = ($1, m.id, 0))
        FROM memories m WHERE user_id = $1 AND kind IN ('episode', 'note') ORDER BY uuid LIMIT $2
        """,
        *(user_id, _SAMPLE),
    )
    judged = [verdict for [text] in rows if (verdict := is_foreign(text or "")) is not None]
    return round(sum(judged) / len(judged), 2) if len(judged) >= _LEAST_JUDGED else 0
