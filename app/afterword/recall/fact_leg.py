"""The fact leg. A fact that matches, or is one hop from one that does, lifts the turn that said it.

It takes no place from another turn, so the leg cannot crowd the evidence out.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.recall.candidates import SOURCES, Candidate
from afterword.recall.fusion import Evidence
from afterword.recall.recipes import FACTS


class Hop(NamedTuple):
    bonus: float
    sources: list[int]


_NO_HOP = Hop(0, [])


class Leg(NamedTuple):
    standing: list[Candidate]
    """What is ranked: all but the derived memories whose turn is."""
    lifts: dict[int, float]
    notes: dict[int, int]
    """For a turn, its preference or fix, if the turn was found by that."""
    trailing: list[int]
    """The other derived memories, best first. They fill what room is left."""
    general: set[int]
    """The global ones, which a project's own may shadow."""


async def hop(
    db: Connection,
    user_id: str,
    entities: Sequence[str],
    derived: Sequence[Candidate],
    evidence: Evidence,
) -> dict[int, Hop]:
    """The facts that name an entity of the query, in any spelling, or one of the best facts'."""
    bases = evidence.bases([own.id for own in derived])
    best = sorted(bases, key=bases.__getitem__)[-FACTS.hop_from :]
    starts = [number for number in best if bases[number] >= FACTS.hop_base]
    if not (starts or entities):
        return {}
    rows = await db.fetch(
        f"""
        WITH named AS (
            SELECT unnest($2::text[]) AS entity, 0::bigint AS start
            UNION SELECT entity, memory_id FROM mentions WHERE user_id = $1 AND memory_id = ANY($3)
        )
        SELECT named.start, near.ids[place], (
            SELECT {SOURCES.format(user="$1")} FROM (SELECT near.ids[place] AS id) m
        )
        FROM named, LATERAL (
            SELECT ARRAY(
                SELECT memory_id FROM mentions
                WHERE user_id = $1 AND entity = named.entity AND of_fact LIMIT $4 + 1
            ) AS ids OFFSET 0
        ) near, generate_subscripts(near.ids, 1) place
        -- An entity that many facts name links nothing.
        WHERE cardinality(near.ids) <= $4 AND near.ids[place] <> named.start
        """,
        *(user_id, entities, starts, FACTS.hop_width),
    )
    hops: dict[int, Hop] = {}
    for start, number, sources in rows:
        bonus = FACTS.hop_share * bases[start] if start else FACTS.named_bonus
        hops[number] = max(Hop(bonus, sources), hops.get(number, _NO_HOP))
    return hops


def weigh(
    memories: Sequence[Candidate],
    evidence: Evidence,
    hops: Mapping[int, Hop],
    selection: Selection,
    *,
    is_on: bool,
) -> Leg:
    bases = evidence.bases([own.id for own in memories])
    derived = [own for own in memories if own.sources]
    # A hop never lifts a fact past the best one.
    most = max([FACTS.hop_base, *(bases[own.id] for own in derived)])
    strength = {
        own.id: min(bases[own.id] + hops.get(own.id, _NO_HOP).bonus, most) for own in derived
    }
    derived.sort(key=lambda own: strength[own.id])
    is_asked_for = bool(selection.kinds) and "episode" not in selection.kinds
    alone = {own.id for own in derived if bases.keys().isdisjoint(own.sources)}
    alone = alone if is_on or is_asked_for else set()
    best = {n: own for own in derived for n in own.sources if n in bases and is_on}
    return Leg(
        standing=[own for own in memories if not own.sources or own.id in alone],
        lifts={n: strength[own.id] for n, own in best.items()} | {n: strength[n] for n in alone},
        notes={
            source: own.id
            for own in derived
            for source in own.sources
            if own.is_note and source in best and bases[own.id] >= bases[source] - FACTS.margin
        },
        trailing=[own.id for own in reversed(derived) if own.id not in alone],
        general={own.id for own in memories if own.is_global and not own.is_turn},
    )
