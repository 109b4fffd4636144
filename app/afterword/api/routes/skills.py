"""Routes that draft skills, and that decide on them."""

from typing import Annotated

from fastapi import APIRouter, Query

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser
from afterword.schemas.replies import Page
from afterword.schemas.requests import ProjectRequest
from afterword.skills import library
from afterword.skills.dream import Dreamed, dream
from afterword.skills.library import Skill

router = APIRouter(tags=["skills"], route_class=JsonRoute)

# With one more call at its default timeout, this is within the 300 s that the command waits.
_LLM_SECONDS = 100


@router.post("/api/dream")
async def dream_now(call: Call, body: ProjectRequest) -> Dreamed:
    """Drafts and revises skills from what recurs across sessions. It installs nothing."""
    return await dream(call.database, call.models.llm, call.scope(body), llm_seconds=_LLM_SECONDS)


@router.get("/api/skills")
async def list_skills(call: Call, query: Annotated[library.SkillQuery, Query()]) -> Page[Skill]:
    """Drafts, and accepted and rejected skills."""
    async with call.database.connection() as db:
        return await library.list_skills(db, call.scope(query), query)


@router.post("/api/skills")
async def add_skill(call: Call, body: library.NewSkill) -> Skill:
    """Stores a skill of the user's own, as accepted."""
    return await library.add(call.database, call.scope(body), body)


@router.get("/api/skills/{name}")
async def get_skill(call: Call, name: str, query: ForUser) -> Skill:
    """With its accepted text and its draft."""
    async with call.database.connection() as db:
        return await library.get(db, call.scope(query), name)


@router.put("/api/skills/{name}")
async def edit_skill(call: Call, name: str, body: library.Edit) -> Skill:
    """No dream overwrites a text that was edited."""
    return await library.edit(call.database, call.scope(body), name, body)


@router.post("/api/skills/{name}/accept")
async def accept_skill(call: Call, name: str, body: library.Acceptance) -> Skill:
    """Accepts its draft. `afterword skills sync` then installs it."""
    return await library.accept(call.database, call.scope(body), name, body)


@router.post("/api/skills/{name}/reject")
async def reject_skill(call: Call, name: str, body: library.Rejection) -> Skill:
    """Rejects its revision if one waits, and otherwise the skill."""
    return await library.reject(call.database, call.scope(body), name, body)


@router.delete("/api/skills/{name}")
async def delete_skill(call: Call, name: str, query: ForUser) -> library.Deleted:
    """Deletes its texts for good. It is not drafted again."""
    return await library.delete(call.database, call.scope(query), name)
