"""Intentions and cues as a caller sees them."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.intentions.cues import CueKind
from afterword.intentions.rows import CueStatus, Status, Stored, StoredCue
from afterword.schemas.replies import left_out_if

IntentionKind = Literal["loop", "script"]


class CueState(BaseModel):
    id: int
    intention_id: str
    cue: str
    kind: CueKind
    status: CueStatus
    next_at: datetime | None
    """For a time or cron cue. It is in the past while the cue is due."""
    fired_at: datetime | None

    @classmethod
    def of(cls, intention: Stored, cue: StoredCue, scope: Scope) -> "CueState":
        return cls(
            id=cue.id,
            intention_id=intention.id,
            cue=str(cue.cue),
            kind=cue.cue.kind,
            status=intention.status_of(cue, scope),
            next_at=cue.next_at(scope) if intention.is_open(scope.now) else None,
            fired_at=cue.fired_at,
        )


class Intention(BaseModel):
    id: str
    kind: IntentionKind
    status: Status
    text: str
    name: str | None = left_out_if(None)
    steps: list[str] = left_out_if([])
    salience: int
    due_since: datetime | None
    """From when it has waited for a session to receive it."""
    cues: list[CueState]
    project: str | None
    directory: str | None
    created_at: datetime
    expires: datetime | None
    fired_at: datetime | None
    closed_at: datetime | None
    commit: str | None
    """The one that closed it."""

    @classmethod
    def of(cls, own: Stored, scope: Scope) -> "Intention":
        return cls(
            id=own.id,
            kind="script" if own.name else "loop",
            status=own.status(scope.now),
            text=own.text,
            name=own.name,
            steps=list(own.steps),
            salience=own.salience(scope),
            due_since=own.due_since(scope),
            cues=[CueState.of(own, cue, scope) for cue in own.cues],
            project=own.project,
            directory=own.directory,
            created_at=own.created_at,
            expires=own.expires_at,
            fired_at=own.fired_at,
            closed_at=own.ended_at if own.ending == "closed" else None,
            commit=own.commit,
        )


class Raised(Intention):
    cue: str | None
    """The one that raised it. Null if it was fired by hand."""
