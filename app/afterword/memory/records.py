"""Reads memories whole, by their ids."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from afterword.core import limits
from afterword.core.errors import NotFound, blaming
from afterword.core.ids import MemoryId
from afterword.db.connection import Connection
from afterword.memory.converters import shaped
from afterword.memory.importance import category
from afterword.schemas.memories import AnyMemory
from afterword.schemas.requests import Listed, Name, Skipped, UserRequest

Ids = Annotated[list[Name], Field(min_length=1, max_length=limits.IDS), Listed]
FIRST_SOURCE = """CASE WHEN NOT m.derived THEN m.id ELSE (
    SELECT source_id FROM statements WHERE user_id = $1 AND memory_id = m.id ORDER BY at, id LIMIT 1
) END"""
"""SQL for the turn that `m` cites."""


class FetchRequest(UserRequest):
    ids: Ids
    use: bool = True
    """false only looks, and leaves the memories as strong as they were."""


class Fetched(BaseModel):
    results: list[AnyMemory]
    skipped: list[Skipped]


async def fetch(db: Connection, user_id: str, request: FetchRequest) -> Fetched:
    ids, skipped = await existing(db, user_id, request.ids)
    return Fetched(results=await load(db, user_id, [i.number for i in ids]), skipped=skipped)


async def get(db: Connection, user_id: str, memory_id: str, field: str = "id") -> AnyMemory:
    for record in await load(db, user_id, [await number_of(db, user_id, memory_id, field)]):
        return record
    raise NotFound(f"{field}: there is no memory {memory_id}")


async def number_of(db: Connection, user_id: str, memory_id: str, field: str = "id") -> int:
    wanted = parse_id(memory_id, field)
    found, _ = await existing(db, user_id, [str(wanted)])
    if not found:
        raise NotFound(f"{field}: there is no memory {wanted}")
    return found[0].number


def parse_id(text: str, field: str, *, full: bool = False) -> MemoryId:
    with blaming(field):
        return MemoryId.parse(text, full=full)


async def existing(
    db: Connection, user_id: str, given: Sequence[str]
) -> tuple[list[MemoryId], list[Skipped]]:
    """The distinct memories that these ids lead to, and the ids that lead to none."""
    parsed, skipped = {}, []
    for index, text in enumerate(given):
        try:
            parsed[index] = MemoryId.parse(text)
        except ValueError as error:
            skipped.append(Skipped(index=index, id=text, reason=str(error)))
    homes = await by_numbers(db, user_id, [memory_id.number for memory_id in parsed.values()])
    found = {MemoryId(home.kind, wanted): home for wanted, home in homes.items()}
    skipped += [
        Skipped(index=index, id=given[index], reason="there is no such memory")
        for index, memory_id in parsed.items()
        if memory_id not in found
    ]
    ids = list(dict.fromkeys(found[own] for own in parsed.values() if own in found))
    return ids, sorted(skipped, key=lambda skip: skip.index)


async def by_numbers(db: Connection, user_id: str, numbers: Sequence[int]) -> dict[int, MemoryId]:
    """The memory that each number leads to, if any."""
    rows = await db.fetch(
        """
        SELECT wanted, m.kind, m.id FROM unnest($2::bigint[]) wanted, LATERAL (
            SELECT kind, id FROM memories WHERE user_id = $1 AND id = coalesce(
                (SELECT memory_id FROM former_ids WHERE user_id = $1 AND former_id = wanted), wanted
            )
        ) m
        """,
        *(user_id, numbers),
    )
    found = {wanted: MemoryId(kind, number) for wanted, kind, number in rows}
    return {number: found[number] for number in numbers if number in found}


def neighbours(user: str, direction: str, most: int) -> str:
    """SQL for the turns before (`<`) or after (`>`) `m` in its session, nearest first."""
    order = "DESC" if direction == "<" else "ASC"
    return f"""
        SELECT o.id FROM memories o
        WHERE o.user_id = {user} AND o.session_id = m.session_id AND o.kind = 'episode'
          AND m.kind = 'episode'
          AND (o.at, o.id) {direction} (m.at, m.id)
        ORDER BY o.at {order}, o.id {order} LIMIT {most}
    """


async def load(db: Connection, user_id: str, numbers: Sequence[int]) -> list[AnyMemory]:
    """The memories with these numbers, in that order."""
    rows = await db.fetch(
        f"""
        SELECT m.*, p.name AS project,
            (SELECT turn_id FROM episodes WHERE user_id = $1 AND memory_id = {FIRST_SOURCE})
                AS turn_id, e.parent_id, e.source, e.branch, e.directory, e.parts, e.parser_version,
            ({neighbours("$1", "<", 1)}) AS previous, ({neighbours("$1", ">", 1)}) AS next,
            n.revision, n.type, n.hook, n.body,
            (SELECT json_agg(r ORDER BY revision) FROM note_revisions r
             WHERE r.user_id = $1 AND r.memory_id = m.id) AS revisions,
            {_ids("superseded_by = m.id")} AS supersedes,
            ({_ids("id = m.superseded_by")})[1] AS heir,
            w.url, w.title, w.body AS page, w.source_id,
            ARRAY(SELECT memory_id FROM web_pages WHERE user_id = $1 AND source_id = m.id
                  ORDER BY 1) AS page_ids,
            {_linked("anchor")} AS anchors, {_linked("source")} AS source_fragment_ids,
            ARRAY(SELECT outcome FROM feedback WHERE user_id = $1 AND memory_id = m.id) AS outcomes,
            coalesce(f.text, h.text) AS sentence, f.role, f.recorded_at, f.retracted_at,
            h.precision, h.commit, h.author,
            (SELECT json_agg(named ORDER BY name) FROM (
                SELECT DISTINCT ON (entity) name, kind FROM mentions
                WHERE user_id = $1 AND memory_id = ANY(m.id || condensed.ids)
                ORDER BY entity, memory_id
            ) named) AS named,
            {category("$1")} AS category, {_ids("merged_into = m.id")} AS merged,
            ({_ids("id = m.merged_into")})[1] AS survivor,
            (SELECT json_agg(own ORDER BY level) FROM level_texts own
             WHERE user_id = $1 AND memory_id = m.id) AS written,
            s.text AS summary, s.by_llm, condensed.ids AS condensed,
            (SELECT memory_id FROM summary_sources WHERE user_id = $1 AND source_id = m.id)
                AS summary_id,
            ARRAY(SELECT source_id FROM statements
                  WHERE user_id = $1 AND memory_id = m.id AND source_id <> m.id
                  ORDER BY at, 1) AS turns,
            ARRAY(SELECT body ->> 'text' FROM statements
                  WHERE user_id = $1 AND memory_id = m.id AND kind = 'timeline'
                  ORDER BY id) AS tellings,
            ARRAY(SELECT left(kind, 1) || ':' || memory_id FROM statements
                  WHERE user_id = $1 AND source_id = m.id ORDER BY memory_id) AS supported,
            ARRAY(SELECT DISTINCT source_id FROM statements
                  WHERE user_id = $1 AND error_id = m.id) AS fixers
        FROM memories m
        LEFT JOIN projects p ON (p.user_id, p.id) = (m.user_id, m.project_id)
        LEFT JOIN episodes e ON (e.user_id, e.memory_id) = (m.user_id, m.id)
        LEFT JOIN notes n ON (n.user_id, n.memory_id) = (m.user_id, m.id)
        LEFT JOIN web_pages w ON (w.user_id, w.memory_id) = (m.user_id, m.id)
        LEFT JOIN facts f ON (f.user_id, f.memory_id) = (m.user_id, m.id)
        LEFT JOIN happenings h ON (h.user_id, h.memory_id) = (m.user_id, m.id)
        LEFT JOIN summaries s ON (s.user_id, s.memory_id) = (m.user_id, m.id),
        LATERAL (SELECT ARRAY(
            SELECT source_id FROM summary_sources WHERE user_id = $1 AND memory_id = m.id
            ORDER BY (SELECT at FROM memories WHERE user_id = $1 AND id = source_id), source_id
        ) AS ids OFFSET 0) condensed
        WHERE m.user_id = $1 AND m.id = ANY($2) ORDER BY array_position($2, m.id)
        """,
        user_id,
        numbers,
    )
    return [shaped(dict(row)) for row in rows]


def _ids(condition: str) -> str:
    """SQL for the ids of the user's memories that meet it."""
    chosen = f"memories WHERE user_id = $1 AND {condition}"
    return f"ARRAY(SELECT left(kind, 1) || ':' || id FROM {chosen} ORDER BY id)"


def _linked(relation: str) -> str:
    """SQL for the ids of what the fragment `m` is linked to."""
    return f"""ARRAY(
        SELECT left(t.kind, 1) || ':' || t.id
        FROM fragment_links l JOIN memories t ON (t.user_id, t.id) = ($1, l.target_id)
        WHERE (l.user_id, l.memory_id, l.relation) = ($1, m.id, '{relation}') ORDER BY l.target_id
    )"""
