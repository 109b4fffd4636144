"""A clock for the server that a test can move."""

from datetime import timedelta

from tests.support.api import START


class Clock:
    def __init__(self):
        self.now = START + timedelta(hours=3)

    def __call__(self):
        return self.now

    def advance(self, days=0, **more):
        self.now += timedelta(days=days, **more)

    def ago(self, days):
        return (self.now - timedelta(days=days)).isoformat()
