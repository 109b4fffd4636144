"""What use has taught a ranking: lessons, and activation that spreads along links and entities.

Each is measured against the scores that the memories have without it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.scan import Column
from afterword.recall.candidates import Candidate
from afterword.recall.recipes import LEARNING
from afterword.strength import decay, link_rules, links
from afterword.strength.lessons import LessonScore

Edge = tuple[int, int, float]


@dataclass(frozen=True)
class Graph:
    """What lies around the best matches."""

    seeds: Sequence[int] = ()
    links: Sequence[Edge] = ()
    entities: Sequence[Edge] = ()

    def reached(self) -> set[int]:
        seeds = dict.fromkeys(self.seeds, 1.0)
        found = link_rules.spread(seeds, self.entities) | link_rules.spread(seeds, self.links)
        return set(sorted(found, key=found.__getitem__)[-LEARNING.reached :])


@dataclass(frozen=True)
class Learned:
    scope: Scope
    pulls: Mapping[int, LessonScore] = field(default_factory=dict)
    graph: Graph = field(default_factory=Graph)
    derived: Sequence[Candidate] = ()
    """They stand for their turns, so what is learned of one holds for those."""

    def features(self, memories: Sequence[Candidate], scores: Column) -> dict[str, Column]:
        now, half_life = self.scope.now, self.scope.half_life
        traces = [memory.trace for memory in memories]
        return {
            "strength": np.array([decay.strength(own, now, half_life) for own in traces]),
            "helped": np.array([own.helped / (1 + own.helped) for own in traces]),
            "doubt": np.array([1 - decay.trust(own) for own in traces]),
            "linked": self._activation(memories, scores, self.graph.links),
            "shared_entity": self._activation(memories, scores, self.graph.entities),
            "lesson": self._lessons(memories, scores),
        }

    def _activation(
        self, memories: Sequence[Candidate], scores: Column, edges: Sequence[Edge]
    ) -> Column:
        """A share of the way to the seed that it came from, which is thus never overtaken."""
        lifts = np.zeros(len(memories))
        places = {memory.id: place for place, memory in enumerate(memories)}
        for seed in self.graph.seeds if edges else ():
            if turns := [places[n] for n in self._stands_for(seed) if n in places]:
                start = scores[turns].max()
                active = np.exp(min(start - scores.max(), 0))
                reached = self._with_turns(link_rules.spread({seed: active}, edges))
                shares = np.array([reached.get(memory.id, 0) for memory in memories])
                lifts = np.maximum(lifts, shares * (start - scores).clip(min=0))
        return lifts

    def _lessons(self, memories: Sequence[Candidate], scores: Column) -> Column:
        pulls = {n: pull for own, pull in self.pulls.items() for n in self._stands_for(own)}
        pulls |= self.pulls
        values = np.array([pulls[own.id].value if own.id in pulls else 0.0 for own in memories])
        way = np.where(values > 0, scores.max() - scores, scores - np.median(scores))
        lifts = values * (LEARNING.lesson + LEARNING.catch_up * way.clip(0, LEARNING.longest_way))
        for place in np.flatnonzero(values > 0).tolist():
            # A later memory was not there to be judged, and may hold the answer that is true now.
            later = np.array([own.at > pulls[memories[place].id].at for own in memories])
            rivals = later & (values == 0) & (scores >= scores[place] - LEARNING.as_good)
            lifts[rivals] = np.maximum(lifts[rivals], lifts[place])
        return np.asarray(lifts)

    def _with_turns(self, values: Mapping[int, float]) -> dict[int, float]:
        ascending = sorted(values.items(), key=lambda item: item[1])
        return {n: value for own, value in ascending for n in self._stands_for(own)}

    def _stands_for(self, number: int) -> list[int]:
        return [number, *(n for own in self.derived if own.id == number for n in own.sources)]


async def around(db: Connection, scope: Scope, bases: Mapping[int, float]) -> Graph:
    """`bases` are the candidates' own scores."""
    seeds = sorted(bases, key=bases.__getitem__, reverse=True)[: LEARNING.seeds]
    param = Params()
    user, starts = param(scope.user_id), f"unnest({param(seeds)}::bigint[]) seed"
    rows = await db.fetch(
        f"""
        WITH first AS (
            SELECT seed, other, weight FROM {starts}, {_links(param, scope, "seed")}
        )
        SELECT seed, ARRAY[other], weight FROM first
        UNION ALL
        SELECT middle, ARRAY[other], weight
        FROM (SELECT other FROM first EXCEPT SELECT seed FROM first) own (middle),
        {_links(param, scope, "middle")}
        UNION ALL
        SELECT seed, near.ids, NULL FROM {starts}, LATERAL (
            SELECT entity FROM mentions WHERE user_id = {user} AND memory_id = seed OFFSET 0
        ) named, LATERAL (
            SELECT ARRAY(
                SELECT memory_id FROM mentions
                WHERE user_id = {user} AND entity = named.entity AND NOT of_fact
                LIMIT {LEARNING.entity_width + 1}
            ) AS ids OFFSET 0
        ) near
        -- An entity that many memories name links nothing.
        WHERE cardinality(near.ids) BETWEEN 2 AND {LEARNING.entity_width}
        """,
        *param,
    )
    linked = [(one, others[0], weight) for one, others, weight in rows if weight is not None]
    shared: dict[tuple[int, ...], float] = {}
    for seed, others, weight in rows:
        for other in set(others) - {seed} if weight is None else ():
            for pair in permutations((seed, other)):
                shared[pair] = max(shared.get(pair, 0), 1 / (len(others) - 1))
    return Graph(seeds, linked, [(one, other, weight) for (one, other), weight in shared.items()])


def _links(param: Params, scope: Scope, memory: str) -> str:
    return f"LATERAL {links.of_memory(param, scope, memory)} near"
