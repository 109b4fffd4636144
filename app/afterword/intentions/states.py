"""An intention as it is stored, and what that means at a time. No I/O.

Nothing runs when a cue comes due, so downtime misses none and two workers double none.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple

from afterword.core.scope import Scope
from afterword.intentions import cues
from afterword.intentions.cues import Cue
from afterword.strength.decay import retention

Status = Literal["armed", "fired", "closed", "expired"]
CueStatus = Literal["armed", "due", "fired", "cancelled"]


class StoredCue(NamedTuple):
    id: int
    cue: Cue
    live: bool
    since: datetime
    due_at: datetime | None
    fired_at: datetime | None

    def next_at(self, scope: Scope) -> datetime | None:
        """It is in the past while the cue is due."""
        if self.live and self.cue.kind == "cron":
            return cues.next_tick(self.cue.value, self.since, scope.zone)
        return self.due_at if self.live else None

    def is_due(self, scope: Scope) -> bool:
        # An event that has happened is due, though the clock be set back.
        has_happened = self.live and self.cue.kind in cues.EVENT_KINDS and self.due_at
        return bool(has_happened or ((at := self.next_at(scope)) and at <= scope.now))


@dataclass(frozen=True)
class Stored:
    id: str
    project_id: int
    project: str | None
    name: str | None
    text: str
    steps: Sequence[str]
    directory: str | None
    created_at: datetime
    expires_at: datetime | None
    fired_at: datetime | None
    raised_at: datetime | None
    ending: Literal["closed", "expired"] | None
    ended_at: datetime | None
    commit: str | None
    cues: Sequence[StoredCue]

    def texts(self) -> list[str]:
        named = filter(None, (self.name, self.directory))
        return [self.text, *self.steps, *named, *(own.cue.value for own in self.cues)]

    def is_open(self, now: datetime) -> bool:
        return not (self.ending or (self.expires_at and self.expires_at <= now))

    def status(self, now: datetime) -> Status:
        """A script, and a loop with a cron cue, stay armed."""
        if not self.is_open(now):
            return self.ending or "expired"
        recurs = self.name or any(own.cue.kind == "cron" for own in self.cues)
        return "fired" if self.fired_at and not recurs else "armed"

    def due_cues(self, scope: Scope) -> list[StoredCue]:
        return [own for own in self.cues if self.is_open(scope.now) and own.is_due(scope)]

    def due_since(self, scope: Scope) -> datetime | None:
        raised = self.raised_at if self.is_open(scope.now) else None
        times = (raised, *(own.next_at(scope) for own in self.due_cues(scope)))
        return min(filter(None, times), default=None)

    def salience(self, scope: Scope) -> int:
        """100 while it is armed or due. Once it has fired, it fades from then."""
        if not self.is_open(scope.now):
            return 0
        if self.fired_at and self.status(scope.now) == "fired" and not self.due_since(scope):
            return round(100 * retention(scope.now - self.fired_at, scope.half_life))
        return 100

    def status_of(self, cue: StoredCue, scope: Scope) -> CueStatus:
        if cue.live and self.is_open(scope.now):
            return "due" if cue.is_due(scope) else "armed"
        return "fired" if cue.cue.kind == "time" and cue.fired_at else "cancelled"
