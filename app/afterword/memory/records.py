"""Reads memories by their ids, and converts each row to the reply model of its kind."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field

from afterword.capture.attribution import Piece, labelled, pieces_of
from afterword.capture.turns import stored_parts
from afterword.core import limits
from afterword.core.errors import Conflict, NotFound, blaming
from afterword.core.ids import Kind, MemoryId, number_in
from afterword.db.connection import Connection
from afterword.memory.importance import category
from afterword.schemas.memories import (
    AnyMemory,
    Episode,
    EpisodePart,
    Fact,
    Fetched,
    Happening,
    Note,
    Summary,
    WebPage,
)
from afterword.schemas.replies import Skipped
from afterword.schemas.requests import Listed, Name, UserRequest
from afterword.schemas.turns import TOOL_KINDS

Ids = Annotated[list[Name], Field(min_length=1, max_length=limits.IDS), Listed]
FIRST_SOURCE = """CASE WHEN NOT m.derived THEN m.id ELSE (
    SELECT source_id FROM statements WHERE user_id = $1 AND memory_id = m.id ORDER BY at, id LIMIT 1
) END"""
"""SQL for the id of the turn that `memories m` cites."""


class FetchRequest(UserRequest):
    ids: Ids
    use: bool = True
    """false only looks, and leaves the memories as strong as they were."""


async def fetch(db: Connection, user_id: str, request: FetchRequest) -> Fetched:
    ids, skipped = await existing(db, user_id, request.ids)
    return Fetched(results=await load(db, user_id, [i.number for i in ids]), skipped=skipped)


async def get(db: Connection, user_id: str, memory_id: str, field: str = "id") -> AnyMemory:
    for record in await load(db, user_id, [await number_of(db, user_id, memory_id, field)]):
        return record
    raise NotFound(f"{field}: there is no memory {memory_id}")


async def number_of(db: Connection, user_id: str, memory_id: str, field: str = "id") -> int:
    """Returns the key in `memories` of the memory that an id such as `n:12` leads to."""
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
    """Returns the distinct memories that these ids lead to, and the ids that lead to none."""
    parsed, skipped = {}, []
    for index, text in enumerate(given):
        try:
            parsed[index] = MemoryId.parse(text)
        except ValueError as error:
            skipped.append(Skipped(index=index, id=text, reason=str(error)))
    current = await by_numbers(db, user_id, [memory_id.number for memory_id in parsed.values()])
    found = {
        MemoryId(current_id.kind, wanted): current_id for wanted, current_id in current.items()
    }
    skipped += [
        Skipped(index=index, id=given[index], reason="there is no such memory")
        for index, memory_id in parsed.items()
        if memory_id not in found
    ]
    ids = list(
        dict.fromkeys(found[memory_id] for memory_id in parsed.values() if memory_id in found)
    )
    return ids, sorted(skipped, key=lambda skip: skip.index)


async def by_numbers(db: Connection, user_id: str, numbers: Sequence[int]) -> dict[int, MemoryId]:
    """Maps each number to its memory. That of a folded memory leads to the one that was kept."""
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
    """Returns SQL for the turns before (`<`) or after (`>`) `m` in its session, nearest first."""
    order = "DESC" if direction == "<" else "ASC"
    return f"""
        SELECT o.id FROM memories o
        WHERE o.user_id = {user} AND o.session_id = m.session_id AND o.kind = 'episode'
          AND m.kind = 'episode'
          AND (o.at, o.id) {direction} (m.at, m.id)
        ORDER BY o.at {order}, o.id {order} LIMIT {most}
    """


async def load(db: Connection, user_id: str, memory_ids: Sequence[int]) -> list[AnyMemory]:
    """Returns the memories with these ids, in that order."""
    rows = await db.fetch(
        f"""
        SELECT m.*, p.name AS project,
            (SELECT turn_id FROM episodes WHERE user_id = $1 AND memory_id = {FIRST_SOURCE})
                AS turn_id, e.parent_id, e.source, e.branch, e.directory, e.parts, e.parser_version,
            e.origin, e.changed_files, e.todo,
            ({neighbours("$1", "<", 1)}) AS previous, ({neighbours("$1", ">", 1)}) AS next,
            n.revision, n.type, n.hook, n.body,
            (SELECT json_agg(r ORDER BY revision) FROM note_revisions r
             WHERE r.user_id = $1 AND r.memory_id = m.id) AS revisions,
            {_ids("superseded_by = m.id AND id <> m.id")} AS supersedes,
            ({_ids("id = m.superseded_by AND id <> m.id")})[1] AS heir,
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
            (SELECT json_agg(l ORDER BY level) FROM level_texts l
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
            ARRAY(SELECT DISTINCT source_id FROM statements told
                  WHERE user_id = $1 AND error_id = m.id AND NOT EXISTS (
                      SELECT FROM memories
                      WHERE user_id = $1 AND id = told.memory_id AND superseded_by = id
                  )) AS fixers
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
        memory_ids,
    )
    return [_record(dict(row)) for row in rows]


def _ids(condition: str) -> str:
    """Returns SQL for the ids of the user's memories that meet the condition."""
    chosen = f"memories WHERE user_id = $1 AND {condition}"
    return f"ARRAY(SELECT left(kind, 1) || ':' || id FROM {chosen} ORDER BY id)"


def _linked(relation: str) -> str:
    """Returns SQL for the ids of the memories that the fragment `m` is linked to."""
    return f"""ARRAY(
        SELECT left(t.kind, 1) || ':' || t.id
        FROM fragment_links l JOIN memories t ON (t.user_id, t.id) = ($1, l.target_id)
        WHERE (l.user_id, l.memory_id, l.relation) = ($1, m.id, '{relation}') ORDER BY l.target_id
    )"""


