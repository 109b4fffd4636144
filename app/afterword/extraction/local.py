"""The local extractor: rules for English, and a NER model. It needs no account."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice

from afterword.extraction.chunks import CHUNK_TURNS, Chunk, Turn
from afterword.extraction.english import (
    agent_replies,
    claims,
    dates,
    durability,
    fixes,
    happenings,
    labels,
    preferences,
)
from afterword.extraction.english.clauses import REASONS
from afterword.extraction.english.entities import entities_of
from afterword.extraction.english.utterances import Utterance, one_tool_each, said_by_user
from afterword.facts.statements import Statement
from afterword.inference.extraction_models import Ner
from afterword.text.english.personal import is_personal

# These limits are for one speaker in one turn. More is a document, which recall finds by its
# passages.
_MOST_FROM_USER = 12
_MOST_FROM_ASSISTANT = 5


@dataclass(frozen=True)
class LocalExtractor:
    zone: tzinfo
    ner: Ner | None = None

    async def extract(self, chunk: Chunk) -> list[Statement]:
        return await asyncio.to_thread(self.read, chunk)

    def read(self, chunk: Chunk) -> list[Statement]:
        turns = [*chunk.before, *chunk.turns]
        found: list[Statement] = []
        for place, turn in enumerate(turns[len(chunk.before) :], len(chunk.before)):
            earlier = [t for t in turns[max(0, place - CHUNK_TURNS + 1) : place] if not t.undone]
            found += islice(self._of_user(turn), _MOST_FROM_USER)
            found += islice(self._of_assistant(turn, earlier), _MOST_FROM_ASSISTANT)
            found += fixes.fix_in(turn, earlier)
        return [
            replace(statement, entities=entities_of(statement.text, self.ner))
            for statement in found
        ]

    def _of_user(self, turn: Turn) -> Iterator[Statement]:
        spoken = said_by_user(turn.user)
        ruled = {utterance.sentence for utterance in spoken if preferences.is_preference(utterance)}
        tastes = [taste for taste in preferences.tastes_in(turn.user) if taste not in ruled]
        yield from (preferences.as_taste(taste, turn.id) for taste in tastes)
        for utterance in spoken:
            plain = _statement(turn, utterance)
            dated = dates.find(
                f"{utterance.clause.opening} {utterance.clause.text}", turn.at, self.zone
            )
            if preferences.is_preference(utterance):
                yield preferences.as_note(plain, utterance)
                continue
            if dated and happenings.is_happening(utterance, dated):
                text = happenings.wording(utterance)
                claim = happenings.claim_of(text)
                yield replace(plain, kind="timeline", text=text, claim=claim, when=dated.span)
            if durability.is_fact(utterance) and not (
                utterance.sentence in tastes and utterance.clause.who == "i"
            ):
                since = dated.span if dated and plain.claim.change else None
                for single in one_tool_each(utterance):
                    yield replace(_statement(turn, single), when=since)
                if preferences.is_flagged(utterance):
                    yield replace(
                        plain, kind="note", memory_type=preferences.lesson_type(utterance)
                    )

    def _of_assistant(self, turn: Turn, earlier: Sequence[Turn]) -> Iterator[Statement]:
        for utterance in agent_replies.facts_in(turn, earlier):
            plain = _statement(turn, utterance)
            if agent_replies.follows_an_order(turn):
                plain = replace(plain, claim=replace(plain.claim, change=True))
            asked = agent_replies.was_asked_for(plain.claim, turn)
            yield replace(plain, from_user=asked, by_assistant=True)


def _statement(turn: Turn, utterance: Utterance) -> Statement:
    clause, text = utterance.clause, utterance.clause.text
    reason = utterance.following
    if reason and reason.clause.joint in REASONS and not durability.is_fact(reason):
        text = f"{text} {reason.clause.joint} {reason.clause.text}"
    claim = claims.claim_of(clause)
    # What follows "I raised it" is news, though it has no "now".
    if utterance.previous and claims.announces_a_change(utterance.previous):
        claim = replace(claim, change=True)
    return Statement(
        kind="fact",
        text=labels.as_sentence(text),
        sentence=utterance.sentence.text,
        source_id=turn.id,
        from_user=True,
        claim=claim,
        memory_type=labels.type_of_fact(clause),
        personal=is_personal(text, turn.user),
    )
