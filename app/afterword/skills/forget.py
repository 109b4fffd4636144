"""Removes forgotten turns from the skills that cite them, in the forget's transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.db.connection import Connection
from afterword.memory.filters import Reach
from afterword.skills import drafts, skill_rows
from afterword.skills.skill_rows import StoredSkill


class Loss(NamedTuple):
    selected: list[str]
    """The names of the skills that are deleted whole."""
    derived: list[str]
    """The names of the skills that lose a text with its source, and may be drafted again."""


async def withdraw(
    db: Connection,
    user_id: str,
    forgotten_ids: Sequence[int],
    reach: Reach | None,
    *,
    dry_run: bool,
) -> Loss:
    """Deletes the texts that cite these turns. One that the user edited only loses the citation."""
    loss, gone = Loss([], []), set(forgotten_ids)
    for skill in await skill_rows.load(db, user_id) if forgotten_ids or reach else []:
        citing = [text for text in skill.texts if not gone.isdisjoint(text.source_ids)]
        lost = [text for text in citing if text.author != "user"]
        left = {
            text.id: await uncited(db, user_id, text.text, set(text.source_ids) - gone)
            if text in citing
            else text.text
            for text in skill.texts
            if text not in lost
        }
        texts = [skill.name or "", *left.values()] if left else []
        if reach and reach.takes(skill.project_id, texts):
            loss.selected.extend([skill.name] if skill.name else [])
            if not dry_run:
                await (skill_rows.bury if reach.matches else skill_rows.erase)(db, user_id, skill)
            continue
        loss.derived.extend([skill.name] if lost and skill.name else [])
        if citing and not dry_run:
            await skill_rows.reword_texts(db, user_id, left)
            await _take_texts(db, user_id, skill, lost)
    return loss


async def uncited(db: Connection, user_id: str, text: str, source_ids: set[int]) -> str:
    """Returns a skill's text with only the sessions of these turns in its list of sources."""
    rows = await db.fetch(
        "SELECT session_id FROM memories WHERE user_id = $1 AND id = ANY($2)",
        *(user_id, list(source_ids)),
    )
    return drafts.citing_only(text, {row[0] for row in rows})


async def _take_texts(
    db: Connection, user_id: str, skill: StoredSkill, lost: list[skill_rows.Text]
) -> None:
    if lost == skill.texts:
        await (skill_rows.bury if skill.rejected else skill_rows.erase)(db, user_id, skill)
        return
    await skill_rows.drop_texts(db, user_id, [text.id for text in lost])
    gists = {text.gist for text in lost}
    skill.settled = [gist for gist in skill.settled if gist not in gists]
    skill.asked = [gist for gist in skill.asked if gist not in gists]
    await skill_rows.save(db, user_id, skill)
