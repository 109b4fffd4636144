"""Stores the items of a reader's reply in the ledger, and marks the batch's turns as read."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Annotated
from uuid import UUID

from pydantic import Field, SkipValidation

from afterword.capture.turns import tidy
from afterword.core import limits
from afterword.core.ids import MemoryId
from afterword.core.json_text import storable
from afterword.core.scope import Scope
from afterword.db import jobs
from afterword.db.connection import Connection, Database
from afterword.distilling import batches, evidence, matching
from afterword.distilling.evidence import USERS, Quote, Unproven, Witness
from afterword.distilling.instructions import LONGEST_TEXT, Item
from afterword.extraction import chunks, deduplication
from afterword.extraction.english import claims, dates
from afterword.extraction.english.entities import entities_of
from afterword.facts import ledger, updates
from afterword.facts.claims import Claim
from afterword.facts.forget import READ_JOB, was_rejected
from afterword.facts.statements import LedgerEntry, Span, Statement, StatementKind, digest
from afterword.inference import llm
from afterword.memory import episodes
from afterword.memory.importance import MemoryType
from afterword.memory.note_rows import NoteType
from afterword.schemas.distilling import (
    Accepted,
    Distilled,
    ItemKind,
    ItemOutcome,
    Rejected,
    Trigger,
)
from afterword.schemas.reports import Spend
from afterword.schemas.requests import ProjectRequest, Strict, each_valid
from afterword.text.english.personal import is_personal
from afterword.text.redaction import redact
from afterword.text.terms import query_terms, terms_of

_STORED_AS: Mapping[ItemKind, tuple[StatementKind, NoteType, MemoryType]] = {
    "rule": ("note", "feedback", "Pattern"),
    "decision": ("note", "project", "Decision"),
    "pitfall": ("note", "project", "Learning"),
    "fact": ("fact", "project", "Context"),
    "happening": ("timeline", "project", "Context"),
}
_Tokens = Annotated[int, Field(ge=0, le=10**9)]


class Usage(Strict):
    input_tokens: _Tokens = 0
    output_tokens: _Tokens = 0


class ReplyRequest(ProjectRequest):
    batch_id: UUID
    items: Annotated[list[SkipValidation[Item]], Field(max_length=limits.NOTES)] = []
    usage: Usage | None = None
    """What the reading took, for `status` to show."""


class _Stale(Unproven):
    """The item may hold words that were forgotten while its batch was read."""


@dataclass
class _Reply:
    """One reply's items on their way into the ledger. The caller holds the user's lock."""

    db: Connection
    scope: Scope
    shown: Mapping[int, Witness]
    known: Sequence[LedgerEntry]
    """The statements of the known items that the reader saw."""
    earlier: Sequence[LedgerEntry]
    """What the batch's turns had yielded before this reply."""
    has_lost: bool
    """Whether something that the reader saw has been forgotten since."""
    replaced: set[int] = field(default_factory=set)

    async def take(self, item: Item) -> tuple[MemoryId, ItemOutcome]:
        db, user_id = self.db, self.scope.user_id
        text = " ".join(tidy(storable(item.text)).split())
        if not query_terms(text) or len(text) > LONGEST_TEXT:
            raise Unproven(f"text: give a sentence of at most {LONGEST_TEXT} characters")
        quotes = await asyncio.to_thread(evidence.quotes_of, item.evidence, self.shown)
        project_id = quotes[0].turn.project_id
        targets = await matching.to_replace(db, user_id, project_id, item.replaces)
        kind = matching.kind_in_place_of(item.kind, targets)
        try:
            await asyncio.to_thread(evidence.check, kind, text, quotes, self.shown)
        except Unproven as cause:
            if kind == item.kind:
                raise
            raise Unproven(f"it replaces a {kind}, and so counts as one: {cause}") from None
        entries = await asyncio.to_thread(self._entries, item, kind, text, quotes)
        if await was_rejected(db, user_id, [entry.statement for entry in entries]):
            raise Unproven("the user has rejected or forgotten this item")
        excluded = {target.key for target in targets}
        same = await matching.repeated(db, user_id, item.repeats, entries, self.earlier, excluded)
        if same:
            entries = [_as_repeat(entry, same) for entry in entries]
        memory_id = await self._store(entries, targets)
        is_new = same is None or memory_id.number != same.memory_id
        return memory_id, "stored" if is_new else "repeated"

    def _entries(
        self, item: Item, kind: ItemKind, text: str, quotes: Sequence[Quote]
    ) -> list[LedgerEntry]:
        """Makes a statement for each quoted turn, of its most trusted quote."""
        stored_as, note_type, memory_type = _STORED_AS[kind]
        by_turn = {quote.turn.id: quote for quote in reversed(quotes)}
        approvals = [quote.turn.id for quote in quotes if quote.voice in USERS][:1]
        when = self._when(item, quotes[0]) if kind == "happening" else None
        # Only a reader says what ends an item, so its claim has no topic for the rules to match.
        claim = Claim(words=claims.words_of(text), whole=False)
        key = digest(self.scope.user_id, stored_as, query_terms(text), when and when.start.date())
        triggers = _triggers_of(item) if stored_as == "note" else None
        strings = " ".join(string for one in triggers or () for string in (*one.all, *one.none))
        entries = []
        for quote in reversed(by_turn.values()):
            lenders = self._lenders(text, strings, quote.turn.id, by_turn)
            if kind in ("rule", "decision") and quote.voice not in (*USERS, "plan"):
                lenders.update(approvals)
            statement = Statement(
                kind=stored_as,
                text=text,
                sentence=quote.sentence,
                source_id=quote.turn.id,
                from_user=bool(approvals) or kind == "decision",
                claim=claim,
                when=when,
                entities=entities_of(text),
                memory_type=memory_type,
                note_type=note_type,
                personal=is_personal(text),
                context_ids=tuple(sorted(lenders - {quote.turn.id})),
                by_assistant=quote.voice not in USERS,
                item_kind=kind,
                quote=quote.text,
                triggers=triggers,
            )
            entry = deduplication.entry_for(
                self.scope, statement, quote.turn.at, quote.turn.project_id
            )
            entries.append(replace(entry, key=key, by_llm=True))
        return entries

    def _lenders(self, text: str, strings: str, source_id: int, cited: Collection[int]) -> set[int]:
        """Names a source for each borrowed word, so that no forgotten word outlives all of them.

        `strings` are those of the item's triggers.
        """
        borrowed, lenders = evidence.borrowed_by(text, strings, source_id, self.shown), set[int]()
        for turn_id in sorted(self.shown, key=lambda n: (n not in cited, abs(n - source_id))):
            if borrowed and (lent := borrowed & self.shown[turn_id].terms()):
                borrowed -= lent
                lenders.add(turn_id)
        for statement in (entry.statement for entry in self.known):
            if borrowed and (lent := borrowed.intersection(terms_of(statement.text))):
                borrowed -= lent
                lenders |= {statement.source_id, *statement.context_ids}
        if borrowed and self.has_lost:
            raise _Stale("it may hold words of something that was forgotten meanwhile")
        return lenders

    def _when(self, item: Item, quote: Quote) -> Span:
        """The rules count days better than a model does. Without a date it is the turn's."""
        zone, said_at = self.scope.zone, quote.turn.at
        if dated := dates.find(quote.sentence, said_at, zone):
            span = dated.span
        else:
            span = dates.span_of(self.scope.day_of(said_at), "day", zone)
            with suppress(ValueError, OverflowError):
                span = dates.span_of(date.fromisoformat(item.date[:10]), "day", zone)
        if span.start > said_at or span.start.year < 1970:
            raise Unproven("date: a happening is not later than the turn that tells of it")
        return span

    async def _store(self, entries: list[LedgerEntry], targets: list[LedgerEntry]) -> MemoryId:
        """An item's time is its evidence's, so of two that contradict, the later one holds."""
        db, user_id, last = self.db, self.scope.user_id, entries[-1]
        ended = {target.key for target in targets if target.at <= last.at}
        entries[-1] = _replacing(last, ended)
        later = [
            t for t in targets if t.key not in ended and t.statement.kind == last.statement.kind
        ]
        stored = await ledger.of_keys(db, user_id, entries)
        said = {entry.statement.source_id: entry for entry in stored if entry.by_llm}
        going, coming = list(later), [_replacing(target, {last.key}) for target in later]
        for entry in entries:
            replaces = entry.statement.claim.replaces
            if not (before := said.get(entry.statement.source_id)):
                coming.append(entry)
            elif not replaces <= before.statement.claim.replaces:
                going.append(before)
                coming.append(_replacing(before, replaces))
        await updates.swap(
            db, self.scope, going, await updates.with_overruled(db, user_id, coming, stored)
        )
        rows = await db.fetch(
            "SELECT id FROM memories WHERE user_id = $1 AND id = ANY($2) AND superseded_by > 0",
            *(user_id, [target.memory_id for target in targets]),
        )
        self.replaced.update(row[0] for row in rows)
        homes = await ledger.of_keys(db, user_id, entries)
        [home] = [e for e in homes if e.statement.source_id == last.statement.source_id][-1:]
        return MemoryId(last.statement.kind, home.memory_id or 0)


