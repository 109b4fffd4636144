"""Finds runs of steps that several sessions took in the same order. No I/O.

A run grows from one step, its seed, by whichever step most of the seed's sessions took nearby.
That keeps out steps that meet only because both are frequent, and it is linear where a search of
all subsequences is not.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

from afterword.dreaming import programs
from afterword.dreaming.evidence import LEAST_SESSIONS, Taken

_MOST_SEEDS = 200
_MOST_SESSIONS = 30
_MOST_TRIES_A_SESSION = 3
_MOST_STEPS = 15
# Further apart than this, in other steps or in turns, two steps belong to different tasks.
_GAP_STEPS = 6
_GAP_TURNS = 4
# Of a seed's sessions. Less finds more variants, and more coincidences.
_AGREEING = 0.6

Run = list[list[Taken]]
"""For each session that took it, oldest first, its steps."""


class _Match(NamedTuple):
    session: int
    places: tuple[int, ...]


def runs_in(sessions: Sequence[Sequence[Taken]]) -> Iterator[tuple[Run, int]]:
    """Each with an estimate of its sessions, since only a seed's latest are compared."""
    places: defaultdict[str, dict[int, list[int]]] = defaultdict(dict)
    for session, taken in enumerate(sessions):
        for place, (step, _) in enumerate(taken):
            if step.weight >= programs.CHECK:
                places[step.key].setdefault(session, []).append(place)
    seeds = [key for key, own in places.items() if len(own) >= LEAST_SESSIONS]
    for seed in sorted(seeds, key=lambda key: (-len(places[key]), key))[:_MOST_SEEDS]:
        latest = list(places[seed].items())[-_MOST_SESSIONS:]
        matches = [
            _Match(session, (place,))
            for session, own in latest
            for place in own[-_MOST_TRIES_A_SESSION:]
        ]
        least = max(LEAST_SESSIONS, ceil(_AGREEING * len(latest)))
        while len(matches[0].places) < _MOST_STEPS and (more := _grown(sessions, matches, least)):
            matches = more
        if len(matches[0].places) > 1:
            last = {match.session: match.places for match in matches}
            run = [[sessions[session][place] for place in own] for session, own in last.items()]
            yield run, len(run) * len(places[seed]) // len(latest)


def _grown(sessions: Sequence[Sequence[Taken]], matches: list[_Match], least: int) -> list[_Match]:
    """With one more step: before the others, between two of them or after."""
    longer: defaultdict[tuple[int, tuple[str, int]], dict[_Match, int]] = defaultdict(dict)
    for match in matches:
        taken = sessions[match.session]
        held = {_identity(taken[place]) for place in match.places}
        for slot, place in _around(taken, match.places):
            if (identity := _identity(taken[place])) not in held:
                longer[slot, identity].setdefault(match, place)
    counts = {new: len({match.session for match in own}) for new, own in longer.items()}
    best = max(counts, key=lambda new: (counts[new], new), default=None)
    if best is None or counts[best] < least:
        return []
    slot = best[0]
    return [
        _Match(session, (*places[:slot], place, *places[slot:]))
        for (session, places), place in longer[best].items()
    ]


def _identity(taken: Taken) -> tuple[str, int]:
    return taken.step.key, taken.step.repeat


def _around(taken: Sequence[Taken], places: tuple[int, ...]) -> Iterator[tuple[int, int]]:
    """Each place where a step could join, with the slot that it would take. Nearest first."""
    first, last = places[0], places[-1]
    for place in range(first - 1, max(first - _GAP_STEPS - 2, -1), -1):
        if taken[first].origin.place - taken[place].origin.place <= _GAP_TURNS:
            yield 0, place
    for slot in range(1, len(places)):
        yield from ((slot, place) for place in range(places[slot - 1] + 1, places[slot]))
    for place in range(last + 1, min(last + _GAP_STEPS + 2, len(taken))):
        if taken[place].origin.place - taken[last].origin.place <= _GAP_TURNS:
            yield len(places), place
