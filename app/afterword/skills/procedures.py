"""Finds procedures: runs of steps that several sessions took in the same order. No I/O.

A run grows from one step, its seed, by whichever step most of the seed's sessions took nearby. That
is linear, where a search of all subsequences is not. The weightiest runs become findings.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from math import ceil, comb
from typing import NamedTuple

from afterword.skills import clusters, placeholders, programs
from afterword.skills.evidence import (
    LEAST_SESSIONS,
    MOST_SOURCES,
    Finding,
    Line,
    Occurrence,
    are_alike,
)

# A procedure needs two specific steps, or one and a check, or three checks.
LEAST_WEIGHT = 3.0
_MOST_FROM_COMMON_STEPS = 1.0
# A variant that is this many times rarer than a similar run is a coincidence, not a revision.
_RARER = 2.5
_MOST_REQUESTS = 3
_GENERIC_REQUEST_WORDS = clusters.words_of(
    "yes ok go ahead continue proceed help look check fix commit push"
)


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


class _Candidate(NamedTuple):
    run: Run
    sessions: int
    weight: float
    keys: frozenset[str]
    only_checks: bool


def recurring(occurrences: Sequence[Occurrence], project_id: int) -> Iterator[Finding]:
    """Yields the procedures that recur. `occurrences` are oldest first."""
    candidates = [_candidate(*run) for run in _find_runs(_sessions(_keyed(occurrences)))]
    candidates = [candidate for candidate in candidates if candidate.weight >= LEAST_WEIGHT]
    kept: list[_Candidate] = []
    candidates.sort(key=lambda found: (-found.weight, -found.sessions, -len(found.run[0])))
    for candidate in candidates:
        if any(
            other.sessions > _RARER * candidate.sessions and are_alike(other.keys, candidate.keys)
            for other in candidates
        ):
            continue
        is_covered = any(_covers(other, candidate) for other in kept)
        if not (is_covered or _is_outdone(candidate, candidates)):
            kept.append(candidate)
            yield _finding(candidate, project_id)


def _keyed(occurrences: Sequence[Occurrence]) -> list[Occurrence]:
    """Clusters the steps that are in prose, and gives the steps of each cluster one key."""
    places = [place for place, occurrence in enumerate(occurrences) if not occurrence.step.key]
    texts = [clusters.words_of(" ".join(occurrences[place].step.words)) for place in places]
    keyed = list(occurrences)
    for place, leader in zip(places, clusters.leaders_of(texts), strict=True):
        step, origin = occurrences[place]
        keyed[place] = Occurrence(step._replace(key=" ".join(sorted(texts[leader]))), origin)
    return keyed


def _sessions(occurrences: Sequence[Occurrence]) -> list[list[Occurrence]]:
    sessions: defaultdict[str, list[Occurrence]] = defaultdict(list)
    in_turn: defaultdict[tuple[int, str], list[tuple[str, ...]]] = defaultdict(list)
    for step, origin in occurrences:
        session = sessions[origin.session]
        # Two `kubectl apply` in a turn are two steps. Two runs of the tests are one, tried twice.
        if step.weight == programs.SPECIFIC:
            ways = in_turn[origin.memory_id, step.key]
            if step.words not in ways:
                ways.append(step.words)
            step = step._replace(repeat=ways.index(step.words))
        if session and (session[-1].step.key, session[-1].step.repeat) == (step.key, step.repeat):
            session.pop()
        session.append(Occurrence(step, origin))
    return sorted(sessions.values(), key=lambda session: session[-1].origin.order)


def _candidate(run: Run, sessions: int) -> _Candidate:
    weights: dict[str, float] = {}
    for same in zip(*run, strict=True):
        step = same[0].step
        # A program that is run again counts again only if every session did so in the same way.
        is_fixed = len({occurrence.step.words for occurrence in same}) == 1
        key = f"{step.key} {step.repeat}" if step.repeat and is_fixed else step.key
        weights[key] = sorted(occurrence.step.weight for occurrence in same)[len(same) // 2]
    slight = sum(weight for weight in weights.values() if weight < programs.CHECK)
    weight = sum(weights.values()) - max(slight - _MOST_FROM_COMMON_STEPS, 0)
    keys = frozenset(key for key, key_weight in weights.items() if key_weight >= programs.CHECK)
    return _Candidate(run, sessions, weight, keys, max(weights.values()) <= programs.CHECK)


def _covers(kept: _Candidate, other: _Candidate) -> bool:
    is_part = other.keys <= kept.keys and other.sessions <= _RARER * kept.sessions
    return is_part or are_alike(kept.keys, other.keys)


def _is_outdone(candidate: _Candidate, candidates: Sequence[_Candidate]) -> bool:
    """Checks are run in every combination, and only the most usual one is the routine."""
    return candidate.only_checks and any(
        other.only_checks
        and other.keys & candidate.keys
        and other.sessions > (_RARER if other.keys < candidate.keys else 1) * candidate.sessions
        for other in candidates
    )


def _finding(candidate: _Candidate, project_id: int) -> Finding:
    run = candidate.run[-MOST_SOURCES:]
    lines: list[Line] = []
    marks: set[str] = set()
    gist, named = [], []
    for same in zip(*run, strict=True):
        steps = [occurrence.step for occurrence in same]
        line, step = placeholders.line_of(steps), steps[-1]
        if line in lines:
            continue
        lines.append(line)
        texts = [" ".join(variant.words) for variant in steps]
        words = clusters.common_words(map(clusters.words_of, texts))
        gist.append(line.text if step.is_command else " ".join(sorted(words)))
        if step.weight > programs.HABIT:
            marks |= {step.key} if step.is_command else words
        word = step.key.split()[-1].partition(".")[0] if step.is_command else step.words[0]
        named.append((step.weight, word))
    heaviest = sorted(named, key=lambda pair: -pair[0])[:3]
    requests, asked_for = _requests([session[0].origin.request for session in run])
    return Finding(
        kind="procedure",
        project_id=project_id,
        lines=tuple(lines),
        marks=frozenset(marks),
        # Checks come in another order every week, and that is no news.
        gist=tuple(sorted(gist) if candidate.only_checks else gist),
        label=asked_for or tuple(pair[1] for pair in named if pair in heaviest),
        origins=tuple(
            dict.fromkeys(occurrence.origin for session in run for occurrence in session)
        ),
        sessions=candidate.sessions,
        projects=len({session[0].origin.project_id for session in candidate.run}),
        requests=requests,
    )


def _requests(asked: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the requests that have words in common, and those words."""
    common = clusters.common_words(map(clusters.words_of, asked)) - _GENERIC_REQUEST_WORDS
    fitting = Counter(text for text in asked if common & clusters.words_of(text))
    best = sorted(fitting, key=lambda text: -clusters.jaccard(clusters.words_of(text), common))
    words = [w for w in clusters.WORD.findall("".join(best[:1])) if clusters.key_of(w) in common]
    return tuple(best[:_MOST_REQUESTS]), tuple(words[:3])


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


def _find_runs(sessions: Sequence[Sequence[Occurrence]]) -> Iterator[tuple[Run, int]]:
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
