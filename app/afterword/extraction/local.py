"""The local extractor: rules for English, and a NER model. It needs no account.

It keeps only fixes and what the user states outright, since rules cannot tell what else will last.
"""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from itertools import islice

from afterword.capture.attribution import without_pastes
from afterword.extraction.chunks import CHUNK_TURNS, Chunk, Turn
from afterword.extraction.english import (
    claims,
    dates,
    durability,
    fixes,
    happenings,
    labels,
    outright,
    preferences,
)
from afterword.extraction.english.clauses import REASONS
from afterword.extraction.english.entities import entities_of
from afterword.extraction.english.utterances import Utterance, one_tool_each, said_by_user
from afterword.facts.statements import Statement
from afterword.inference.extraction_models import Ner
from afterword.text.english.personal import is_personal

# A turn that holds more statements is a document, which recall finds by its passages.
_MOST_FROM_USER = 12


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
            is_work = any(recent.looked for recent in (*earlier, turn))
            found += islice(self._of_user(turn, is_work=is_work), _MOST_FROM_USER)
            found += fixes.fix_in(turn, earlier)
        return [
            replace(statement, entities=entities_of(statement.text, self.ner))
            for statement in found
            if not outright.holds_a_credential(statement.text)
        ]

    def _of_user(self, turn: Turn, *, is_work: bool) -> Iterator[Statement]:
        """`is_work` says that the agent has just used tools, so that there is a task at hand."""
        message = _unprompted(turn)
        in_a_brief = is_work and outright.is_a_brief(message)
        spoken = said_by_user(message)
        ruled = {utterance.sentence for utterance in spoken if preferences.is_preference(utterance)}
        tastes = [taste for taste in preferences.tastes_in(message) if taste not in ruled]
        yield from (preferences.as_taste(taste, turn.id) for taste in tastes)
        for utterance in spoken:
            clause, plain = utterance.clause, _statement(turn, utterance)
            if preferences.is_preference(utterance):
                if preferences.outlasts_the_task(utterance, in_a_brief=in_a_brief):
                    yield preferences.as_note(plain, utterance)
                continue
            dated = dates.find(f"{clause.opening} {clause.text}", turn.at, self.zone)
            is_event = dated and happenings.is_happening(utterance, dated)
            if dated and is_event and (not is_work or outright.is_news(clause)):
                text = happenings.wording(utterance)
                claim = happenings.claim_of(text)
                yield replace(plain, kind="timeline", text=text, claim=claim, when=dated.span)
            is_taste = utterance.sentence in tastes and clause.who == "i"
            if is_taste or not durability.is_fact(utterance):
                continue
            is_flagged = preferences.is_flagged(utterance)
            is_kept = is_flagged and not preferences.is_for_the_task(utterance)
            if is_work and not (is_kept or outright.is_stated(utterance, message)):
                continue
            since = dated.span if dated and plain.claim.change else None
            for single in one_tool_each(utterance):
                yield replace(_statement(turn, single), when=since)
            if is_flagged:
                yield replace(plain, kind="note", memory_type=preferences.lesson_type(utterance))


def _unprompted(turn: Turn) -> str:
    """What the user typed, less their answers to the agent's questions, which need the question."""
    said = (part for part in turn.parts if part.role == "user" and part.kind != "answer")
    return "\n\n".join(without_pastes(part).text for part in said)


def _statement(turn: Turn, utterance: Utterance) -> Statement:
    clause, text = utterance.clause, utterance.clause.text
    reason = utterance.following
    if reason and reason.clause.joint in REASONS and not durability.is_fact(reason):
        text = f"{text} {reason.clause.joint} {reason.clause.text}"
    # "We are in beta, we only do patch releases" holds for the reason that leads it.
    before = utterance.previous
    if before and before.sentence == clause.sentence and outright.is_a_rule(clause):
        is_reason = clause.joint in (",", "so") and (before.who, before.tense) == ("we", "be")
        text = f"{before.text}, so {text}" if is_reason else text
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
