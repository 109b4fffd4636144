"""Runs a dream: reads the latest turns, drafts skills from what recurs, and has them worded."""

import asyncio
import math
import time

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Database
from afterword.db.jobs import PermanentError, RetryLater
from afterword.facts import briefing
from afterword.index.selection import Selection, without_global
from afterword.inference.llm import Llm
from afterword.memory import projects
from afterword.skills import distilled, findings, history, llm_wording, revisions, skill_rows
from afterword.skills.revisions import Drafted


class Dreamed(BaseModel):
    turns_read: int
    drafted: list[str]
    """The names of the new skills."""
    revised: list[str]
    """The skills whose draft has other steps, more sources or the LLM's wording."""
    waiting: int
    """All the drafts that wait for the user."""
    hint: str | None = None


async def dream(
    database: Database, llm: Llm | None, scope: Scope, *, llm_seconds: float = math.inf
) -> Dreamed:
    """Runs one dream. After `llm_seconds` it starts no LLM call, and the next dream goes on."""
    user_id, deadline = scope.user_id, time.monotonic() + llm_seconds
    async with database.connection() as db:
        project_ids, hint = await projects.for_reading(db, scope, to_change=True)
        items = await briefing.guidance(db, Selection(user_id, without_global(project_ids)), ())
    evidence, turns = await history.read(database, user_id, project_ids)
    # An item comes first, so that its wording wins where the turns show the same.
    found = await asyncio.to_thread(list, distilled.findings_in(items, turns))
    found += await asyncio.to_thread(
        findings.findings_in, evidence, across_projects=not project_ids
    )
    outcome = revisions.Revised()
    if found:
        async with database.writing(user_id) as db:
            outcome = await revisions.revise(db, scope, found)
    hints = [hint]
    if outcome.held_back:
        hints.append("More will be drafted once some of those that wait are accepted or rejected.")
    for drafted in outcome.plain:
        if llm is None:
            break
        if time.monotonic() > deadline:
            hints.append("The LLM will word the other drafts in the next dream.")
            break
        try:
            if await _word(database, llm, scope, drafted):
                outcome.revised.append(drafted.name)
        except PermanentError as error:
            hints.append(f"{drafted.name} stays plain. {error}")
        except RetryLater as later:
            hints.append(f"The drafts stay plain until the next dream. {later}")
            break
    async with database.connection() as db:
        waiting = await skill_rows.count_drafts(db, user_id)
    return Dreamed(
        turns_read=len(turns),
        drafted=outcome.new,
        revised=[name for name in dict.fromkeys(outcome.revised) if name not in outcome.new],
        waiting=waiting,
        hint=" ".join(filter(None, hints)) or None,
    )


async def _word(database: Database, llm: Llm, scope: Scope, drafted: Drafted) -> bool:
    """Has the LLM word a draft, and says whether that wording was stored."""
    user_id = scope.user_id
    # The draft is marked before the call, so that no second dream or crash pays for it again.
    if not await _mark_asked(database, scope, drafted, asked=True):
        return False
    try:
        worded = await llm_wording.write_wording(database, llm, user_id, drafted.finding)
    except RetryLater:
        await _mark_asked(database, scope, drafted, asked=False)
        raise
    async with database.writing(user_id) as db:
        for skill in await skill_rows.load(db, user_id, drafted.name):
            if revisions.is_plain(skill, drafted):
                return await revisions.write_draft(db, scope, skill, drafted, worded)
    return False


async def _mark_asked(database: Database, scope: Scope, drafted: Drafted, *, asked: bool) -> bool:
    """Records whether the LLM was asked about a draft, and says whether that is a change."""
    source_ids = drafted.finding.source_ids
    async with database.writing(scope.user_id) as db:
        for skill in await skill_rows.load(db, scope.user_id, drafted.name):
            is_whole = len(await revisions.citations(db, scope, source_ids)) == len(source_ids)
            may_ask = is_whole and revisions.is_plain(skill, drafted)
            if (drafted.gist in skill.asked) != asked and (may_ask or not asked):
                skill.asked = sorted(set(skill.asked) ^ {drafted.gist})
                await skill_rows.save(db, scope.user_id, skill)
                return True
    return False
