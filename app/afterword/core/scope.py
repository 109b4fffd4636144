"""Who is asking, from where, and when."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo

from afterword.core.times import parse_time

DEFAULT_USER = "default"
HALF_LIFE = timedelta(days=30)


@dataclass(frozen=True)
class Scope:
    """What a door knows of a call. Operations take the user and the clock from here alone."""

    user_id: str
    now: datetime
    zone: tzinfo
    project: tuple[str, ...] = ()
    """What the client sees of the project: a remote or a name, a root commit, a path."""
    half_life: timedelta = HALF_LIFE
    """Of an unused memory's strength, and of a link."""

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.zone).date()

    def time(self, text: str) -> datetime:
        return parse_time(text, self.zone, now=self.now)

    def end_time(self, text: str) -> datetime:
        """Like `time`, but a date alone includes that whole day."""
        return parse_time(text, self.zone, end_of_day=True, now=self.now)
