"""Finds how the same error was fixed before. One that only looks alike would mislead.

The search is lexical, so a command's output goes to no provider.
"""

import asyncio
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from afterword.capture.turns import stored_parts
from afterword.context import current_notes
from afterword.context.layout import one_line
from afterword.core.ids import MemoryId
from afterword.db.connection import Connection, Params, Row
from afterword.extraction.english.fixes import errors_of
from afterword.extraction.english.remedies import Remedy, meetings, remedy_in
from afterword.index import bm25
from afterword.index.selection import Selection
from afterword.intentions.matches import plain_output
from afterword.memory.records import note_text
from afterword.schemas.intentions import Fix
from afterword.text.error_lines import ErrorLine, key_of, says_nothing, telling_lines
from afterword.text.terms import query_terms, terms_of

_MOST_NOTES = 2
_MOST_TURNS = 24
_NEXT_PARTS = 5
_RECURRING_SESSIONS = 3
_MOST_OTHER_LINES = 5
_LAST_LINE_CHARS = 300
_NOTE_CHARS = 4_000
_LEAST_TERMS = 2
_OF_ANY_TRAP = frozenset(query_terms("error exception fatal failed failure cannot not no all test"))
_LEAST_QUOTED_WORDS = 4
_REMARK_CHARS = 260
_LINE_CHARS = 80
_QUOTED = re.compile(r'"([^"\n]+)"|“([^”\n]+)”')
_PLACEHOLDER = re.compile(r"<[\w -]+>")
_IS_ON_TROUBLE = "(m.memory_type = 'Error' OR 'pitfall' = ANY(m.tags))"


async def of_error(
    db: Connection, selection: Selection, output: str, without: Collection[str] = ()
) -> list[Fix]:
    """Returns the notes about the error, the latest first, or else what a turn did about it.

    What the session was given already is left out, and nothing else takes its place.
    """
    lines = await asyncio.to_thread(telling_lines, output)
    keys = [line.key for line in lines] + await asyncio.to_thread(_other_keys, output, lines)
    found = await _in_notes(db, selection, keys) or await _in_turns(db, selection, lines)
    return [fix for fix in found if fix.id not in without]


def _other_keys(output: str, telling: Sequence[ErrorLine]) -> list[str]:
    """A note may be about any error, and the extractor's notes have only a part of its line."""
    text = plain_output(output)
    lines = errors_of(text)[-_MOST_OTHER_LINES:]
    if not (lines or telling):
        lines = [line.strip()[:_LAST_LINE_CHARS] for line in text.strip().splitlines()[-1:]]
    return [key_of(line) for line in lines if not says_nothing(line)]


async def _in_notes(db: Connection, selection: Selection, keys: Sequence[str]) -> list[Fix]:
    """A note that was replaced still knows its error, and stands for the note that replaced it."""
    if not keys:
        return []
    param = Params()
    chosen = replace(selection, kinds=("note",), superseded_too=True, exclude_session=None)
    rows = await db.fetch(
        f"""
        SELECT m.id, n.hook, n.body, {_IS_ON_TROUBLE} AS is_on_trouble
        FROM memories m JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        WHERE {chosen.memories(param)} AND ({_IS_ON_TROUBLE} OR concat(n.hook, n.body) ~ '["“]')
        """,
        *param,
    )
    ids = await asyncio.to_thread(_about, rows, keys)
    heirs = [await current_notes.in_place_of(db, selection, note_id) for note_id in ids]
    current = {note.id: Fix(id=note.id, text=note.text, at=note.at) for note in heirs if note}
    return sorted(current.values(), key=lambda fix: fix.at, reverse=True)[:_MOST_NOTES]


def _about(notes: Sequence[Row], keys: Sequence[str]) -> list[int]:
    """Returns the notes that quote a part of a line, and the traps that hold all its terms."""
    lines = (set(query_terms(key)) for key in keys)
    wanted = [terms for terms in lines if len(terms - _OF_ANY_TRAP) >= _LEAST_TERMS]
    said = f" {' '.join(keys)} ".casefold()

    def is_whole(quote: str) -> bool:
        return any(terms - _OF_ANY_TRAP <= set(query_terms(quote)) for terms in wanted)

    def is_about(note: Row) -> bool:
        text = note_text(note["hook"], note["body"])[:_NOTE_CHARS]
        quotes = (_PLACEHOLDER.sub(" ", "".join(groups)) for groups in _QUOTED.findall(text))
        quoted = [key for quote in quotes if f" {(key := key_of(quote).casefold())} " in said]
        if any(len(key.split()) >= _LEAST_QUOTED_WORDS or is_whole(key) for key in quoted):
            return True
        held = set(terms_of(f"{text}\n{key_of(text)}")) if note["is_on_trouble"] else set()
        return any(terms <= held for terms in wanted)

    return [note["id"] for note in notes if is_about(note)]


