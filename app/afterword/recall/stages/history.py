"""Stages for facts and notes: where an answer has changed, the current one comes first."""

from collections.abc import Collection, Mapping, Sequence

from afterword.db.connection import Connection
from afterword.facts.shadows import shadowed
from afterword.index.selection import Selection
from afterword.recall.fusion import Hit
from afterword.recall.retrievers.candidates import load_candidates
from afterword.recall.retrievers.expansion import DERIVED_MARGIN
from afterword.recall.stages import Revision, Search
from afterword.text.terms import terms_of

# The current answer is looked up for this many of the best hits. Each may push one result out.
_CHECKED_HITS = 2
# A hit counts as found by a fact that, with its successor, holds this share of the query's terms.
_TERMS_SHARE = 0.5
# The revisions of this many unranked facts are loaded too, since those may be appended.
_UNRANKED_READ = 10
_MOST_REVISIONS = 200
_MOST_SHOWN = 3
_JUST_AHEAD = 0.001
# A later statement replaced the memory, or the user corrected what was extracted.
# A retired memory, which is its own successor, was replaced by nothing.
_REPLACED = "(inferred_end OR overruled OR derived AND superseded_by <> id)"

Revisions = Mapping[int, Revision]


async def find_current_facts(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Loads the hits' revisions, and notes what holds now for the best hits."""
    pool, question = search.candidates.pool, search.candidates.question
    ids = [hit.id for hit in hits]
    unranked = search.candidates.derived.unranked[:_UNRANKED_READ]
    revisions = search.revisions = await _load_revisions(db, pool.selection, ids + unranked)
    if not revisions or question.asks_of_the_past:
        return hits
    await pool.score_vectors(db, set(revisions))
    selected = {memory.id for memory in await load_candidates(db, pool.selection, set(revisions))}
    scores = pool.base_scores([*revisions, *ids])
    # In passage order, any hit may yet come first.
    for hit in hits if search.by_passage else hits[:_CHECKED_HITS]:
        if stated := _stated_in(revisions, hit.id):
            best = max(stated, key=lambda revision: scores[revision.id])
            now = _current(revisions, best)
            held = set(terms_of(f"{best.text} {now.text}")).intersection(question.terms)
            found_the_hit = (
                scores[best.id] >= scores[hit.id] - DERIVED_MARGIN
                or len(held) / max(len(question.terms), 1) >= _TERMS_SHARE
            )
            if found_the_hit and now.id in selected:
                search.current_facts[hit.id] = now.id
    return hits


async def put_current_first(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Puts each current fact before the outdated hit that led to it, and adds it if need be."""
    substitutes = {
        original: substitute
        for originals, _ in search.substitutions
        for substitute, original in originals.items()
    }
    by_id = {hit.id: hit for hit in hits}
    ahead = {}
    for found, current in search.current_facts.items():
        if (outdated := substitutes.get(found, found)) != current:
            by_id.setdefault(current, by_id[outdated]._replace(id=current))
            ahead[outdated] = current
    search.current_facts = ahead
    return keep_current_first(search, list(by_id.values()))


async def put_replacements_first(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Puts before each undone turn the one that the user wrote in its place."""
    selected = {memory.id: memory.replacement for memory in search.candidates.memories}
    by_id = {hit.id: hit for hit in hits}
    shown_as = {
        original: substitute
        for originals, _ in search.substitutions
        for substitute, original in originals.items()
    }
    undone = [(hit, turn_id) for hit in hits if (turn_id := selected.get(hit.id))]
    for hit, turn_id in undone:
        if (shown := shown_as.get(turn_id, turn_id)) in by_id or shown in selected:
            by_id.setdefault(shown, hit._replace(id=shown))
            search.current_facts[hit.id] = shown
    return keep_current_first(search, list(by_id.values())) if undone else hits


def keep_current_first(search: Search, hits: Sequence[Hit]) -> list[Hit]:
    """Sorts the hits by score, with each current fact raised just above its outdated hit."""
    scores = {hit.id: hit.score for hit in hits}
    for outdated, current in search.current_facts.items():
        if outdated in scores and current in scores:
            scores[current] = max(scores[current], scores[outdated] + _JUST_AHEAD)
    rescored = [hit._replace(score=scores[hit.id]) for hit in hits]
    return sorted(rescored, key=lambda hit: -hit.score)


async def append_unranked(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Fills what room is left with the facts and notes that did not compete with their turns."""
    listed = {hit.id for hit in hits}
    for memory_id in search.candidates.derived.unranked:
        if hits and memory_id not in listed:
            hits.append(hits[-1]._replace(id=memory_id, score=hits[-1].score - 1))
    return hits


async def drop_shadowed(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
    """Drops a global fact or note where the project has its own on the same subject."""
    pool = search.candidates.pool
    global_ids = {memory.id for memory in pool.memories if memory.is_global and not memory.is_turn}
    hidden = await shadowed(db, pool.selection, among={hit.id for hit in hits} & global_ids)
    return [hit for hit in hits if hit.id not in hidden]


def replaced_by(revisions: Revisions, memory_id: int) -> list[Revision]:
    """Returns what held before a fact or a note, the latest first."""
    found, successors = list[Revision](), {memory_id}
    while successors and len(found) < _MOST_SHOWN:
        earlier = [revision for revision in revisions.values() if revision.successor in successors]
        found += sorted(earlier, key=lambda revision: revision.valid_from, reverse=True)
        successors = {revision.id for revision in earlier}
    return _distinct(found)


def outdated_in(revisions: Revisions, memory_id: int) -> list[tuple[Revision, Revision]]:
    """Returns what a turn said that no longer holds, each with what holds instead."""
    ended = [revision for revision in _stated_in(revisions, memory_id) if revision.successor]
    return [(revision, _current(revisions, revision)) for revision in _distinct(ended)]


def _stated_in(revisions: Revisions, memory_id: int) -> list[Revision]:
    return [
        revision for revision in revisions.values() if memory_id in (revision.id, *revision.sources)
    ]


def _current(revisions: Revisions, revision: Revision) -> Revision:
    for _ in revisions:
        revision = revisions.get(revision.successor or 0, revision)
    return revision


def _distinct(revisions: Sequence[Revision]) -> list[Revision]:
    """Keeps the first few. A fact and a note that were extracted from one clause count once."""
    by_text = {(revision.text, revision.successor): revision for revision in revisions}
    return list(by_text.values())[:_MOST_SHOWN]


async def _load_revisions(db: Connection, selection: Selection, ids: Collection[int]) -> Revisions:
    """Loads the chains of replacements that hold these memories, or what was derived from them."""
    rows = await db.fetch(
        f"""
        WITH RECURSIVE chain (id) AS (
            SELECT s.memory_id FROM unnest($2::bigint[]) wanted, LATERAL (
                SELECT memory_id FROM statements WHERE user_id = $1 AND source_id = wanted
                UNION SELECT wanted
            ) s
            UNION
            SELECT near.id FROM chain, LATERAL (
                SELECT superseded_by AS id FROM memories
                WHERE user_id = $1 AND id = chain.id AND {_REPLACED}
                UNION ALL
                SELECT id FROM memories
                WHERE user_id = $1 AND superseded_by = chain.id AND {_REPLACED}
            ) near
        )
        SELECT m.id, m.kind,
               coalesce((SELECT text FROM facts WHERE user_id = $1 AND memory_id = m.id),
                        (SELECT body FROM notes WHERE user_id = $1 AND memory_id = m.id)),
               m.at, m.superseded_at, m.superseded_by,
               ARRAY(SELECT source_id FROM statements WHERE user_id = $1 AND memory_id = m.id
                     ORDER BY at)
        FROM (SELECT id AS link FROM chain LIMIT {_MOST_REVISIONS + 10 * len(ids)}) chain,
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = chain.link LIMIT 1) m
        WHERE {_REPLACED} OR (m.superseded_by IS NULL AND EXISTS (
            SELECT FROM memories WHERE user_id = $1 AND superseded_by = m.id AND {_REPLACED}
        ))
        """,
        *(selection.user_id, list(ids)),
    )
    revisions = [Revision(*row) for row in rows]
    if as_of := selection.as_of:
        revisions = [
            revision._replace(valid_to=None, successor=None)
            if revision.valid_to and revision.valid_to > as_of
            else revision
            for revision in revisions
            if revision.valid_from <= as_of
        ]
    loaded = {revision.id for revision in revisions}
    # A chain that a request continued ends in a note that is no part of it.
    return {
        revision.id: revision
        for revision in revisions
        if not revision.successor or revision.successor in loaded
    }
