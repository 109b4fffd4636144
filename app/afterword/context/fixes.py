"""Finds how the same error was fixed before. One that only looks alike would mislead."""

import re
from collections.abc import Collection

from afterword.core.scope import Scope
from afterword.extraction.english.fixes import errors_of
from afterword.intentions.matches import plain_output
from afterword.memory import records
from afterword.recall.pipeline import rank
from afterword.recall.request import RecallRequest
from afterword.recall.resources import Resources
from afterword.schemas.intentions import Fix
from afterword.text.terms import query_terms, terms_of

_MOST_FIXES = 2
_MOST_LINES = 5
_LEAST_TERMS = 3
# These differ from one run or machine to the next: folders, line numbers, addresses, times.
_VOLATILE = re.compile(
    r"(?<![\w.@])(?:[A-Za-z]:|~)?(?:[/\\][^\s/\\:'\"]+)+[/\\]"
    r"|(?<=\.\w\w)\w{0,3}(?::\d+)+|\bline \d+"
    r"|\b0x[0-9a-f]+\b|\b(?=[0-9a-f-]*\d)[0-9a-f-]{8,}\b|\b\d+(?:\.\d+)? ?m?s\b"
    r"|\bpid \d+|\d\d:\d\d\S*",
    re.IGNORECASE,
)


async def of_error(
    resources: Resources, scope: Scope, output: str, without: Collection[str] = ()
) -> list[Fix]:
    """Returns earlier fixes, the latest first.

    The search is lexical, so the output goes to no provider.
    """
    text = plain_output(output)
    last = [line for line in text.splitlines() if line.strip()][-1:]
    lines = list(dict.fromkeys(errors_of(text)))[-_MOST_LINES:] or [line[:300] for line in last]
    if not lines:
        return []
    search = RecallRequest(
        query="\n".join(lines), kinds=["note"], memory_type=["Error"], mode="lexical"
    )
    ranked = (await rank(resources, scope, search)).hits
    async with resources.database.connection() as db:
        notes = await records.load(db, scope.user_id, [hit.id for hit in ranked])
    error_terms = [_terms(line) for line in lines]
    same = [note for note in notes if _is_about(note.text, error_terms)]
    latest = sorted(same, key=lambda note: note.at, reverse=True)[:_MOST_FIXES]
    return [
        Fix(id=note.id, text=note.text, at=note.at) for note in latest if note.id not in without
    ]


def _is_about(note: str, errors: list[set[str]]) -> bool:
    """Says whether the note holds all the terms of one of the errors."""
    held = set(terms_of(f"{note}\n{_VOLATILE.sub(' ', note)}"))
    return any(len(terms) >= _LEAST_TERMS and terms <= held for terms in errors)


def _terms(line: str) -> set[str]:
    return set(query_terms(_VOLATILE.sub(" ", line)))
