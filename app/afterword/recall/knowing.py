"""Decides where in a ranking a fact or a note stands in for the turn that said it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from afterword.recall import history
from afterword.recall.fusion import Ranked
from afterword.recall.history import Lines
from afterword.recall.serving import Served

# A turn's passage is shown beside its fact if it is this much longer.
_SAYS_MORE = 1.5


@dataclass(frozen=True)
class Known:
    lines: Lines = field(default_factory=Lines)
    stands_for: Mapping[int, int] = field(default_factory=dict)
    """For a derived memory, the turn whose place it took."""
    ahead_of: Mapping[int, int] = field(default_factory=dict)
    """For a hit that is out of date, what holds now."""


NOTHING_KNOWN = Known()


def arrange(
    ranked: Sequence[Ranked],
    lines: Lines,
    answers: Mapping[int, int],
    notes: Mapping[int, int],
    trailing: Collection[int],
) -> tuple[list[Ranked], Known]:
    """`answers` and `notes` give, for a hit, its current fact and the note that says it better."""
    hits = {hit.id: hit for hit in ranked}
    stands_for: dict[int, int] = {}
    for stale, current in answers.items():
        if current not in hits and current not in stands_for:
            sources = [n for n in hits if n in lines.links[current].sources]
            if free := [n for n in sources if n not in stands_for.values()]:
                stands_for[current] = free[0]
            else:
                hits[current] = hits[stale]._replace(id=current)
    for turn in (number for number in list(hits) if number in notes):
        note = notes[turn]
        if note not in hits and note not in stands_for and turn not in stands_for.values():
            stands_for[note] = turn
    heirs = {turn: number for number, turn in stands_for.items()}
    placed = [hit._replace(id=heirs.get(hit.id, hit.id)) for hit in hits.values()]
    ahead_of = {heirs.get(s, s): now for s, now in answers.items() if heirs.get(s, s) != now}
    placed = history.keep_ahead(placed, ahead_of)
    for number in trailing:
        if placed and number not in hits and number not in stands_for:
            placed.append(placed[-1]._replace(id=number, score=placed[-1].score - 1))
    return placed, Known(lines, stands_for, ahead_of)


def with_turns(served: Sequence[Served], known: Known) -> list[Served]:
    """A memory that took a turn's place cites that turn, and keeps its passage."""
    by_id = {memory.id: memory for memory in served}
    merged = []
    for own in served:
        if turn := by_id.get(known.stands_for.get(own.id, 0)):
            mine = own.passages[0]
            more = [
                p
                for p in turn.passages
                if len(p.text) > _SAYS_MORE * len(mine.text) or p.role != mine.role
            ]
            own = own._replace(
                turn_id=turn.turn_id,
                session_id=turn.session_id,
                passages=[mine, *more[:1]],
                coverage=max(own.coverage, turn.coverage),
                terms=own.terms | turn.terms,
                found_by=turn.passages[0].text,
            )
        merged.append(own)
    return [own for own in merged if own.id not in known.stands_for.values()]
