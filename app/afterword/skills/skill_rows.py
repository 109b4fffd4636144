"""Reads and writes the rows of a skill, of its accepted and draft texts, and of their sources."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.memory import identities

Author = Literal["rules", "llm", "user"]
Kind = Literal["procedure", "correction", "written"]


class Text(NamedTuple):
    id: int
    text: str
    author: Author
    gist: bytes | None
    updated_at: datetime
    source_ids: list[int]


@dataclass
class StoredSkill:
    id: int
    project_id: int
    name: str | None
    kind: Kind
    rejected: bool
    marks: list[bytes]
    """The hashed fingerprint of the finding that the skill was drafted from."""
    settled: list[bytes]
    """The hashed gists of the drafts that the user has accepted or rejected."""
    asked: list[bytes]
    """The hashed gists of the drafts that the LLM has been asked to word."""
    project: str | None = None
    accepted: Text | None = None
    draft: Text | None = None

    @property
    def texts(self) -> list[Text]:
        return [text for text in (self.accepted, self.draft) if text]

    @property
    def waits(self) -> bool:
        return self.draft is not None and not self.rejected


async def load(db: Connection, user_id: str, name: str | None = None) -> list[StoredSkill]:
    """Returns the named skill, or all of a user's few dozen, the deleted ones included."""
    rows = await db.fetch(
        """
        SELECT s.id, s.project_id, s.name, s.kind, s.rejected, s.marks, s.settled, s.asked, p.name,
               t.accepted, t.id, t.text, t.author, t.gist, t.updated_at, ARRAY(
                   SELECT source_id FROM skill_sources
                   WHERE user_id = $1 AND text_id = t.id ORDER BY source_id
               )
        FROM skills s
        LEFT JOIN projects p ON (p.user_id, p.id) = ($1, s.project_id)
        LEFT JOIN skill_texts t ON (t.user_id, t.skill_id) = ($1, s.id)
        WHERE s.user_id = $1 AND (s.name = $2 OR $2 IS NULL) ORDER BY s.id
        """,
        *(user_id, name),
    )
    skills: dict[int, StoredSkill] = {}
    for row in rows:
        skill = skills.setdefault(row[0], StoredSkill(*row[:9]))
        if row["accepted"]:
            skill.accepted = Text(*row[10:])
        elif row["accepted"] is not None:
            skill.draft = Text(*row[10:])
    return list(skills.values())


async def create(
    db: Connection, user_id: str, project_id: int, name: str | None, kind: Kind
) -> StoredSkill:
    skill_id = await db.fetchval(
        "INSERT INTO skills (user_id, project_id, name, kind) VALUES ($1, $2, $3, $4) RETURNING id",
        *(user_id, project_id, name, kind),
    )
    return StoredSkill(skill_id, project_id, name, kind, False, [], [], [])


async def save(db: Connection, user_id: str, skill: StoredSkill) -> None:
    await db.execute(
        """
        UPDATE skills SET (name, rejected, marks, settled, asked) = ($3, $4, $5, $6, $7)
        WHERE user_id = $1 AND id = $2
        """,
        *(user_id, skill.id, skill.name, skill.rejected, skill.marks, skill.settled, skill.asked),
    )


async def put_text(
    db: Connection,
    scope: Scope,
    skill: StoredSkill,
    text: str,
    author: Author,
    gist: bytes | None = None,
    source_ids: Collection[int] = (),
    *,
    accepted: bool = False,
) -> None:
    """Stores a text in place of the skill's draft, or of its accepted text."""
    old = skill.accepted if accepted else skill.draft
    await drop_texts(db, scope.user_id, [old.id] if old else [])
    text_id = await db.fetchval(
        """
        INSERT INTO skill_texts (user_id, skill_id, accepted, text, author, gist, updated_at)
        VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING id
        """,
        *(scope.user_id, skill.id, accepted, text, author, gist, scope.now),
    )
    await db.execute(
        "INSERT INTO skill_sources SELECT $1, $2, unnest($3::bigint[])",
        *(scope.user_id, text_id, list(source_ids)),
    )
    new = Text(text_id, text, author, gist, scope.now, sorted(source_ids))
    skill.accepted, skill.draft = (new, skill.draft) if accepted else (skill.accepted, new)


async def reword_texts(db: Connection, user_id: str, texts: Mapping[int, str]) -> None:
    """Changes the words of the texts with these ids, and nothing else about them."""
    await db.executemany(
        "UPDATE skill_texts SET text = $3 WHERE user_id = $1 AND id = $2",
        [(user_id, text_id, text) for text_id, text in texts.items()],
    )


async def drop_texts(db: Connection, user_id: str, text_ids: Sequence[int]) -> None:
    if text_ids:
        query = "DELETE FROM skill_texts WHERE user_id = $1 AND id = ANY($2)"
        await db.execute(query, user_id, text_ids)


async def bury(db: Connection, user_id: str, skill: StoredSkill) -> None:
    """Deletes a skill but for its fingerprint, so that it is not drafted again."""
    if not skill.marks:
        return await erase(db, user_id, skill)
    await _keep_from_restores(db, user_id, skill)
    await drop_texts(db, user_id, [text.id for text in skill.texts])
    skill.name, skill.rejected, skill.settled, skill.asked = None, True, [], []
    return await save(db, user_id, skill)


async def erase(db: Connection, user_id: str, skill: StoredSkill) -> None:
    await _keep_from_restores(db, user_id, skill)
    await db.execute("DELETE FROM skills WHERE user_id = $1 AND id = $2", user_id, skill.id)


async def _keep_from_restores(db: Connection, user_id: str, skill: StoredSkill) -> None:
    query = "SELECT uuid FROM skills WHERE user_id = $1 AND id = $2"
    await identities.tombstone_uuids(db, user_id, [await db.fetchval(query, user_id, skill.id)])


async def count_drafts(db: Connection, user_id: str) -> int:
    """Counts the new skills and the revisions that wait for the user."""
    drafts: int = await db.fetchval(
        """
        SELECT count(*) FROM skills s JOIN skill_texts t ON (t.user_id, t.skill_id) = ($1, s.id)
        WHERE s.user_id = $1 AND NOT s.rejected AND NOT t.accepted
        """,
        user_id,
    )
    return drafts
