"""Takes newly recognised secrets out of stored memories, and out of all that came of them.

Ids, pins, revisions and feedback stay. Callers hold the user's lock.
"""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import get_args
from uuid import UUID

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.extraction.english.prose import sentences_of
from afterword.facts import derived_memories, ledger, updates
from afterword.facts.forget import refusal
from afterword.facts.statements import Statement, StatementKind
from afterword.memory import identities, level_texts, records, stored_texts, writer
from afterword.schemas.distilling import Trigger
from afterword.schemas.memories import AnyMemory, Episode
from afterword.strength import retrievals
from afterword.summaries import consolidation, summary_rows
from afterword.text.redaction import SECRET, redact_surely, secrets_in

# A derived text may be cut off inside a long secret, which is then known by its first characters.
_LONG_CHARS = 16
_OPENING_CHARS = 12
# A secret such as "admin" is removed only where the rules know it, since it is a word too.
_PLAIN_WORD = re.compile(r".{0,5}|[A-Za-z][a-z]*")


class Secrets:
    """The values of some secrets. A derived text may quote one without its telltale name."""

    def __init__(self, values: Iterable[str], rules: Callable[[str], str]) -> None:
        """`rules` is the redaction that found the values."""
        self._rules = rules
        self._values = sorted(set(values), key=len, reverse=True)
        self._letters = " ".join(map(_letters, self._values))
        words = (word for value in self._values for word in value.split())
        openings = [word[:_OPENING_CHARS] for word in words if len(word) >= _LONG_CHARS]
        patterns = [re.escape(value) for value in self._values if not _PLAIN_WORD.fullmatch(value)]
        patterns += [rf"{re.escape(opening)}[\w+/=-]*" for opening in openings]
        self._pattern = re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)

    def removed_from(self, text: str) -> str:
        return self._pattern.sub(SECRET, self._rules(text))

    def show_in(self, name: str) -> bool:
        """Says whether an entity's name holds one of the secrets, or is a piece of one."""
        return bool(self._pattern.search(name)) or _letters(name) in self._letters

    def _spare(self, trigger: Trigger) -> bool:
        return all(self.removed_from(text) == text for text in (*trigger.all, *trigger.none))

    def scrubbed(self, statement: Statement) -> Statement:
        if statement.triggers:
            statement = replace(statement, triggers=tuple(filter(self._spare, statement.triggers)))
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
    """Moves a forgotten sentence's tombstone to the sentence as it reads after the redaction."""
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


async def redact_again(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    """Redacts these memories in place, by the surest rules only."""
    user_id = scope.user_id
    stored = await stored_texts.load(db, user_id, memory_ids)
    found = await asyncio.to_thread(_secrets_by_memory, stored)
    if not found:
        return
    changed, query_words = list(found), await retrievals.indexed_query_terms(db, user_id)
    before = await records.load(db, user_id, changed)
    for memory in before:
        await _redact(db, scope, memory, Secrets(found[memory.number], redact_surely))
    summaries = list(set((await summary_rows.of_turns(db, user_id, changed)).values()))
    await consolidation.rewrite(db, scope, summaries)
    await retrievals.withdraw(db, user_id, [], query_words)


async def _redact(db: Connection, scope: Scope, memory: AnyMemory, secrets: Secrets) -> None:
    user_id, memory_id = scope.user_id, memory.number
    # A note's hook may be cut off inside a secret. A turn must stay as a resend will know it.
    clean = secrets.removed_from if memory.kind == "note" else redact_surely
    await stored_texts.rewrite(db, user_id, [memory_id], clean)
    await level_texts.outdate(db, user_id, [memory_id], given_too=False)
    names = [entity.name for entity in memory.entities if secrets.show_in(entity.name)]
    query = "DELETE FROM mentions WHERE user_id = $1 AND memory_id = $2 AND name = ANY($3)"
    await db.execute(query, user_id, memory_id, names)
    for after in await records.load(db, user_id, [memory_id]):
        await stored_texts.reindex(db, user_id, after)
        if isinstance(memory, Episode) and isinstance(after, Episode):
            await keep_refused(db, user_id, memory.uuid, memory.texts(), after.texts())
    await _scrub_statements(db, scope, memory_id, secrets)
    if memory.kind != "web":
        await writer.extract_later(db, user_id, [memory_id])


def _secrets_by_memory(stored: stored_texts.RowsByTable) -> dict[int, list[str]]:
    found: dict[int, list[str]] = defaultdict(list)
    for memory_id, text in stored_texts.texts_in(stored):
        found[memory_id] += secrets_in(text, surely=True)
    return {memory_id: values for memory_id, values in found.items() if values}


async def _scrub_statements(db: Connection, scope: Scope, source_id: int, secrets: Secrets) -> None:
    """Redacts a source's statements. Their memories are worded again, under the same ids."""
    user_id = scope.user_id
    lent = await ledger.select(db, user_id, 'COLLATE "C" AND s.context_ids && $2', [source_id])
    entries = [*await ledger.of_sources(db, user_id, [source_id]), *lent]
    scrubbed = {entry.id: secrets.scrubbed(entry.statement) for entry in entries}
    going = [entry for entry in entries if scrubbed[entry.id] != entry.statement]
    coming = [replace(entry, statement=scrubbed[entry.id]) for entry in going]
    await updates.swap(db, scope, going, coming, entries)
    # The derived memories carry their turn's files, and a note has just gained a revision.
    derived = list(await derived_memories.among(db, user_id, [e.memory_id or 0 for e in entries]))
    await stored_texts.rewrite(db, user_id, derived, secrets.removed_from)
    await level_texts.outdate(db, user_id, derived, given_too=False)