def _triggers_of(item: Item) -> tuple[Trigger, ...] | None:
    """A trigger that asks for nothing would always fire, and is left out."""

    def clean(strings: Sequence[str]) -> tuple[str, ...]:
        return tuple(redact(storable(string)) for string in strings if string.strip())

    if "triggers" not in item.model_fields_set:
        return None
    given = (Trigger(on=one.on, all=clean(one.all), none=clean(one.none)) for one in item.triggers)
    return tuple(trigger for trigger in given if trigger.all)


def _replacing(entry: LedgerEntry, keys: Collection[int]) -> LedgerEntry:
    claim = entry.statement.claim
    claim = replace(claim, replaces=claim.replaces.union(keys))
    return replace(entry, statement=replace(entry.statement, claim=claim))


def _as_repeat(entry: LedgerEntry, same: LedgerEntry) -> LedgerEntry:
    """A repeat joins the known item, whose kind stays if a reader gave it one."""
    statement, known = entry.statement, same.statement
    if known.item_kind or known.kind != statement.kind:
        names = ("kind", "item_kind", "note_type", "memory_type")
        statement = replace(statement, **{name: getattr(known, name) for name in names})
    return replace(entry, statement=statement, key=same.key, project_id=same.project_id)


async def store_reply(database: Database, scope: Scope, request: ReplyRequest) -> Distilled:
    """Stores the good items, and names the cause for each other. A resend doubles nothing."""
    user_id = scope.user_id
    items, invalid = each_valid(Item, request.items, "items", may_be_none=True)
    rejected = [Rejected(index=skip.index, cause=skip.reason) for skip in invalid]
    results, unread = [], set[str]()
    async with database.writing(user_id) as db:
        lease = await batches.end_lease(db, user_id, request.batch_id)
        turn_ids = [*lease.turn_ids, *lease.context_ids]
        turns = {turn.id: turn for turn in await chunks.load_turns(db, user_id, turn_ids)}
        known_left = await db.fetchval(
            "SELECT count(*) FROM memories WHERE user_id = $1 AND id = ANY($2)",
            *(user_id, lease.known_ids),
        )
        reply = _Reply(
            db,
            scope,
            shown={turn.id: Witness(turn) for turn in turns.values() if not turn.undone},
            known=await ledger.of_memories(db, user_id, lease.known_ids),
            earlier=await ledger.of_sources(db, user_id, turn_ids),
            has_lost=len(turns) < len(set(turn_ids)) or known_left < len(lease.known_ids),
        )
        for index, item in items.items():
            try:
                memory_id, outcome = await reply.take(item)
                results.append(Accepted(index=index, id=str(memory_id), outcome=outcome))
            except Unproven as cause:
                rejected.append(Rejected(index=index, cause=str(cause)))
                if isinstance(cause, _Stale):
                    unread.update(given.turn.strip().removeprefix("e:") for given in item.evidence)
        # A turn that grew, or whose item had to be turned away, is read again.
        read = [
            turn_id
            for turn_id, size in zip(lease.turn_ids, lease.sizes, strict=True)
            if turn_id in turns
            and batches.size_of(turns[turn_id]) == size
            and str(turn_id) not in unread
        ]
        await episodes.mark_read_by_llm(db, user_id, read)
        await jobs.drop(db, user_id, READ_JOB, read)
        if request.usage:
            spend = Spend(**request.usage.model_dump())
            await llm.add_spend(db, user_id, scope.day_of(scope.now), spend)
    stored = sum(result.outcome == "stored" for result in results)
    return Distilled(
        stored=stored,
        repeated=len(results) - stored,
        replaced=len(reply.replaced),
        results=results,
        rejected=sorted(rejected, key=lambda one: one.index),
    )
