"""Reads the items of a briefing with their evidence, the most confirmed first."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, get_args

from afterword.core.ids import MemoryId
from afterword.db.connection import Connection, Params, Row
from afterword.index.selection import GLOBAL, Selection
from afterword.memory.records import note_text
from afterword.schemas.briefing import BriefKind

KINDS: tuple[BriefKind, ...] = get_args(BriefKind)
"""A note that has one of these as a tag is in the briefing. The first that it has is its kind."""
GUIDANCE: tuple[BriefKind, ...] = ("rule", "decision", "pitfall")
_IS_DISTILLED = """EXISTS (
    SELECT FROM statements s WHERE s.user_id = {user} AND s.memory_id = m.id AND s.by_llm
)"""


class Evidence(NamedTuple):
    turn_id: int
    session_id: str | None
    at: datetime
    quote: str
    by_assistant: bool


@dataclass(frozen=True)
class Item:
    id: MemoryId
    kind: BriefKind
    text: str
    project_id: int
    project: str | None
    at: datetime
    pinned: bool
    personal: bool
    derived: bool
    revision: int | None
    evidence: Sequence[Evidence]
    """The newest comes first."""

    @property
    def confirmations(self) -> int:
        return len({said.turn_id for said in self.evidence if not said.by_assistant})

    @property
    def rank(self) -> tuple[bool, int, int, datetime, int]:
        turns = len({said.turn_id for said in self.evidence})
        latest = self.evidence[0].at if self.evidence else self.at
        return self.pinned, self.confirmations, turns, latest, self.id.number


async def guidance(db: Connection, selection: Selection, hidden: Collection[int]) -> list[Item]:
    """Returns the notes that are tagged as a rule, a decision or a pitfall."""
    param = Params()
    chosen = f"m.kind = 'note' AND m.tags && {param(GUIDANCE)}"
    return await _items(db, selection, hidden, param, chosen)


async def everything(db: Connection, selection: Selection, hidden: Collection[int]) -> list[Item]:
    """Adds the distilled facts, and as rules the project's own preferences and corrections."""
    param = Params()
    chosen = f"""
        m.kind = 'note' AND m.tags && {param(KINDS)}
        OR n.type IN ('user', 'feedback') AND m.project_id <> {GLOBAL}
        OR m.kind = 'fact' AND {_IS_DISTILLED.format(user=param(selection.user_id))}
    """
    return await _items(db, selection, hidden, param, chosen)


async def kind_of(db: Connection, user_id: str, memory_id: int) -> BriefKind | None:
    """Returns the tag that gives a note this memory's place in the briefing."""
    row = await db.fetchrow(
        f"""
        SELECT m.tags, m.kind = 'fact' AND {_IS_DISTILLED.format(user="$1")} AS is_fact
        FROM memories m WHERE m.user_id = $1 AND m.id = $2
        """,
        *(user_id, memory_id),
    )
    if row is None:
        return None
    return "fact" if row["is_fact"] else tagged_kind(row["tags"])


def tagged_kind(tags: Collection[str]) -> BriefKind | None:
    return next((kind for kind in KINDS if kind in tags), None)


async def _items(
    db: Connection, selection: Selection, hidden: Collection[int], param: Params, chosen: str
) -> list[Item]:
    rows = await db.fetch(
        f"""
        SELECT m.id, m.kind, m.tags, m.project_id, p.name AS project, m.at, m.personal, m.derived,
               {selection.is_pinned(param)} AS pinned, n.revision, n.hook, n.body, f.text
        FROM memories m
        LEFT JOIN {selection.notes(param)} n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        LEFT JOIN facts f ON (f.user_id, f.memory_id) = (m.user_id, m.id)
        LEFT JOIN projects p ON (p.user_id, p.id) = (m.user_id, m.project_id)
        WHERE {selection.memories(param)} AND m.kind IN ('note', 'fact') AND ({chosen})
          AND m.id <> ALL({param(list(hidden))}::bigint[])
        """,
        *param,
    )
    if not rows:
        return []
    evidence = await _evidence(db, selection, [row["id"] for row in rows])
    items = [_item(row, evidence[row["id"]]) for row in rows]
    return sorted(items, key=lambda item: item.rank, reverse=True)


def _item(row: Row, evidence: list[Evidence]) -> Item:
    is_fact = row["kind"] == "fact"
    same = ("project_id", "project", "at", "pinned", "personal", "derived", "revision")
    return Item(
        id=MemoryId(row["kind"], row["id"]),
        kind="fact" if is_fact else tagged_kind(row["tags"]) or "rule",
        text=row["text"] if is_fact else note_text(row["hook"], row["body"]),
        evidence=evidence,
        **{name: row[name] for name in same},
    )


async def _evidence(
    db: Connection, selection: Selection, ids: list[int]
) -> dict[int, list[Evidence]]:
    user_id = selection.user_id
    item_of = await with_predecessors(db, user_id, ids)
    rows = await db.fetch(
        """
        SELECT s.memory_id, s.source_id, turn.session_id, turn.at,
               coalesce(nullif(s.body ->> 'quote', ''), s.body ->> 'sentence') AS quote,
               (s.body ->> 'by_assistant')::boolean IS TRUE AS by_assistant
        FROM statements s, LATERAL (
            SELECT kind, session_id, at FROM memories
            WHERE user_id = $1 AND id = s.source_id LIMIT 1
        ) turn
        WHERE s.user_id = $1 AND s.memory_id = ANY($2) AND turn.kind = 'episode'
          AND turn.at <= coalesce($3::timestamptz, 'infinity')
        ORDER BY turn.at DESC, s.source_id DESC, s.by_llm DESC, s.id
        """,
        *(user_id, list(item_of), selection.as_of),
    )
    found: defaultdict[int, list[Evidence]] = defaultdict(list)
    seen = set()
    for memory_id, *fields in rows:
        item_id, said = item_of[memory_id], Evidence(*fields)
        # Both extractors may have read the same words, so each speaker is quoted once a turn.
        if (key := (item_id, said.turn_id, said.by_assistant)) not in seen:
            seen.add(key)
            found[item_id].append(said)
    return found


async def with_predecessors(db: Connection, user_id: str, ids: list[int]) -> dict[int, int]:
    """Maps to each item itself, what the user corrected with it, and what was merged into it.

    What a later turn reversed is no evidence for the item that replaced it.
    """
    item_of = {item_id: item_id for item_id in ids}
    while ids:
        rows = await db.fetch(
            """
            SELECT id, superseded_by FROM memories
            WHERE user_id = $1 AND superseded_by = ANY($2) AND NOT inferred_end
            UNION ALL SELECT id, merged_into FROM memories
            WHERE user_id = $1 AND merged_into = ANY($2)
            """,
            *(user_id, ids),
        )
        earlier = {former: item_of[heir] for former, heir in rows if former not in item_of}
        item_of |= earlier
        ids = list(earlier)
    return item_of
