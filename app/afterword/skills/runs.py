"""Finds runs of steps that several sessions took in the same order. No I/O.

A run grows from one step, its seed, by whichever step most of the seed's sessions took nearby.
That is linear, where a search of all subsequences is not.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, comb
from typing import NamedTuple

from afterword.skills import programs
from afterword.skills.evidence import LEAST_SESSIONS, Occurrence

_MOST_SEEDS = 200
_MOST_SESSIONS = 30
_MOST_TRIES_A_SESSION = 3
_MOST_STEPS = 15
# Further apart than this, in other steps or in turns, two steps belong to different tasks.
_GAP_STEPS = 6
_GAP_TURNS = 4
# This share of a seed's sessions must take a step. A lower one finds more variants, and more
# coincidences.
_AGREEING = 0.6
# A frequent step is near a rare one by chance. This many such coincidences are tolerated over all
# the seeds.
_COINCIDENCES = 0.1

Run = list[list[Occurrence]]
"""The steps of a run in each session that took it, oldest session first."""


class _Match(NamedTuple):
    session: int
    places: tuple[int, ...]


class _ChanceTest(NamedTuple):
    """Tells a step that belongs to a run from one that is frequent everywhere."""

    counts: Counter[str]
    steps: int
    sessions: int
    """The number of the seed's sessions."""
    most_chance: float

    def rule_out_chance(self, key: str, joining: dict[_Match, int]) -> bool:
        nearest: dict[int, int] = {}
        for (session, places), place in joining.items():
            distance = min(abs(place - held) for held in places)
            nearest[session] = min(distance, nearest.get(session, distance))
        distances = sorted(nearest.values())
        if distances == [1] * self.sessions:
            return True
        in_run = sum(len(match.places) + 1 for match in joining)
        rate = max(self.counts[key] - len(joining), 0) / max(self.steps - in_run, self.counts[key])
        return any(
            _binomial_tail(count, self.sessions, 1 - (1 - rate) ** distance) <= self.most_chance
            for distance, count in {gap: n for n, gap in enumerate(distances, 1)}.items()
        )


def _binomial_tail(hits: int, tries: int, chance: float) -> float:
    counts = range(hits, tries + 1)
    return sum(comb(tries, n) * chance**n * (1 - chance) ** (tries - n) for n in counts)


def find_runs(sessions: Sequence[Sequence[Occurrence]]) -> Iterator[tuple[Run, int]]:
    """Yields each run with its number of sessions, estimated from the seed's latest sessions."""
    places: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)
    for session, occurrences in enumerate(sessions):
        for place, (step, _) in enumerate(occurrences):
            if step.weight >= programs.CHECK:
                places[step.key].setdefault(session, []).append(place)
    seeds = [key for key, by_session in places.items() if len(by_session) >= LEAST_SESSIONS]
    counts = Counter(step.key for occurrences in sessions for step, _ in occurrences)
    for seed in sorted(seeds, key=lambda key: (-len(places[key]), key))[:_MOST_SEEDS]:
        latest = list(places[seed].items())[-_MOST_SESSIONS:]
        matches = [
            _Match(session, (place,))
            for session, starts in latest
            for place in starts[-_MOST_TRIES_A_SESSION:]
        ]
        odds = _ChanceTest(counts, counts.total(), len(latest), _COINCIDENCES / len(seeds))
        while len(matches[0].places) < _MOST_STEPS and (more := _grown(sessions, matches, odds)):
            matches = more
        if len(matches[0].places) > 1:
            last = {match.session: match.places for match in matches}
            run = [
                [sessions[session][place] for place in indices] for session, indices in last.items()
            ]
            yield run, len(run) * len(places[seed]) // len(latest)


def _grown(
    sessions: Sequence[Sequence[Occurrence]], matches: list[_Match], odds: _ChanceTest
) -> list[_Match]:
    """Returns the matches with one more step, before, between or after the others; or none."""
    longer: defaultdict[tuple[int, tuple[str, int]], dict[_Match, int]] = defaultdict(dict)
    for match in matches:
        occurrences = sessions[match.session]
        held = {_identity(occurrences[place]) for place in match.places}
        for slot, place in _around(occurrences, match.places):
            if (identity := _identity(occurrences[place])) not in held:
                longer[slot, identity].setdefault(match, place)
    counts = {new: len({match.session for match in joining}) for new, joining in longer.items()}
    least = max(LEAST_SESSIONS, ceil(_AGREEING * odds.sessions))
    agreed = sorted((new for new in counts if counts[new] >= least), key=lambda n: (-counts[n], n))
    best = next((new for new in agreed if odds.rule_out_chance(new[1][0], longer[new])), None)
    if best is None:
        return []
    slot = best[0]
    return [
        _Match(session, (*places[:slot], place, *places[slot:]))
        for (session, places), place in longer[best].items()
    ]


def _identity(occurrence: Occurrence) -> tuple[str, int]:
    return occurrence.step.key, occurrence.step.repeat


def _around(
    occurrences: Sequence[Occurrence], places: tuple[int, ...]
) -> Iterator[tuple[int, int]]:
    """Yields each slot of the run with a place whose step could fill it, the nearest first."""
    first, last = places[0], places[-1]
    for place in range(first - 1, max(first - _GAP_STEPS - 2, -1), -1):
        if occurrences[first].origin.place - occurrences[place].origin.place <= _GAP_TURNS:
            yield 0, place
    for slot in range(1, len(places)):
        yield from ((slot, place) for place in range(places[slot - 1] + 1, places[slot]))
    for place in range(last + 1, min(last + _GAP_STEPS + 2, len(occurrences))):
        if occurrences[place].origin.place - occurrences[last].origin.place <= _GAP_TURNS:
            yield len(places), place
