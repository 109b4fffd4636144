"""Intentions and cues as a caller sees them."""

from afterword.core.scope import Scope
from afterword.intentions.rows import StoredCue, StoredIntention
from afterword.schemas.intentions import (
    CueState,
    Intention,
)


def cue_view(intention: StoredIntention, cue: StoredCue, scope: Scope) -> CueState:
    return CueState(
        id=cue.id,
        intention_id=intention.id,
        cue=str(cue.cue),
        kind=cue.cue.kind,
        status=intention.status_of(cue, scope),
        next_at=cue.next_at(scope) if intention.is_open(scope.now) else None,
        fired_at=cue.fired_at,
    )


def intention_view(intention: StoredIntention, scope: Scope) -> Intention:
    return Intention(
        id=intention.id,
        kind="script" if intention.name else "loop",
        status=intention.status(scope.now),
        text=intention.text,
        name=intention.name,
        steps=list(intention.steps),
        salience=intention.salience(scope),
        due_since=intention.due_since(scope),
        cues=[cue_view(intention, cue, scope) for cue in intention.cues],
        project=intention.project,
        directory=intention.directory,
        created_at=intention.created_at,
        expires=intention.expires_at,
        fired_at=intention.fired_at,
        closed_at=intention.ended_at if intention.ending == "closed" else None,
        commit=intention.commit,
    )
