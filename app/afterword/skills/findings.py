"""From turns to what recurs in them, in each project and across them. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.capture.turns import Part
from afterword.extraction.english import prose
from afterword.index.selection import GLOBAL
from afterword.skills import commands, corrections, procedures, prose_steps
from afterword.skills.corrections import Correction
from afterword.skills.evidence import Finding, Origin, Taken, are_alike

# Claude Code opens a session with the agent's own plan, as if the user had typed it.
_HANDED_PLAN = "Implement the following plan:"
_LONGEST_REQUEST = 120
_EVERYWHERE_PROJECTS = 3


class ReadTurn(NamedTuple):
    origin: Origin
    parts: Sequence[Part]
    from_transcript: bool
    read_others: bool
    """It holds a web page or a subagent's report, which the agent's reply may repeat."""


@dataclass
class Evidence:
    """All that a dream keeps of the turns, oldest first."""

    done: list[Taken] = field(default_factory=list)
    told: list[Taken] = field(default_factory=list)
    corrected: list[Correction] = field(default_factory=list)

    def add(self, turns: Sequence[ReadTurn]) -> None:
        for turn in turns:
            self._add(turn)

    def _add(self, turn: ReadTurn) -> None:
        said = [part for part in turn.parts if part.kind in ("prompt", "aside")]
        said = [part for part in said if not part.text.startswith(_HANDED_PLAN)]
        done = commands.steps_done(turn.parts, from_transcript=turn.from_transcript)
        told = [step for part in said for step in prose_steps.steps_told(part.text, by_agent=False)]
        # Where there are commands, they say better than the reply what the agent did.
        acted = any(part.kind in ("command", "error") for part in turn.parts)
        if not (acted or turn.read_others):
            replies = [part.text for part in turn.parts if part.kind == "reply"]
            own = prose_steps.steps_told("".join(replies[-1:]), by_agent=True)
            told = max(told, own, key=len)
        origin = turn.origin._replace(request=_request(said) if done or told else "")
        self.done += (Taken(step, origin) for step in done)
        self.told += (Taken(step, origin) for step in told)
        # A procedure may have been run in one session, and spelled out in the next.
        if not done:
            self.done += (Taken(step, origin) for step in told if step.is_command)
        for kind, text in said:
            self.corrected += corrections.corrections_in(text, origin, is_aside=kind == "aside")

    def by_project(self) -> dict[int, "Evidence"]:
        own: defaultdict[int, Evidence] = defaultdict(Evidence)
        for taken in self.done:
            own[taken.origin.project_id].done.append(taken)
        for taken in self.told:
            own[taken.origin.project_id].told.append(taken)
        for correction in self.corrected:
            own[correction.origin.project_id].corrected.append(correction)
        return own


def findings_in(evidence: Evidence, *, across_projects: bool = True) -> list[Finding]:
    """The best first. One procedure may be there for a project, and again as global."""
    projects = evidence.by_project()
    found = [own for project_id, part in projects.items() for own in _within(part, project_id)]
    found.sort(key=lambda own: -own.sessions)
    if len(projects) < 2 or not across_projects:
        return found
    shared = [own for own in _within(evidence, GLOBAL) if own.projects > 1]
    widely = [own for own in shared if own.projects >= _EVERYWHERE_PROJECTS]
    found = sorted([*widely, *found], key=lambda own: -own.sessions)
    return [*found, *(own for own in shared if own.projects < _EVERYWHERE_PROJECTS)]


def _within(evidence: Evidence, project_id: int) -> list[Finding]:
    found = list(procedures.recurring(evidence.done, project_id))
    for told in procedures.recurring(evidence.told, project_id):
        same = [own for own in found if _are_one(own, told)]
        # Of two accounts of the same turns, the commands are the more exact.
        if all(set(own.lines) < set(told.lines) and own.sessions <= told.sessions for own in same):
            found = [*(own for own in found if own not in same), told]
    return [*found, *corrections.recurring(evidence.corrected, project_id)]


def _are_one(done: Finding, told: Finding) -> bool:
    same_turns = 2 * len(done.source_ids & told.source_ids) > len(told.source_ids)
    return same_turns or are_alike(done.marks, told.marks)


def _request(said: Sequence[Part]) -> str:
    first = next(iter(prose.sentences_of(said[0].text) if said else ()), None)
    text = first.text.partition(": ")[0] if first else ""
    return text if len(text) <= _LONGEST_REQUEST and "…" not in text else ""