def _record(row: dict[str, Any]) -> AnyMemory:
    """Converts a row that `load` has read."""
    return _CONVERTERS[row["kind"]](_with_common(row))


def page_text(url: str, title: str, body: str) -> str:
    return f"{title}\n{url}\n{body}".strip()


def note_text(hook: str, body: str) -> str:
    """Joins a note's hook and body. A hook that only repeats the body's opening is left out."""
    return (
        body if " ".join(body[:1000].split()).startswith(hook.rstrip("…")) else f"{hook}\n\n{body}"
    )


def _with_common(row: dict[str, Any]) -> dict[str, Any]:
    return row | {
        "superseded_by": row["heir"],
        "retired": row["superseded_by"] == row["id"],
        "feedback": Counter(row["outcomes"]),
        "group_id": "personal" if row["personal"] else "technical",
        "entities": json.loads(row["named"] or "[]"),
        "sources": [_id("episode", turn_id) for turn_id in dict.fromkeys(row["turns"])],
        "merged_into": row["survivor"],
        "levels": {
            written["level"]: {"text": written["text"], "by": "user" if written["given"] else "llm"}
            for written in json.loads(row["written"] or "[]")
        },
    }


def _id(kind: Kind, number: int | None) -> str | None:
    return None if number is None else str(MemoryId(kind, number))


def _episode(row: dict[str, Any]) -> Episode:
    parts = stored_parts(row["parts"])
    spoken = [part for part in parts if part.kind not in TOOL_KINDS]
    pieces = list(pieces_of(spoken))
    fields: dict[str, Any] = {
        "id": _id("episode", row["id"]),
        "text": labelled(pieces)[0],
        "user": "\n\n".join(part.text for part in spoken if part.role == "user"),
        "assistant": "\n\n".join(part.text for part in spoken if part.role == "assistant"),
        "parts": list(map(shown_part, pieces)),
        "commands": [part.text for part in parts if part.kind == "command"],
        "errors": [part.text for part in parts if part.kind == "error"],
        "previous_id": _id("episode", row["previous"]),
        "next_id": _id("episode", row["next"]),
        "reply_to": next(iter(row["anchors"]), None),
        "page_ids": [_id("web", memory_id) for memory_id in row["page_ids"]],
        "derived_ids": list(dict.fromkeys(row["supported"])),
        "fixed_by": [_id("episode", memory_id) for memory_id in row["fixers"]],
        "summary_id": _id("summary", row["summary_id"]),
    }
    return Episode.model_validate(row | fields, extra="ignore")


def shown_part(piece: Piece) -> EpisodePart:
    part, is_final = piece.part, piece.part.kind == "final"
    kind = "pasted" if piece.is_pasted else "reply" if is_final else part.kind
    return EpisodePart(role=part.role, kind=kind, text=part.text, final=is_final)


def _note(row: dict[str, Any]) -> Note:
    fields: dict[str, Any] = {
        "id": _id("note", row["id"]),
        "text": note_text(row["hook"], row["body"]),
        "revisions": json.loads(row["revisions"] or "[]"),
    }
    return Note.model_validate(row | fields, extra="ignore")


def _web_page(row: dict[str, Any]) -> WebPage:
    fields = {
        "id": _id("web", row["id"]),
        "text": page_text(row["url"], row["title"], row["page"]),
        "sources": [_id("episode", row["source_id"])],
    }
    return WebPage.model_validate(row | fields, extra="ignore")


def _fact(row: dict[str, Any]) -> Fact:
    fields = {
        "id": _id("fact", row["id"]),
        "text": row["sentence"],
        "valid_from": row["at"],
        "valid_to": row["superseded_at"],
    }
    return Fact.model_validate(row | fields, extra="ignore")


def _happening(row: dict[str, Any]) -> Happening:
    fields = {
        "id": _id("timeline", row["id"]),
        "text": row["sentence"],
        "retellings": [text for text in dict.fromkeys(row["tellings"]) if text != row["sentence"]],
    }
    return Happening.model_validate(row | fields, extra="ignore")


def _summary(row: dict[str, Any]) -> Summary:
    fields = {
        "id": _id("summary", row["id"]),
        "text": row["summary"],
        "sources": [_id("episode", turn_id) for turn_id in row["condensed"]],
        "written_by": "llm" if row["by_llm"] else "extraction",
    }
    return Summary.model_validate(row | fields, extra="ignore")


_CONVERTERS: dict[str, Callable[[dict[str, Any]], AnyMemory]] = {
    "episode": _episode,
    "note": _note,
    "web": _web_page,
    "fact": _fact,
    "timeline": _happening,
    "summary": _summary,
}


async def require_revision(
    db: Connection, user_id: str, memory_id: str, revision: int | None
) -> None:
    """Refuses a change to a note that is no longer as its caller read it.

    The caller holds the user's lock. Without a `revision`, any state will do.
    """
    if revision is None:
        return
    note = await get(db, user_id, memory_id)
    if not isinstance(note, Note):
        raise Conflict(f"{note.id} is not a note, and only a note has revisions.")
    # Another note's revision may have the same number.
    if note.number != number_in(memory_id):
        raise Conflict(f"{memory_id} was found to repeat {note.id}. Read and change that one.")
    if note.revision != revision:
        raise Conflict(
            f"{note.id} has changed since revision {revision}, and is at {note.revision}. "
            "Read it again."
        )
