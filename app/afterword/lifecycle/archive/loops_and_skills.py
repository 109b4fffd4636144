"""Restores loops, scripts and skills."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from afterword.intentions import cues
from afterword.intentions import rows as intentions
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.restore_state import Restoring, Unfit
from afterword.memory import identities
from afterword.skills import skill_rows
from afterword.skills.forget import uncited
from afterword.text.redaction import redact


async def restore_intentions(run: Restoring, batch: Sequence[lines.Intention]) -> None:
    db, user_id = run.db, run.user_id
    for own in batch:
        if stored := await intentions.by_id(db, user_id, own.id):
            run.counts["present"] += 1
            if own.ending and not stored.ending:
                await intentions.lock(db, user_id, own.id)
                ended = replace(run.scope, now=own.ended_at or run.scope.now)
                await intentions.end(db, ended, own.id, own.ending)
                run.counts["updated"] += 1
        elif await _stays_forgotten(run, own):
            run.counts["forgotten"] += 1
        elif await _name_is_taken(run, own):
            run.counts["present"] += 1
        else:
            await run.insert([(own, {"project_id": run.project(own.project_id)})])
            for cue in own.cues:
                await _restore_cue(run, own.id, cue)
            run.counts["script" if own.name else "loop"] += 1


async def _stays_forgotten(run: Restoring, own: lines.Intention | lines.Skill) -> bool:
    name = identities.of_uuid(run.key, own.uuid)
    return not run.forgotten_too and bool(await identities.known(run.db, run.user_id, [name]))


async def _name_is_taken(run: Restoring, own: lines.Intention) -> bool:
    """A project has one script of a name."""
    if run.keeps_ids or own.ending or not own.name:
        return False
    others = await intentions.unended(run.db, run.user_id, [run.project(own.project_id)])
    names = {(other.name or "").lower() for other in others if other.is_open(run.scope.now)}
    return own.name.lower() in names


async def _restore_cue(run: Restoring, intention_id: str, cue: lines.Cue) -> None:
    if redact(cue.value) != cue.value:
        return
    try:
        if cue.kind != "time":
            cues.checked(cue.kind, cue.value, run.scope)
        elif datetime.fromisoformat(cue.value).tzinfo is None:
            raise ValueError
    except ValueError:
        raise Unfit(f"a {cue.kind} cue of {intention_id} is not valid") from None
    await run.insert([(cue, {"intention_id": intention_id})])
    await run.db.execute(
        """
        INSERT INTO firings (user_id, intention_id, cue_id, session)
        SELECT $1, $2, (SELECT max(id) FROM cues WHERE user_id = $1 AND intention_id = $2), session
        FROM unnest($3::bytea[]) session
        """,
        *(run.user_id, intention_id, cue.fired_in),
    )


async def restore_skills(run: Restoring, batch: Sequence[lines.Skill]) -> None:
    """A name is one skill's. Of two, the one that is here stays, also if it was deleted."""
    db, user_id = run.db, run.user_id
    stored = await skill_rows.load(db, user_id)
    for own in batch:
        texts = [text for text in own.texts if _has_sources(run, text)]
        same = [s for s in stored if (own.name and s.name == own.name) or _same_marks(s, own)]
        if own.name and run.forgotten_too:
            for buried in [skill for skill in same if skill.name is None]:
                await skill_rows.erase(db, user_id, buried)
                same.remove(buried)
        is_deleted = any(skill.name is None for skill in same)
        is_deleted |= not same and await _stays_forgotten(run, own)
        if own.name and (is_deleted or not texts):
            run.counts["forgotten"] += 1
        elif same:
            run.counts["present"] += bool(own.name)
        # One that was deleted may have outlived its project.
        elif own.name or own.project_id in run.projects:
            project_id = run.project(own.project_id)
            skill = await skill_rows.create(db, user_id, project_id, own.name, own.kind)
            marked = replace(skill, marks=own.marks, settled=own.settled, asked=own.asked)
            await skill_rows.save(db, user_id, replace(marked, rejected=own.rejected))
            named = "UPDATE skills SET uuid = $3 WHERE user_id = $1 AND id = $2"
            await db.execute(named, user_id, skill.id, own.uuid)
            for text in texts:
                then = replace(run.scope, now=text.updated_at)
                sources = {run.here[number] for number in text.source_ids if number in run.here}
                words = text.text
                if len(sources) < len(text.source_ids):
                    words = await uncited(db, user_id, words, sources)
                said = (words, text.author, text.gist, sources)
                await skill_rows.put_text(db, then, skill, *said, accepted=text.accepted)
            run.counts["skill"] += bool(own.name)


def _has_sources(run: Restoring, text: lines.SkillText) -> bool:
    return text.author == "user" or all(number in run.here for number in text.source_ids)


def _same_marks(stored: skill_rows.StoredSkill, own: lines.Skill) -> bool:
    is_buried = stored.name is None or own.name is None
    return is_buried and bool(own.marks) and set(stored.marks) == set(own.marks)
