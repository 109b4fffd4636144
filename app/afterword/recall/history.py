"""The history leg: where the answer has changed, today's comes first, with what it replaced."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from afterword.core.ids import Kind
from afterword.db.connection import Connection
from afterword.index.selection import Selection
from afterword.recall.fusion import Ranked
from afterword.recall.recipes import FACTS
from afterword.text.terms import terms_of

_MOST_LINKS = 200
_SHOWN = 3
_JUST_AHEAD = 0.001
# A later statement replaced the memory, or an edit did.
_IN_A_LINE = "(inferred_end OR overruled)"


class Link(NamedTuple):
    """A fact or a note in a line of replacements."""

    id: int
    kind: Kind
    text: str
    valid_from: datetime
    valid_to: datetime | None
    successor: int | None
    sources: list[int]


@dataclass(frozen=True)
class Lines:
    """As of the time that the request names."""

    links: Mapping[int, Link] = field(default_factory=dict)

    def said_in(self, memory_id: int) -> list[Link]:
        return [own for own in self.links.values() if memory_id in (own.id, *own.sources)]

    def current(self, link: Link) -> Link:
        for _ in self.links:
            link = self.links.get(link.successor or 0, link)
        return link

    def replaced_by(self, memory_id: int) -> list[Link]:
        """The latest first."""
        found, heirs = list[Link](), {memory_id}
        while heirs and len(found) < _SHOWN:
            earlier = [own for own in self.links.values() if own.successor in heirs]
            found += sorted(earlier, key=lambda own: own.valid_from, reverse=True)
            heirs = {own.id for own in earlier}
        return _distinct(found)

    def outdated_in(self, memory_id: int) -> list[tuple[Link, Link]]:
        """What a turn said that no longer holds, each with what holds instead."""
        closed = [own for own in self.said_in(memory_id) if own.successor]
        return [(own, self.current(own)) for own in _distinct(closed)]


def _distinct(links: Sequence[Link]) -> list[Link]:
    """The first few. A fact and a note that were extracted from one clause count once."""
    return list({(link.text, link.successor): link for link in links}.values())[:_SHOWN]


async def lines_of(db: Connection, selection: Selection, ids: Collection[int]) -> Lines:
    """The lines that these memories, or what was derived from them, are part of."""
    rows = await db.fetch(
        f"""
        WITH RECURSIVE line (id) AS (
            SELECT s.memory_id FROM unnest($2::bigint[]) wanted, LATERAL (
                SELECT memory_id FROM statements WHERE user_id = $1 AND source_id = wanted
                UNION SELECT wanted
            ) s
            UNION
            SELECT near.id FROM line, LATERAL (
                SELECT superseded_by AS id FROM memories
                WHERE user_id = $1 AND id = line.id AND {_IN_A_LINE}
                UNION ALL
                SELECT id FROM memories
                WHERE user_id = $1 AND superseded_by = line.id AND {_IN_A_LINE}
            ) near
        )
        SELECT m.id, m.kind,
               coalesce((SELECT text FROM facts WHERE user_id = $1 AND memory_id = m.id),
                        (SELECT body FROM notes WHERE user_id = $1 AND memory_id = m.id)),
               m.at, m.superseded_at, m.superseded_by,
               ARRAY(SELECT source_id FROM statements WHERE user_id = $1 AND memory_id = m.id
                     ORDER BY at)
        FROM (SELECT id FROM line LIMIT {_MOST_LINKS + 10 * len(ids)}) line,
        LATERAL (SELECT * FROM memories WHERE user_id = $1 AND id = line.id LIMIT 1) m
        WHERE {_IN_A_LINE} OR (m.superseded_by IS NULL AND EXISTS (
            SELECT FROM memories WHERE user_id = $1 AND superseded_by = m.id AND {_IN_A_LINE}
        ))
        """,
        *(selection.user_id, list(ids)),
    )
    links, then = [Link(*row) for row in rows], selection.as_of
    if then:
        links = [
            own._replace(valid_to=None, successor=None)
            if own.valid_to and own.valid_to > then
            else own
            for own in links
            if own.valid_from <= then
        ]
    known = {own.id for own in links}
    # A line that a request continued ends in a note that is no part of it.
    return Lines({own.id: own for own in links if not own.successor or own.successor in known})


def answers(
    ranked: Sequence[Ranked],
    lines: Lines,
    terms: Collection[str],
    bases: Mapping[int, float],
    selected: Collection[int],
) -> dict[int, int]:
    """The current fact for each of the best hits that was found by something that has changed."""
    found: dict[int, int] = {}
    for hit in ranked[: FACTS.history_hits]:
        if said := lines.said_in(hit.id):
            best = max(said, key=lambda own: bases[own.id])
            held = len(set(terms_of(best.text)).intersection(terms)) / max(len(terms), 1)
            is_why = bases[best.id] >= bases[hit.id] - FACTS.margin or held >= FACTS.terms_share
            if is_why and (current := lines.current(best).id) in selected:
                found[hit.id] = current
    return found


def keep_ahead(ranked: Sequence[Ranked], ahead_of: Mapping[int, int]) -> list[Ranked]:
    """Puts each current fact before the hits that it answers for."""
    scores = {hit.id: hit.score for hit in ranked}
    for stale, current in ahead_of.items():
        if stale in scores and current in scores:
            scores[current] = max(scores[current], scores[stale] + _JUST_AHEAD)
    rescored = [hit._replace(score=scores[hit.id]) for hit in ranked]
    return sorted(rescored, key=lambda hit: -hit.score)
