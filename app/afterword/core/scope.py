"""Defines the scope of a call: its user, its project, and its time and zone."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from afterword.core.times import parse_time

DEFAULT_USER = "default"
HALF_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class Scope:
    """The context of one call. Operations take the user and the clock from here alone."""

    user_id: str
    now: datetime
    zone: tzinfo
    project: tuple[str, ...] = ()
    """The names that the client has for the project: a remote or a name, a root commit, a path."""
    half_life: timedelta = HALF_LIFE
    """The time in which an unused memory, or a link, loses half of its strength."""

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def time(self, text: str) -> datetime:
        return parse_time(text, self.zone, now=self.now)

    def end_time(self, text: str) -> datetime:
        """Like `time`, but a date alone includes that whole day."""
        return parse_time(text, self.zone, end_of_day=True, now=self.now)
