"""What a forget takes from skills, in its own transaction."""

from collections.abc import Sequence
from typing import NamedTuple

from afterword.db.connection import Connection
from afterword.dreaming import skill_rows
from afterword.dreaming.skill_rows import Stored
from afterword.memory.reach import Reach


class Loss(NamedTuple):
    selected: list[str]
    """The skills that go whole."""
    derived: list[str]
    """Those that lose a text with its source, and may be drafted again."""


async def withdraw(
    db: Connection, user_id: str, going: Sequence[int], reach: Reach | None, *, dry_run: bool
) -> Loss:
    loss, gone = Loss([], []), set(going)
    for skill in await skill_rows.load(db, user_id) if going or reach else []:
        lost = [text for text in skill.texts if not gone.isdisjoint(text.source_ids)]
        left = [text.text for text in skill.texts if text not in lost]
        if reach and reach.takes(skill.project_id, left and [skill.name or "", *left]):
            loss.selected.extend([skill.name] if skill.name else [])
            if not dry_run:
                await (skill_rows.bury if reach.matches else skill_rows.erase)(db, user_id, skill)
        elif lost and skill.name:
            loss.derived.append(skill.name)
            if not dry_run:
                await _take_texts(db, user_id, skill, lost)
    return loss


async def _take_texts(
    db: Connection, user_id: str, skill: Stored, lost: list[skill_rows.Text]
) -> None:
    if lost == skill.texts:
        await (skill_rows.bury if skill.rejected else skill_rows.erase)(db, user_id, skill)
        return
    await skill_rows.drop_texts(db, user_id, [text.id for text in lost])
    gists = {text.gist for text in lost}
    skill.settled = [gist for gist in skill.settled if gist not in gists]
    skill.asked = [gist for gist in skill.asked if gist not in gists]
    await skill_rows.save(db, user_id, skill)
