"""Picks the runs that are worth a skill. No I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from afterword.skills import clusters, placeholders, programs, runs
from afterword.skills.evidence import MOST_SOURCES, Finding, Line, Taken, are_alike
from afterword.skills.runs import Run

# Two telling steps, or one and a check, or three checks.
_LEAST_WEIGHT = 3.0
_MOST_FROM_COMMON_STEPS = 1.0
# A variant that is this many times rarer than its like is a coincidence, and not a revision.
_RARER = 2.5
_MOST_REQUESTS = 3
_UNASKING = clusters.words_of("yes ok go ahead continue proceed help look check fix commit push")


class _Candidate(NamedTuple):
    run: Run
    sessions: int
    weight: float
    keys: frozenset[str]
    only_checks: bool


def recurring(taken: Sequence[Taken], project_id: int) -> Iterator[Finding]:
    """`taken` is oldest first."""
    found = [_candidate(*own) for own in runs.runs_in(_sessions(_keyed(taken)))]
    found = [own for own in found if own.weight >= _LEAST_WEIGHT]
    kept: list[_Candidate] = []
    for own in sorted(found, key=lambda own: (-own.weight, -own.sessions, -len(own.run[0]))):
        if any(o.sessions > _RARER * own.sessions and are_alike(o.keys, own.keys) for o in found):
            continue
        if not any(_covers(other, own) for other in kept) and not _is_outdone(own, found):
            kept.append(own)
            yield _finding(own, project_id)


def _keyed(taken: Sequence[Taken]) -> list[Taken]:
    """Gives the steps in prose that say much the same one key."""
    places = [place for place, own in enumerate(taken) if not own.step.key]
    texts = [clusters.words_of(" ".join(taken[place].step.words)) for place in places]
    keyed = list(taken)
    for place, leader in zip(places, clusters.groups_of(texts), strict=True):
        step, origin = taken[place]
        keyed[place] = Taken(step._replace(key=" ".join(sorted(texts[leader]))), origin)
    return keyed


def _sessions(taken: Sequence[Taken]) -> list[list[Taken]]:
    sessions: defaultdict[str, list[Taken]] = defaultdict(list)
    in_turn: defaultdict[tuple[int, str], list[tuple[str, ...]]] = defaultdict(list)
    for step, origin in taken:
        own = sessions[origin.session]
        # Two `kubectl apply` in a turn are two steps. Two runs of the tests are one, tried twice.
        if step.weight == programs.TELLING:
            ways = in_turn[origin.memory_id, step.key]
            if step.words not in ways:
                ways.append(step.words)
            step = step._replace(repeat=ways.index(step.words))
        if own and (own[-1].step.key, own[-1].step.repeat) == (step.key, step.repeat):
            own.pop()
        own.append(Taken(step, origin))
    return sorted(sessions.values(), key=lambda own: own[-1].origin.order)


def _candidate(run: Run, sessions: int) -> _Candidate:
    weights: dict[str, float] = {}
    for same in zip(*run, strict=True):
        step = same[0].step
        # A program that is run again counts again only if every session did so in the same way.
        is_fixed = len({taken.step.words for taken in same}) == 1
        key = f"{step.key} {step.repeat}" if step.repeat and is_fixed else step.key
        weights[key] = sorted(taken.step.weight for taken in same)[len(same) // 2]
    slight = sum(weight for weight in weights.values() if weight < programs.CHECK)
    weight = sum(weights.values()) - max(slight - _MOST_FROM_COMMON_STEPS, 0)
    keys = frozenset(key for key, own in weights.items() if own >= programs.CHECK)
    return _Candidate(run, sessions, weight, keys, max(weights.values()) <= programs.CHECK)


def _covers(kept: _Candidate, other: _Candidate) -> bool:
    is_part = other.keys <= kept.keys and other.sessions <= _RARER * kept.sessions
    return is_part or are_alike(kept.keys, other.keys)


def _is_outdone(own: _Candidate, found: Sequence[_Candidate]) -> bool:
    """Checks are run in every combination, and only the most usual one is the routine."""
    return own.only_checks and any(
        other.only_checks
        and other.keys & own.keys
        and other.sessions > (_RARER if other.keys < own.keys else 1) * own.sessions
        for other in found
    )


def _finding(candidate: _Candidate, project_id: int) -> Finding:
    run = candidate.run[-MOST_SOURCES:]
    lines: list[Line] = []
    marks: set[str] = set()
    gist, named = [], []
    for same in zip(*run, strict=True):
        steps = [taken.step for taken in same]
        line, step = placeholders.line_of(steps), steps[-1]
        if line in lines:
            continue
        lines.append(line)
        words = clusters.common_words(clusters.words_of(" ".join(own.words)) for own in steps)
        gist.append(line.text if step.is_command else " ".join(sorted(words)))
        if step.weight > programs.HABIT:
            marks |= {step.key} if step.is_command else words
        word = step.key.split()[-1].partition(".")[0] if step.is_command else step.words[0]
        named.append((step.weight, word))
    heaviest = sorted(named, key=lambda own: -own[0])[:3]
    requests, asked_for = _requests([own[0].origin.request for own in run])
    return Finding(
        kind="procedure",
        project_id=project_id,
        lines=tuple(lines),
        marks=frozenset(marks),
        # Checks come in another order every week, and that is no news.
        gist=tuple(sorted(gist) if candidate.only_checks else gist),
        label=asked_for or tuple(own[1] for own in named if own in heaviest),
        origins=tuple(dict.fromkeys(taken.origin for own in run for taken in own)),
        sessions=candidate.sessions,
        projects=len({own[0].origin.project_id for own in candidate.run}),
        requests=requests,
    )


def _requests(asked: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The requests that have words in common, and those words."""
    common = clusters.common_words(map(clusters.words_of, asked)) - _UNASKING
    fitting = Counter(text for text in asked if common & clusters.words_of(text))
    best = sorted(fitting, key=lambda text: -clusters.share(clusters.words_of(text), common))
    words = [w for w in clusters.WORD.findall("".join(best[:1])) if clusters.key_of(w) in common]
    return tuple(best[:_MOST_REQUESTS]), tuple(words[:3])
