"""Packs ranked hits into the results of a reply, within the request's token budget."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from afterword.core.ids import MemoryId
from afterword.db.connection import Connection
from afterword.index.passages import Passage
from afterword.memory import records
from afterword.recall import budget, passage_order
from afterword.recall.fusion import Hit
from afterword.recall.stages import Revision, Search, history
from afterword.schemas.recall import Counterpart, Folded, Later, Outdated, Result, Version
from afterword.strength import decay
from afterword.summaries import levels

# In a search from a level, a hit that holds this share of the query's IDF is given in full.
_MATCH_COVERAGE = 0.5
_VERSION_TOKENS = 60


@dataclass
class _Room:
    """What is left of the token budget."""

    tokens: int
    terms: Collection[str]

    def take(self, text: str, most: int | None = None) -> str | None:
        """Returns as much of the text as fits, or None if that would be too little."""
        [fitted] = budget.fill([text], min(self.tokens, most or self.tokens), self.terms)
        self.tokens -= budget.tokens(fitted or "")
        return fitted


def pack(search: Search, hits: Sequence[Hit], max_tokens: int) -> list[Result]:
    """Spends the budget on best passages, then old versions, counterparts and further passages.

    In passage order, a hit is left out if other hits' passages are better than its best.
    """
    hits = [hit for hit in hits if hit.id in search.excerpts]
    chosen = passage_order.choose(search, hits, max_tokens)
    hits = [hit for hit in hits if hit.id in chosen or not search.by_passage]
    results, room = _best_passages(search, hits, max_tokens)
    packed = list(zip(results, hits, strict=False))
    counterparts = {
        hit.id: [] if search.by_passage else search.excerpts[hit.id].passages[1:2] for hit in hits
    }
    for result, hit in packed:
        if search.explains:
            result.passage_diagnostics = search.excerpts[hit.id].scored[0].features
        for other in counterparts[hit.id]:
            if fitted := room.take(other.text):
                result.counterpart = _shown(other._replace(text=fitted))
    for result, hit in packed:
        for found in chosen.get(hit.id, [])[1:]:
            is_new = found.passage not in counterparts[hit.id]
            if is_new and (fitted := room.take(found.passage.text)):
                shown = _shown(found.passage._replace(text=fitted), found.features)
                result.passages = [*result.passages, shown]
    return results


def _best_passages(
    search: Search, hits: Sequence[Hit], max_tokens: int
) -> tuple[list[Result], _Room]:
    """Makes the results, with their old versions and merged texts, and says what room is left."""
    scope, terms = search.candidates.scope, set(search.candidates.question.terms)
    excerpts = [search.excerpts[hit.id] for hit in hits]
    texts = budget.fit([excerpt.passages[0].text for excerpt in excerpts], max_tokens, terms)
    room = _Room(max_tokens - sum(map(budget.tokens, texts)), terms)
    results = []
    for hit, excerpt, text in zip(hits, excerpts, texts, strict=False):
        outdated = [
            Outdated(**dict(_version(old, room)), now=_version(now, room))
            for old, now in history.outdated_in(search.revisions, hit.id)
        ]
        replaced = [_version(old, room) for old in history.replaced_by(search.revisions, hit.id)]
        trace = excerpt.trace
        results.append(
            Result(
                id=str(MemoryId(excerpt.kind, excerpt.id)),
                kind=excerpt.kind,
                text=text,
                role=excerpt.passages[0].role,
                part=excerpt.passages[0].part,
                pasted=excerpt.passages[0].part == "pasted",
                offset=excerpt.passages[0].offset,
                undone=excerpt.undone,
                at=excerpt.at,
                project=excerpt.project,
                session_id=excerpt.session_id,
                turn_id=excerpt.turn_id,
                score=round(hit.score, 4),
                memory_type=excerpt.memory_type,
                tags=excerpt.tags,
                url=excerpt.url,
                counterpart=None,
                replaced=replaced,
                outdated=outdated,
                salience=decay.salience(trace, scope.now, scope.half_life),
                level=decay.level(trace, scope.now),
                shown_at=excerpt.shown_at,
            )
        )
    for result, excerpt in zip(results, excerpts, strict=False):
        if (merged := excerpt.folded) and (fitted := room.take(merged.passages[0].text)):
            result.folded = Folded(id=str(MemoryId(merged.kind, merged.id)), text=fitted)
        if (later := search.reversals.get(excerpt.id)) and (fitted := room.take(later.text)):
            result.later = Later(id=str(MemoryId("episode", later.id)), at=later.at, text=fitted)
    return results, room


def _shown(passage: Passage, features: dict[str, float] | None = None) -> Counterpart:
    return Counterpart(
        role=passage.role,
        part=passage.part,
        text=passage.text,
        pasted=passage.part == "pasted",
        offset=passage.offset,
        diagnostics=features,
    )


def _version(revision: Revision, room: _Room) -> Version:
    """With no room for a version's text, its id and dates still say that there was a change."""
    return Version(
        id=str(MemoryId(revision.kind, revision.id)),
        text=room.take(revision.text, _VERSION_TOKENS) or "",
        valid_from=revision.valid_from,
        valid_to=revision.valid_to,
    )


async def shorten_weak_hits(
    db: Connection, search: Search, hits: Sequence[Hit], level: str, *, confident: bool
) -> None:
    """Replaces the passages of each hit that matches weakly by its text at a level of detail.

    The best hit of a confident reply is never weak, whatever words it shares with the query.
    """
    excerpts = search.excerpts
    weak = [
        hit.id
        for place, hit in enumerate(hits)
        if hit.id in excerpts
        and excerpts[hit.id].coverage < _MATCH_COVERAGE
        and not (hit.signals["identifier"] or (confident and place == 0))
    ]
    memories = await records.load(db, search.selection.user_id, weak)
    texts = await asyncio.to_thread(
        lambda: {memory.number: levels.text_at(memory, level) for memory in memories}
    )
    for memory_id, text in texts.items():
        if text:
            passages = [Passage("mixed", text)]
            excerpts[memory_id] = excerpts[memory_id]._replace(passages=passages, shown_at=level)
