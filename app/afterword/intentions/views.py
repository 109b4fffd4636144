"""Intentions and cues as a caller sees them."""

from afterword.core.scope import Scope
from afterword.intentions.rows import Stored, StoredCue
from afterword.schemas.intentions import (
    CueState,
    Intention,
)


def cue_view(intention: Stored, cue: StoredCue, scope: Scope) -> CueState:
    return CueState(
        id=cue.id,
        intention_id=intention.id,
        cue=str(cue.cue),
        kind=cue.cue.kind,
        status=intention.status_of(cue, scope),
        next_at=cue.next_at(scope) if intention.is_open(scope.now) else None,
        fired_at=cue.fired_at,
    )


def intention_view(own: Stored, scope: Scope) -> Intention:
    return Intention(
        id=own.id,
        kind="script" if own.name else "loop",
        status=own.status(scope.now),
        text=own.text,
        name=own.name,
        steps=list(own.steps),
        salience=own.salience(scope),
        due_since=own.due_since(scope),
        cues=[cue_view(own, cue, scope) for cue in own.cues],
        project=own.project,
        directory=own.directory,
        created_at=own.created_at,
        expires=own.expires_at,
        fired_at=own.fired_at,
        closed_at=own.ended_at if own.ending == "closed" else None,
        commit=own.commit,
    )
