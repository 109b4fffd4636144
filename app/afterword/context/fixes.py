"""Finds how the same error was fixed before. One that only looks alike would mislead."""

import re
from collections.abc import Collection

from afterword.core.scope import Scope
from afterword.extraction.english.fixes import errors_of
from afterword.intentions.matches import plain
from afterword.memory import records
from afterword.recall.recall import find
from afterword.recall.resources import Resources
from afterword.recall.shapes import RecallRequest
from afterword.schemas.intentions import Fix
from afterword.text.terms import query_terms, terms_of

_MOST_FIXES = 2
_MOST_LINES = 5
_LEAST_TERMS = 3
# What differs from one run or one machine to the next: folders, line numbers, addresses, times.
_PASSING = re.compile(
    r"(?<![\w.@])(?:[A-Za-z]:|~)?(?:[/\\][^\s/\\:'\"]+)+[/\\]"
    r"|(?<=\.\w\w)\w{0,3}(?::\d+)+|\bline \d+"
    r"|\b0x[0-9a-f]+\b|\b(?=[0-9a-f-]*\d)[0-9a-f-]{8,}\b|\b\d+(?:\.\d+)? ?m?s\b"
    r"|\bpid \d+|\d\d:\d\d\S*",
    re.IGNORECASE,
)


async def of_error(
    resources: Resources, scope: Scope, output: str, without: Collection[str] = ()
) -> list[Fix]:
    """The latest first. It searches by words alone, so the output goes to no provider."""
    text = plain(output)
    last = [line for line in text.splitlines() if line.strip()][-1:]
    lines = list(dict.fromkeys(errors_of(text)))[-_MOST_LINES:] or [own[:300] for own in last]
    if not lines:
        return []
    search = RecallRequest(
        query="\n".join(lines), kinds=["note"], memory_type=["Error"], mode="lexical"
    )
    ranked = (await find(resources, scope, search)).ranking.ranked
    async with resources.database.connection() as db:
        notes = await records.load(db, scope.user_id, [hit.id for hit in ranked])
    said = [_terms(line) for line in lines]
    same = [note for note in notes if _is_about(note.text, said)]
    latest = sorted(same, key=lambda note: note.at, reverse=True)[:_MOST_FIXES]
    return [Fix(id=own.id, text=own.text, at=own.at) for own in latest if own.id not in without]


def _is_about(note: str, errors: list[set[str]]) -> bool:
    """It holds every lasting word of one of the errors."""
    held = set(terms_of(f"{note}\n{_PASSING.sub(' ', note)}"))
    return any(len(own) >= _LEAST_TERMS and own <= held for own in errors)


def _terms(line: str) -> set[str]:
    return set(query_terms(_PASSING.sub(" ", line)))
