"""Reads a session's turns in short: what was asked, and what was answered."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from afterword.capture.attribution import pieces_of
from afterword.capture.turns import Part
from afterword.core.ids import MemoryId
from afterword.db.connection import Connection, Params, Row
from afterword.index.selection import Selection
from afterword.text import gists

IS_WORK = """(
    -- A heartbeat or a wake-up that changed nothing would hide the work before it.
    NOT m.undone AND (e.origin <> 'notice' OR e.changed_files <> '{}')
    -- Such as /model: a command that nothing answered is no work.
    AND NOT (jsonb_array_length(e.parts) = 1 AND e.parts -> 0 ->> 1 LIKE '/%')
)"""
"""The SQL condition on `memories m` and `episodes e` for the turns that say where work stands."""
TURNS = "memories m JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)"
OPENING_TURNS = 5
"""A session's request is looked for in this many of its first turns."""
_SAID_CHARS = 4_000
_FULL_REPLY_CHARS = 400
_FIRST_READERS = 1
_MARK = re.compile(r"\[pasted text\]|\[attachment\b.*\]")


@dataclass(frozen=True)
class Exchange:
    id: MemoryId
    at: datetime
    source: str
    branch: str | None
    directory: str | None
    said: list[Part]
    """The user's words, and the plans that they approved."""
    reply: str
    is_cut_off: bool
    """The agent never ended its work with a reply."""
    has_changes: bool
    has_used_tools: bool
    undone: bool

    @cached_property
    def words(self) -> str:
        """The user's own words, with a mark in the place of each paste."""
        typed = [part for part in self.said if part.kind in ("prompt", "aside")]
        pieces = pieces_of(typed or [part for part in self.said if part.kind == "answer"])
        return " ".join("[pasted text]" if pasted else part.text for part, pasted in pieces)

    @property
    def plan(self) -> str:
        return next((part.text for part in self.said if part.kind == "plan"), "")

    @property
    def request(self) -> str:
        return gists.plan_line(self.plan) if self.follows_plan else self.words

    @property
    def follows_plan(self) -> bool:
        """The plan says what the task is: it was handed over, or the user only said "go on"."""
        return bool(self.plan) and (self.said[0].kind == "plan" or not self._words_have_subject)

    @property
    def has_subject(self) -> bool:
        return bool(self.plan) or self._words_have_subject

    @cached_property
    def _words_have_subject(self) -> bool:
        return gists.has_subject(_MARK.sub("", self.words))

    @property
    def is_small_talk(self) -> bool:
        return not (self.has_used_tools or self.is_full or self.has_subject)

    @property
    def is_full(self) -> bool:
        """The reply is an account of some work, which "Committed." is not."""
        return len(self.reply) >= _FULL_REPLY_CHARS / (2 if self.has_changes else 1)

    def title(self, most: int) -> str:
        """Says what was asked. Where the request does not tell, the reply has to."""
        asked = gists.plan_title(self.plan) if self.follows_plan else self.words
        if self.has_subject or not (self.has_changes or not asked):
            return gists.shortened(asked, most)
        reply = self.reply and f"Agent: {gists.gist(self.reply, 900)}"
        return gists.shortened(" — ".join(filter(None, (asked, reply))), most)


def opening(first: Sequence[Exchange]) -> Exchange:
    """Returns the turn that set the session's task. One that was interrupted is often retyped."""
    named = [turn for turn in first if turn.has_subject or turn.has_changes]
    answered = [turn for turn in named if turn.reply or turn.has_used_tools]
    return (answered or named or [turn for turn in first if turn.request] or first)[0]


def without_small_talk(turns: Sequence[Exchange]) -> list[Exchange]:
    """A bare "yes" stays if the agent had asked something, which would otherwise seem open."""
    kept: list[Exchange] = []
    for before, turn in zip([None, *turns], turns, strict=False):
        was_asked = kept and kept[-1] is before and kept[-1].reply.rstrip("* ").endswith("?")
        if was_asked or not turn.is_small_talk:
            kept.append(turn)
    return kept or list(turns)


def last_account(turns: Sequence[Exchange]) -> Exchange:
    """Returns the last turn whose reply says what the work came to."""
    changing = [turn for turn in turns if turn.has_changes]
    return ([turn for turn in turns if turn.is_full] or changing or turns)[-1]


async def read(
    db: Connection,
    selection: Selection,
    session_ids: Sequence[str],
    most: int,
    *,
    from_end: bool = False,
    skip: int = 0,
    work_only: bool = True,
) -> defaultdict[str, list[Exchange]]:
    """Returns the first or the last of each session's selected turns, oldest first."""
    param, order = Params(), "DESC" if from_end else "ASC"
    rows = await db.fetch(
        f"""
        SELECT t.id, t.at, t.session_id, t.undone, t.source, t.branch, t.directory,
               t.parser_version, t.changed_files <> '{{}}' AS has_changes,
               t.files <> '{{}}' AS has_files, parts.*
        FROM unnest({param(session_ids)}::text[]) wanted, LATERAL (
            SELECT m.id, m.at, m.session_id, m.undone, m.files, e.source, e.branch, e.directory,
                   e.parser_version, e.changed_files, e.parts
            FROM {TURNS}
            WHERE {selection.memories(param)} AND m.session_id = wanted
              AND {IS_WORK if work_only else "true"}
            ORDER BY m.at {order}, m.id {order} LIMIT {param(most)} OFFSET {param(skip)}
        ) t, LATERAL (
            SELECT json_agg(ARRAY[part ->> 0, left(part ->> 1, {_SAID_CHARS})] ORDER BY place)
                       FILTER (WHERE part ->> 0 IN ('prompt', 'aside', 'answer', 'plan')) AS said,
                   (array_agg(part ->> 1 ORDER BY part ->> 0 = 'final' DESC, place DESC)
                       FILTER (WHERE part ->> 0 IN ('reply', 'final')))[1] AS reply,
                   bool_or(part ->> 0 = 'final') AS has_final,
                   bool_or(part ->> 0 = 'command') AS has_commands
            FROM jsonb_array_elements(t.parts) WITH ORDINALITY AS listed (part, place)
        ) parts
        ORDER BY t.at, t.id
        """,
        *param,
    )
    found = defaultdict(list)
    for row in rows:
        found[row["session_id"]].append(_exchange(row))
    return found


def _exchange(row: Row) -> Exchange:
    marks_finals = row["parser_version"] > _FIRST_READERS
    return Exchange(
        id=MemoryId("episode", row["id"]),
        said=[Part(*part) for part in json.loads(row["said"] or "[]")],
        reply=row["reply"] or "",
        is_cut_off=not (row["has_final"] if marks_finals else row["reply"]),
        has_used_tools=bool(row["has_changes"] or row["has_files"] or row["has_commands"]),
        **{name: row[name] for name in ("at", "source", "branch", "directory", "undone")},
        has_changes=row["has_changes"],
    )
