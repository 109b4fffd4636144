"""Restores loops, scripts and skills."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from afterword.intentions import cues
from afterword.intentions import rows as intentions
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.restore_state import InconsistentLine, RestoreState
from afterword.memory import identities
from afterword.skills import skill_rows
from afterword.skills.forget import uncited
from afterword.text.redaction import redact


async def restore_intentions(state: RestoreState, batch: Sequence[lines.Intention]) -> None:
    db, user_id = state.db, state.user_id
    for intention in batch:
        if stored := await intentions.by_id(db, user_id, intention.id):
            state.counts["present"] += 1
            if intention.ending and not stored.ending:
                await intentions.lock(db, user_id, intention.id)
                ended = replace(state.scope, now=intention.ended_at or state.scope.now)
                await intentions.end(db, ended, intention.id, intention.ending)
                state.counts["updated"] += 1
        elif await _stays_forgotten(state, intention):
            state.counts["forgotten"] += 1
        elif await _name_is_taken(state, intention):
            state.counts["present"] += 1
        else:
            await state.insert([(intention, {"project_id": state.project(intention.project_id)})])
            for cue in intention.cues:
                await _restore_cue(state, intention.id, cue)
            state.counts["script" if intention.name else "loop"] += 1


async def _stays_forgotten(state: RestoreState, line: lines.Intention | lines.Skill) -> bool:
    name = identities.of_uuid(state.key, line.uuid)
    return not state.forgotten_too and bool(await identities.known(state.db, state.user_id, [name]))


async def _name_is_taken(state: RestoreState, intention: lines.Intention) -> bool:
    """A project has one script of a name."""
    if state.keeps_ids or intention.ending or not intention.name:
        return False
    project_id = state.project(intention.project_id)
    others = await intentions.unended(state.db, state.user_id, [project_id])
    names = {(other.name or "").lower() for other in others if other.is_open(state.scope.now)}
    return intention.name.lower() in names


async def _restore_cue(state: RestoreState, intention_id: str, cue: lines.Cue) -> None:
    if redact(cue.value) != cue.value:
        return
    try:
        if cue.kind != "time":
            cues.checked(cue.kind, cue.value, state.scope)
        elif datetime.fromisoformat(cue.value).tzinfo is None:
            raise ValueError
    except ValueError:
        raise InconsistentLine(f"a {cue.kind} cue of {intention_id} is not valid") from None
    await state.insert([(cue, {"intention_id": intention_id})])
    await state.db.execute(
        """
        INSERT INTO firings (user_id, intention_id, cue_id, session)
        SELECT $1, $2, (SELECT max(id) FROM cues WHERE user_id = $1 AND intention_id = $2), session
        FROM unnest($3::bytea[]) session
        """,
        *(state.user_id, intention_id, cue.fired_in),
    )


async def restore_skills(state: RestoreState, batch: Sequence[lines.Skill]) -> None:
    """Restores skills. Of two with one name, the stored one stays, even if it was deleted."""
    db, user_id = state.db, state.user_id
    stored = await skill_rows.load(db, user_id)
    for line in batch:
        texts = [text for text in line.texts if _has_sources(state, text)]
        same = [
            other
            for other in stored
            if (line.name and other.name == line.name) or _same_marks(other, line)
        ]
        if line.name and state.forgotten_too:
            for buried in [skill for skill in same if skill.name is None]:
                await skill_rows.erase(db, user_id, buried)
                same.remove(buried)
        is_deleted = any(skill.name is None for skill in same)
        is_deleted |= not same and await _stays_forgotten(state, line)
        if line.name and (is_deleted or not texts):
            state.counts["forgotten"] += 1
        elif same:
            state.counts["present"] += bool(line.name)
        # A skill that was deleted may have outlived its project.
        elif line.name or line.project_id in state.projects:
            project_id = state.project(line.project_id)
            skill = await skill_rows.create(db, user_id, project_id, line.name, line.kind)
            marked = replace(skill, marks=line.marks, settled=line.settled, asked=line.asked)
            await skill_rows.save(db, user_id, replace(marked, rejected=line.rejected))
            named = "UPDATE skills SET uuid = $3 WHERE user_id = $1 AND id = $2"
            await db.execute(named, user_id, skill.id, line.uuid)
            for text in texts:
                then = replace(state.scope, now=text.updated_at)
                sources = set(filter(None, map(state.stored_ids.get, text.source_ids)))
                words = text.text
                if len(sources) < len(text.source_ids):
                    words = await uncited(db, user_id, words, sources)
                fields = (words, text.author, text.gist, sources)
                await skill_rows.put_text(db, then, skill, *fields, accepted=text.accepted)
            state.counts["skill"] += bool(line.name)


def _has_sources(state: RestoreState, text: lines.SkillText) -> bool:
    return text.author == "user" or all(number in state.stored_ids for number in text.source_ids)


def _same_marks(stored: skill_rows.StoredSkill, line: lines.Skill) -> bool:
    is_buried = stored.name is None or line.name is None
    return is_buried and bool(line.marks) and set(stored.marks) == set(line.marks)
