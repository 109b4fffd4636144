"""Collects steps and corrections from turns, and finds those that recur. No I/O."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.capture.turns import Part, final_reply
from afterword.extraction.english import prose
from afterword.index.selection import GLOBAL
from afterword.skills import commands, corrections, procedures, prose_steps
from afterword.skills.corrections import Correction
from afterword.skills.evidence import Finding, Occurrence, Origin, are_alike

_LONGEST_REQUEST = 120
_EVERYWHERE_PROJECTS = 3


class ReadTurn(NamedTuple):
    origin: Origin
    parts: Sequence[Part]
    from_transcript: bool
    read_others: bool
    """The turn holds a web page or a subagent's report, which the agent's reply may repeat."""
    is_distilled: bool = False
    """A model has read the turn, so its corrections are among the briefing's items."""


@dataclass
class Evidence:
    """The steps that were run (`done`) or described (`told`), and the corrections, oldest first."""

    done: list[Occurrence] = field(default_factory=list)
    told: list[Occurrence] = field(default_factory=list)
    corrected: list[Correction] = field(default_factory=list)

    def add(self, turn: ReadTurn) -> None:
        user_parts = [part for part in turn.parts if part.kind in ("prompt", "aside")]
        done = commands.steps_done(turn.parts, from_transcript=turn.from_transcript)
        told = [
            step
            for part in user_parts
            for step in prose_steps.steps_described(part.text, by_agent=False)
        ]
        # Where there are commands, they say better than the reply what the agent did.
        acted = any(part.kind in ("command", "error") for part in turn.parts)
        if not (acted or turn.read_others):
            replied = prose_steps.steps_described(final_reply(turn.parts), by_agent=True)
            told = max(told, replied, key=len)
        origin = turn.origin._replace(request=_request(user_parts) if done or told else "")
        self.done += (Occurrence(step, origin) for step in done)
        self.told += (Occurrence(step, origin) for step in told)
        # A procedure may have been run in one session, and spelled out in the next.
        if not done:
            self.done += (Occurrence(step, origin) for step in told if step.is_command)
        for kind, text in () if turn.is_distilled else user_parts:
            self.corrected += corrections.corrections_in(text, origin, is_aside=kind == "aside")

    def by_project(self) -> dict[int, "Evidence"]:
        projects: defaultdict[int, Evidence] = defaultdict(Evidence)
        for occurrence in self.done:
            projects[occurrence.origin.project_id].done.append(occurrence)
        for occurrence in self.told:
            projects[occurrence.origin.project_id].told.append(occurrence)
        for correction in self.corrected:
            projects[correction.origin.project_id].corrected.append(correction)
        return projects


def findings_in(evidence: Evidence, *, across_projects: bool = True) -> list[Finding]:
    """Returns the findings, best first. A procedure may be there for a project and as global."""
    projects = evidence.by_project()
    found = [
        finding for project_id, part in projects.items() for finding in _within(part, project_id)
    ]
    found.sort(key=lambda finding: -finding.sessions)
    if len(projects) < 2 or not across_projects:
        return found
    shared = [finding for finding in _within(evidence, GLOBAL) if finding.projects > 1]
    widely = [finding for finding in shared if finding.projects >= _EVERYWHERE_PROJECTS]
    found = sorted([*widely, *found], key=lambda finding: -finding.sessions)
    return [*found, *(finding for finding in shared if finding.projects < _EVERYWHERE_PROJECTS)]


def _within(evidence: Evidence, project_id: int) -> list[Finding]:
    found = list(procedures.recurring(evidence.done, project_id))
    for told in procedures.recurring(evidence.told, project_id):
        same = [finding for finding in found if _are_one(finding, told)]
        # Of two accounts of the same turns, the commands are the more exact.
        if all(
            set(finding.lines) < set(told.lines) and finding.sessions <= told.sessions
            for finding in same
        ):
            found = [*(finding for finding in found if finding not in same), told]
    return [*found, *corrections.recurring(evidence.corrected, project_id)]


def _are_one(done: Finding, told: Finding) -> bool:
    same_turns = 2 * len(done.source_ids & told.source_ids) > len(told.source_ids)
    return same_turns or are_alike(done.marks, told.marks)


def _request(user_parts: Sequence[Part]) -> str:
    first = next(iter(prose.sentences_of(user_parts[0].text) if user_parts else ()), None)
    text = first.text.partition(": ")[0] if first else ""
    return text if len(text) <= _LONGEST_REQUEST and "…" not in text else ""
