"""Takes the secrets that were found in a stored text out of what was derived from it."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import get_args
from uuid import UUID

from afterword.db.connection import Connection
from afterword.extraction.english.prose import sentences_of
from afterword.facts.forget import refusal
from afterword.facts.statements import Statement, StatementKind
from afterword.memory import identities
from afterword.text.redaction import SECRET

# A derived text may be cut off inside a long secret, which is then known by its first characters.
_LONG_CHARS = 16
_OPENING_CHARS = 12
# A secret such as "admin" is removed only where the rules know it, since it is a word too.
_ORDINARY = re.compile(r".{0,5}|[A-Za-z][a-z]*")


class Secrets:
    """Some secrets' values. A derived text may quote one without the name that gave it away."""

    def __init__(self, values: Iterable[str], rules: Callable[[str], str]) -> None:
        """`rules` found them."""
        self._rules = rules
        self._values = sorted(set(values), key=len, reverse=True)
        self._letters = " ".join(map(_letters, self._values))
        words = (word for value in self._values for word in value.split())
        openings = [word[:_OPENING_CHARS] for word in words if len(word) >= _LONG_CHARS]
        patterns = [re.escape(value) for value in self._values if not _ORDINARY.fullmatch(value)]
        patterns += [rf"{re.escape(opening)}[\w+/=-]*" for opening in openings]
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def removed_from(self, text: str) -> str:
        return self._pattern.sub(SECRET, self._rules(text))

    def show_in(self, name: str) -> bool:
        """Whether an entity's name holds one of them, or is a piece of one."""
        return bool(self._pattern.search(name)) or _letters(name) in self._letters

    def scrubbed(self, statement: Statement) -> Statement:
        text, sentence = map(self.removed_from, (statement.text, statement.sentence))
        if (text, sentence) == (statement.text, statement.sentence):
            return statement
        left = _letters(text)

        def is_clean(word: str) -> bool:
            """A claim holds a secret as stems of its pieces."""
            stem = _letters(word)[:-1] or _letters(word)
            return stem not in self._letters or stem in left

        claim = statement.claim
        sets = ("words", "topic", "former", "subject", "action")
        words = {name: frozenset(filter(is_clean, getattr(claim, name))) for name in sets}
        values = frozenset(value for value in claim.values if is_clean(value.key))
        return replace(
            statement,
            text=text,
            sentence=sentence,
            claim=replace(claim, values=values, **words),  # type: ignore[arg-type]
            entities=tuple(entity for entity in statement.entities if entity.name in text),
        )


async def keep_refused(
    db: Connection, user_id: str, turn: UUID, before: Sequence[str], after: Sequence[str]
) -> None:
    """A sentence whose memory was forgotten yields none again once a secret has left it either."""
    old, new = ({s.text for text in texts for s in sentences_of(text)} for texts in (before, after))
    key = await identities.hash_key(db, user_id)
    changed = {
        refusal(key, turn, kind, sentence): (kind, sentence)
        for sentence in old - new
        for kind in get_args(StatementKind)
    }
    refused = [changed[digest] for digest in await identities.known(db, user_id, changed)]
    successors = [
        refusal(key, turn, kind, successor)
        for kind, sentence in refused
        for successor in get_close_matches(sentence, new - old, n=1, cutoff=0)
    ]
    await identities.add_tombstones(db, user_id, successors)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text)).casefold()
