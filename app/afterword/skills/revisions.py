"""Creates and revises drafts from a dream's findings. The caller holds the user's lock."""

from dataclasses import dataclass, field
from typing import NamedTuple

from afterword.core.scope import Scope
from afterword.db.connection import Connection
from afterword.index.selection import GLOBAL
from afterword.memory import identities
from afterword.skills import drafts, skill_rows
from afterword.skills.drafts import Citation, Wording
from afterword.skills.evidence import MOST_SOURCES, Finding, are_alike
from afterword.skills.skill_rows import StoredSkill

MOST_WAITING = 20
"""Nobody reads more drafts than this. Further ones come as these are accepted or rejected."""


class Drafted(NamedTuple):
    name: str
    finding: Finding
    gist: bytes


@dataclass
class Revised:
    new: list[str] = field(default_factory=list)
    revised: list[str] = field(default_factory=list)
    held_back: int = 0
    plain: list[Drafted] = field(default_factory=list)
    """The drafts that an LLM has not yet been asked to word."""


async def revise(db: Connection, scope: Scope, findings: list[Finding]) -> Revised:
    user_id, outcome = scope.user_id, Revised()
    key, skills = await identities.hash_key(db, user_id), await skill_rows.load(db, user_id)
    rows = await db.fetch("SELECT id, name FROM projects WHERE user_id = $1", user_id)
    names = {row["id"]: row["name"] for row in rows}
    marked = [
        (finding, [identities.named(key, "mark", mark) for mark in finding.marks])
        for finding in findings
    ]
    gists = [identities.named(key, "gist", *finding.gist) for finding in findings]
    _rehash(skills, [*gists, *(mark for _, marks in marked for mark in marks)])
    seen: set[int] = set()
    for (finding, marks), gist in zip(marked, gists, strict=True):
        sources = await citations(db, scope, finding.source_ids)
        # A forget or a merge may have landed since the turns were read.
        if len(sources) < len(finding.source_ids) or finding.project_id not in (GLOBAL, *names):
            continue
        alike = [stored for stored in skills if _is_same(stored, finding, marks)]
        alike.sort(key=_precedence)
        skill = next((stored for stored in alike if stored.project_id == finding.project_id), None)
        if skill is None and alike:
            # A project's skill stands in for a global one, and the other way round.
            continue
        if skill is None:
            if sum(stored.waits for stored in skills) >= MOST_WAITING:
                outcome.held_back += 1
                continue
            project = names.get(finding.project_id)
            name = drafts.name_for(finding, project, {stored.name or "" for stored in skills})
            skill = await skill_rows.create(db, user_id, finding.project_id, name, finding.kind)
            skill.project = project
            skills.append(skill)
        if skill.id in seen:
            continue
        seen.add(skill.id)
        # A merge of two projects leaves each one's draft.
        for twin in [stored for stored in alike if stored.id not in seen and _is_untouched(stored)]:
            if twin.project_id == skill.project_id and are_alike({*twin.marks}, {*marks}):
                await skill_rows.erase(db, user_id, twin)
                skills.remove(twin)
        await _revise(db, scope, skill, Drafted(skill.name or "", finding, gist), marks, outcome)
    return outcome


def _rehash(skills: list[StoredSkill], digests: list[bytes]) -> None:
    """Updates the hashes of restored skills, which were made with another store's key."""
    current = {
        spelling: digest for digest in digests for spelling in identities.under_each_key(digest)
    }
    for skill in skills:
        for held in (skill.marks, skill.settled, skill.asked):
            held[:] = [current.get(digest, digest) for digest in held]
        if skill.draft and skill.draft.gist:
            skill.draft = skill.draft._replace(gist=current.get(skill.draft.gist, skill.draft.gist))


async def _revise(
    db: Connection,
    scope: Scope,
    skill: StoredSkill,
    new: Drafted,
    marks: list[bytes],
    outcome: Revised,
) -> None:
    draft, finding = skill.draft, new.finding
    if skill.rejected or new.gist in skill.settled or (draft and draft.author == "user"):
        return
    if draft is None or draft.gist != new.gist:
        (outcome.revised if skill.texts else outcome.new).append(new.name)
        skill.marks = sorted(marks)
        await skill_rows.save(db, scope.user_id, skill)
        await write_draft(db, scope, skill, new)
    elif not finding.source_ids.issubset(draft.source_ids):
        had = await citations(db, scope, set(draft.source_ids))
        if len({source.session_id for source in had}) < MOST_SOURCES:
            source_ids = finding.source_ids.union(draft.source_ids)
            text = drafts.with_sources(draft.text, await citations(db, scope, source_ids))
            await skill_rows.put_text(db, scope, skill, text, draft.author, new.gist, source_ids)
            outcome.revised.append(new.name)
    if is_plain(skill, new) and new.gist not in skill.asked:
        outcome.plain.append(new)


def is_plain(skill: StoredSkill, drafted: Drafted) -> bool:
    """Says whether this draft still waits, as the rules wrote it."""
    draft = skill.draft
    return bool(skill.waits and draft and (draft.author, draft.gist) == ("rules", drafted.gist))


async def write_draft(
    db: Connection,
    scope: Scope,
    skill: StoredSkill,
    drafted: Drafted,
    wording: Wording | None = None,
) -> bool:
    """Writes the draft and returns True, unless one of its sources has been forgotten."""
    name, finding, gist = drafted
    sources = await citations(db, scope, finding.source_ids)
    if len(sources) < len(finding.source_ids):
        return False
    text = drafts.text_of(finding, name, skill.project, sources, wording)
    author: skill_rows.Author = "llm" if wording else "rules"
    await skill_rows.put_text(db, scope, skill, text, author, gist, finding.source_ids)
    return True


async def citations(db: Connection, scope: Scope, source_ids: set[int]) -> list[Citation]:
    rows = await db.fetch(
        """
        SELECT id, CASE WHEN kind = 'episode' THEN session_id END, at FROM memories
        WHERE user_id = $1 AND id = ANY($2) ORDER BY 3, 1
        """,
        *(scope.user_id, list(source_ids)),
    )
    return [Citation(id, session, scope.day_of(at)) for id, session, at in rows]


def _is_same(skill: StoredSkill, finding: Finding, marks: list[bytes]) -> bool:
    are_apart = len({skill.project_id, finding.project_id} - {GLOBAL}) > 1
    if are_apart or skill.kind != finding.kind:
        return False
    if any(finding.item_id in text.source_ids for text in skill.texts):
        return True
    held, found = frozenset(skill.marks), frozenset(marks)
    # However much it grew, the same turns with all of its steps are the same procedure.
    grew = held <= found and any(finding.source_ids.issuperset(t.source_ids) for t in skill.texts)
    return grew or are_alike(held, found)


def _precedence(skill: StoredSkill) -> tuple[bool, bool, int]:
    return skill.rejected or not skill.accepted, _is_untouched(skill), skill.id


def _is_untouched(skill: StoredSkill) -> bool:
    """Says whether the skill is a draft that the user has done nothing with."""
    return skill.waits and not skill.accepted and skill.texts[0].author != "user"
