"""Lists, adds, edits, accepts, rejects and deletes a user's skills."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, StringConstraints

from afterword.core.errors import Conflict, Invalid, NotFound, blaming
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.memory import projects
from afterword.schemas.replies import Limit, Page, page_of
from afterword.schemas.requests import Name, ProjectRequest, UserRequest, any_case
from afterword.skills import skill_rows
from afterword.skills.skill_rows import Author, Kind, StoredSkill, Text
from afterword.text import skill_files
from afterword.text.redaction import redact

Status = Literal["draft", "accepted", "rejected"]
SkillName = Annotated[str, AfterValidator(skill_files.checked_name)]
SkillText = Annotated[
    str,
    StringConstraints(max_length=skill_files.TEXT_CHARS),
    AfterValidator(skill_files.checked_text),
]


class Source(BaseModel):
    id: str
    session_id: str | None
    at: datetime


class Version(BaseModel):
    text: str
    """The whole `SKILL.md`."""
    digest: str
    author: Author
    """Who wrote the text. It is `user` once the text was edited."""
    updated_at: datetime
    sources: list[Source]


class Skill(BaseModel):
    name: str
    description: str
    status: Status
    kind: Kind
    project: str | None
    accepted: Version | None
    """The text that `skills sync` installs, while the status is `accepted`."""
    draft: Version | None
    """The text that waits for the user. Beside an accepted text, it is a revision."""


class SkillQuery(ProjectRequest):
    status: Annotated[Status, any_case(Status)] | None = None
    """`draft` also gives the accepted skills that have a revision waiting."""
    limit: Limit = 100
    cursor: str | None = None


class NewSkill(ProjectRequest):
    name: SkillName
    text: SkillText


class _OnText(UserRequest):
    digest: Name | None = None
    """The digest of the text as it was read. If the text has changed since, the reply is a 409."""


class Edit(_OnText):
    text: SkillText
    draft: bool = False
    """Edits the revision of an accepted skill, and not its accepted text."""


class Acceptance(_OnText):
    name: SkillName | None = None
    """A new name for the skill."""
    replace_edits: bool = False
    """Lets a revision take the place of a text that the user edited."""


class Rejection(_OnText):
    whole: bool = False
    """Rejects the skill itself, where a revision waits."""


class Deleted(BaseModel):
    deleted: str


async def list_skills(db: Connection, scope: Scope, query: SkillQuery) -> Page[Skill]:
    ids, hint = await projects.for_reading(db, scope)
    chosen = [
        skill
        for skill in await skill_rows.load(db, scope.user_id)
        if skill.name and (ids is None or skill.project_id in ids)
        if query.status in (None, _status(skill), "draft" if skill.waits else None)
    ]
    page = page_of(await shown(db, scope.user_id, chosen), query.limit, query.cursor)
    return page.model_copy(update={"hint": hint})


async def get(db: Connection, scope: Scope, name: str) -> Skill:
    [skill] = await shown(db, scope.user_id, [await _named(db, scope, name)])
    return skill


async def add(database: Database, scope: Scope, request: NewSkill) -> Skill:
    """The user's own skill needs no accepting. It is global unless it names a project."""
    text, user_id = _stored_form(request.text), scope.user_id
    async with database.writing(user_id) as db:
        if same := await skill_rows.load(db, user_id, request.name):
            if _status(same[0]) == "accepted" and same[0].texts[0].text == text:
                return await get(db, scope, request.name)
            raise Conflict(f"name: there is a skill {request.name} already ({_status(same[0])})")
        named = [request.project] if request.project else []
        project_id = await projects.for_writing(db, user_id, named)
        skill = await skill_rows.create(db, user_id, project_id, request.name, "written")
        await skill_rows.put_text(db, scope, skill, text, "user", accepted=True)
        return await get(db, scope, request.name)


async def edit(database: Database, scope: Scope, name: str, request: Edit) -> Skill:
    """Replaces a skill's text, which is then the user's and outlives the turns that it cites."""
    text = _stored_form(request.text)
    async with database.writing(scope.user_id) as db:
        skill = await _named(db, scope, name)
        old = skill.draft if request.draft else skill.texts[0]
        if old is None:
            raise Conflict(f"draft: {name} has no draft")
        if text != old.text:
            _require_unchanged(old, request)
            accepted = old is not skill.draft
            await skill_rows.put_text(
                db, scope, skill, text, "user", old.gist, old.source_ids, accepted=accepted
            )
        return await get(db, scope, name)


