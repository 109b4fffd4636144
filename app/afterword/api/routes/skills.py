"""Routes that draft, edit, accept and reject skills."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, ForUser, FromQuery
from afterword.schemas.replies import Page
from afterword.schemas.requests import ProjectRequest
from afterword.skills import library
from afterword.skills.dream import Dreamed, dream
from afterword.skills.library import Skill

router = APIRouter(tags=["skills"], route_class=JsonRoute)

# This time plus one more LLM call, at its default timeout, fits the 300 s that the command waits.
_LLM_SECONDS = 100


@router.post("/api/dream")
async def dream_now(call: Call, body: ProjectRequest) -> Dreamed:
    """Drafts and revises skills from what recurs across sessions. It installs nothing."""
    return await dream(call.database, call.models.llm, call.scope(body), llm_seconds=_LLM_SECONDS)


@router.get("/api/skills")
async def list_skills(call: Call, query: FromQuery[library.SkillQuery]) -> Page[Skill]:
    """Lists drafts, and accepted and rejected skills."""
    async with call.database.connection() as db:
        return await library.list_skills(db, call.scope(query), query)


@router.post("/api/skills")
async def add_skill(call: Call, body: library.NewSkill) -> Skill:
    """Stores a skill of the user's own, as accepted."""
    return await library.add(call.database, call.scope(body), body)


@router.get("/api/skills/{name}")
async def get_skill(call: Call, name: str, query: ForUser) -> Skill:
    """Returns a skill with its accepted text and its draft."""
    async with call.database.connection() as db:
        return await library.get(db, call.scope(query), name)


@router.put("/api/skills/{name}")
async def edit_skill(call: Call, name: str, body: library.Edit) -> Skill:
    """Replaces a skill's text. No dream overwrites a text that was edited."""
    return await library.edit(call.database, call.scope(body), name, body)


@router.post("/api/skills/{name}/accept")
async def accept_skill(call: Call, name: str, body: library.Acceptance) -> Skill:
    """Accepts a skill's draft. `afterword skills sync` then installs it."""
    return await library.accept(call.database, call.scope(body), name, body)


@router.post("/api/skills/{name}/reject")
async def reject_skill(call: Call, name: str, body: library.Rejection) -> Skill:
    """Rejects a skill's revision if one waits, and otherwise the skill."""
    return await library.reject(call.database, call.scope(body), name, body)


@router.delete("/api/skills/{name}")
async def delete_skill(call: Call, name: str, query: ForUser) -> library.Deleted:
    """Deletes a skill's texts for good. It is not drafted again."""
    return await library.delete(call.database, call.scope(query), name)
