"""Turns the briefing's items into findings: a repeated rule, or one that gives steps. No I/O."""

import re
from collections.abc import Iterable, Iterator, Mapping

from afterword.facts.briefing import Item
from afterword.skills import clusters, corrections, placeholders, procedures, programs, prose_steps
from afterword.skills.evidence import LEAST_SESSIONS, MOST_SOURCES, Finding, Line, Origin, Step

# A longer note is a document that the user wrote, and needs no draft.
_LONGEST_ITEM = 1_000
# The steps of "never build, tag and push" are not to be taken.
_FORBIDS = re.compile(r"(?i)\b(?:never|not|no|without|avoid|instead|rather)\b|n['’]t\b")


def findings_in(items: Iterable[Item], origins: Mapping[int, Origin]) -> Iterator[Finding]:
    """`origins` has the turns that the dream read, by their ids."""
    for item in items:
        cited = [said for said in reversed(item.evidence) if said.turn_id in origins]
        if not cited or len(item.text) > _LONGEST_ITEM:
            continue
        asked = [origins[said.turn_id] for said in cited if not said.by_assistant]
        latest = list({origin.session: origin for origin in asked}.values())
        if item.kind != "pitfall" and latest and (steps := _steps(item.text)):
            yield _procedure(item, steps, latest)
        elif item.kind == "rule" and len(latest) >= LEAST_SESSIONS:
            yield from corrections.of_rule(item, latest)


def _steps(text: str) -> list[Step]:
    """Returns the steps that a text gives, if they are worth a skill."""
    steps = [] if _FORBIDS.search(text) else prose_steps.steps_described(text, by_agent=False)
    weight = sum(step.weight for step in steps)
    return steps if len(steps) > 1 and weight >= procedures.LEAST_WEIGHT else []


def _procedure(item: Item, steps: list[Step], origins: list[Origin]) -> Finding:
    lines: list[Line] = [placeholders.line_of([step]) for step in steps]
    marks: set[str] = set()
    for step in steps:
        if step.weight > programs.HABIT:
            marks |= {step.key} if step.is_command else clusters.words_of(" ".join(step.words))
    return Finding(
        kind="procedure",
        project_id=item.project_id,
        lines=tuple(lines),
        marks=frozenset(marks),
        gist=(item.text,),
        label=tuple(word for word in clusters.WORD.findall(item.text) if clusters.key_of(word))[:3],
        origins=tuple(origins[-MOST_SOURCES:]),
        sessions=len(origins),
        projects=len({origin.project_id for origin in origins}),
        item_id=item.id.number,
        summary=item.text,
    )