async def accept(database: Database, scope: Scope, name: str, request: Acceptance) -> Skill:
    """Accepts a skill's draft, or takes a rejected skill back."""
    user_id, new_name = scope.user_id, request.name or name
    async with database.writing(user_id) as db:
        skill = await _named(db, scope, name)
        chosen = skill.texts[-1]
        _require_unchanged(chosen, request)
        is_edited = skill.accepted and skill.accepted.author == "user"
        if skill.draft and is_edited and not request.replace_edits:
            raise Conflict(
                f"replace_edits: you edited {name}, and its revision does not have your edits. "
                "Reject the revision, or accept it with replace_edits (--replace-edits)."
            )
        if new_name != name and await skill_rows.load(db, user_id, new_name):
            raise Conflict(f"name: there is a skill {new_name} already")
        if skill.draft or new_name != name:
            text = skill_files.renamed(chosen.text, new_name) if new_name != name else chosen.text
            await _settle_draft(db, user_id, skill)
            await skill_rows.put_text(
                db, scope, skill, text, chosen.author, chosen.gist, chosen.source_ids, accepted=True
            )
        await skill_rows.save(db, user_id, replace(skill, name=new_name, rejected=False))
        return await get(db, scope, new_name)


async def reject(database: Database, scope: Scope, name: str, request: Rejection) -> Skill:
    """A rejected skill keeps its text, and is never revised. A rejected revision is dropped."""
    async with database.writing(scope.user_id) as db:
        skill = await _named(db, scope, name)
        if request.digest and not (skill.draft or request.whole):
            raise Conflict(f"digest: no draft of {name} waits any more; read it again")
        _require_unchanged(skill.texts[-1], request)
        is_revision = bool(skill.accepted and skill.waits)
        if is_revision and not request.whole:
            await _settle_draft(db, scope.user_id, skill)
        else:
            skill.rejected = True
        await skill_rows.save(db, scope.user_id, skill)
        return await get(db, scope, name)


async def delete(database: Database, scope: Scope, name: str) -> Deleted:
    async with database.writing(scope.user_id) as db:
        await skill_rows.bury(db, scope.user_id, await _named(db, scope, name))
        await projects.drop_empty(db, scope.user_id)
    return Deleted(deleted=name)


async def shown(db: Connection, user_id: str, skills: list[StoredSkill]) -> list[Skill]:
    rows = await db.fetch(
        """
        SELECT id, session_id, at FROM memories
        WHERE user_id = $1 AND id = ANY($2) AND kind = 'episode'
        """,
        user_id,
        [source_id for skill in skills for text in skill.texts for source_id in text.source_ids],
    )
    sources = {id: Source(id=f"e:{id}", session_id=session, at=at) for id, session, at in rows}

    def version(text: Text | None) -> Version | None:
        if text is None:
            return None
        return Version(
            text=text.text,
            digest=skill_files.digest_of(text.text),
            author=text.author,
            updated_at=text.updated_at,
            sources=[sources[source_id] for source_id in text.source_ids if source_id in sources],
        )

    return [
        Skill(
            name=skill.name,
            description=skill_files.description_of(skill.texts[0].text),
            status=_status(skill),
            kind=skill.kind,
            project=skill.project,
            accepted=version(skill.accepted),
            draft=version(skill.draft),
        )
        for skill in skills
        if skill.name
    ]


def _status(skill: StoredSkill) -> Status:
    return "rejected" if skill.rejected else "accepted" if skill.accepted else "draft"


def _stored_form(text: str) -> str:
    try:
        return skill_files.checked_text(redact(text))
    except ValueError:
        raise Invalid.field("text", "its frontmatter is within a <private> span") from None


def _require_unchanged(text: Text, request: _OnText) -> None:
    if request.digest not in (None, skill_files.digest_of(text.text)):
        raise Conflict("digest: the text has changed since it was read; read it again")


async def _settle_draft(db: Connection, user_id: str, skill: StoredSkill) -> None:
    if draft := skill.draft:
        if draft.gist:
            skill.settled.append(draft.gist)
        skill.draft = None
        await skill_rows.drop_texts(db, user_id, [draft.id])


async def _named(db: Connection, scope: Scope, name: str) -> StoredSkill:
    with blaming("name"):
        found = await skill_rows.load(db, scope.user_id, skill_files.checked_name(name))
    if not found:
        raise NotFound(f"name: there is no skill {name}. `afterword skills list` shows them.")
    return found[0]