async def _in_turns(db: Connection, selection: Selection, lines: Sequence[ErrorLine]) -> list[Fix]:
    for line in lines:
        if not (words := {term for term in terms_of(line.key) if term.isalpha()}):
            continue
        param = Params()
        terms = [[bm25.term_id(selection.user_id, word)] for word in sorted(words)]
        scope, user = Selection(selection.user_id, selection.project_ids), param(selection.user_id)
        turns = await db.fetch(
            f"""
            SELECT m.id, m.at, m.session_id, e.parts
            FROM memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
            WHERE {selection.memories(param)} AND NOT m.undone AND m.id = ANY(ARRAY(
                SELECT t.memory_id FROM {bm25.holding(param, scope, [terms])} AND (
                    SELECT part FROM passages
                    WHERE user_id = {user} AND memory_id = t.memory_id AND position = t.position
                ) = 'error'
            ))
            ORDER BY m.at DESC, m.id DESC LIMIT {_MOST_TURNS}
            """,
            *param,
        )
        following = await _next_turns(db, selection, turns) if turns else {}
        if fix := await asyncio.to_thread(_best, turns, following, line):
            return [fix]
    return []


async def _next_turns(db: Connection, selection: Selection, turns: Sequence[Row]) -> dict[int, str]:
    """Returns for each turn the first parts of the one after it, where the user may answer."""
    param, place = Params(), ("id", "at", "session_id")
    ids, times, sessions = (param([turn[name] for turn in turns]) for name in place)
    rows = await db.fetch(
        f"""
        SELECT t.id, jsonb_path_query_array(e.parts, '$[0 to {_NEXT_PARTS - 1}]')
        FROM unnest({ids}::bigint[], {times}::timestamptz[], {sessions}::text[]) t (id, at, sid),
        LATERAL (
            SELECT m.id FROM memories m
            WHERE {selection.memories(param)} AND m.kind = 'episode' AND NOT m.undone
              AND m.session_id = t.sid AND (m.at, m.id) > (t.at, t.id)
            ORDER BY m.at, m.id LIMIT 1
        ) m JOIN episodes e ON e.user_id = {param(selection.user_id)} AND e.memory_id = m.id
        """,
        *param,
    )
    return {row[0]: row[1] for row in rows}


def _best(turns: Sequence[Row], following: Mapping[int, str], line: ErrorLine) -> Fix | None:
    """A remedy with both a reason and a command goes first, and of equals the latest."""
    parts = {turn["id"]: stored_parts(turn["parts"]) for turn in turns}
    remedies = (remedy_in(parts[n], line, stored_parts(following.get(n, "[]"))) for n in parts)
    found = [(turn, remedy) for turn, remedy in zip(turns, remedies, strict=True) if remedy]
    if not found:
        return None
    turn, remedy = max(found, key=lambda pair: (bool(pair[1].steps), bool(pair[1].remark)))
    text = _worded(line, remedy)
    sessions = {other["session_id"] for other in turns if meetings(parts[other["id"]], line)}
    if len(sessions) >= _RECURRING_SESSIONS:
        text += (
            f" At least {len(sessions)} sessions have met it, and the next will too, until its"
            " cause is mended or the project's instructions warn of it."
        )
    return Fix(id=str(MemoryId("episode", turn["id"])), text=text, at=turn["at"])


def _worded(line: ErrorLine, remedy: Remedy) -> str:
    """It names the line, since an output may hold several errors."""
    sentences = [f"On “{one_line(line.text, _LINE_CHARS)}”:"]
    if remedy.remark:
        speaker = "user" if remedy.is_by_user else "agent"
        sentences.append(f"the {speaker} said “{one_line(remedy.remark, _REMARK_CHARS)}”")
    if remedy.steps:
        lead = "The agent" if remedy.is_by_user else "It" if remedy.remark else "the agent"
        sentences.append(f"{lead} got past it by running {', then '.join(remedy.steps)}.")
    return " ".join(sentences)
