"""Tells a reply that gives a turn's result from one that only acknowledges a notice."""

from __future__ import annotations

import re
from dataclasses import dataclass

# A longer reply says something, however it opens.
_LONG_CHARS = 1_000
# A shorter reply, with no tool call before it, has little to say.
_SHORT_CHARS = 300
# A reply shows in this much of its start that it is an acknowledgement.
_OPENING_CHARS = 250
_ACKNOWLEDGEMENT = re.compile(
    r"HEARTBEAT_OK|NO_REPLY|\b(?:no (?:further |other )?(?:action|response|reply)"
    r"|no (?:new \w+|news|changes?|updates?)(?:[.,;]| since| yet| so far|$)|unchanged since"
    r"|nothing (?:new|else|more|further|to (?:do|report|add)|needs|has changed|changed)"
    r"|already (?:been )?(?:handled|processed|have|had|got|caught|seen|used|reported|covered)"
    r"|that(?:['\u2019]s| is| was) (?:just|only)|(?:from|the) earlier|stale (?:agent|task|notif\w+)"
    r"|still (?:running|waiting|pending|in progress|going|idle|queued)|standing by|all quiet"
    r"|waiting (?:for|on)|(?:check|look) (?:again|back))",
    re.IGNORECASE,
)
_UNDER_WAY = re.compile(
    r"\b(?:running|wait(?:ing)?|launched|started|background|report back|when it|once it)\b",
    re.IGNORECASE,
)


@dataclass
class Run:
    """The agent's work from a prompt or a notice until it stops. A turn has one or more."""

    follows_notice: bool = False
    follows_task: bool = False
    """The notice says that a background task or a subagent has ended."""
    has_used_tools: bool = False
    has_changed_files: bool = False

    def is_idle(self, reply: str, last_result: str) -> bool:
        """Whether the run's last reply adds nothing to the turn's latest result before it."""
        if not self.follows_notice or self.has_changed_files or len(reply) > _LONG_CHARS:
            return False
        if _ACKNOWLEDGEMENT.search(reply[:_OPENING_CHARS]):
            return True
        is_awaited = self.follows_task and (not last_result or _UNDER_WAY.search(last_result))
        return len(reply) < _SHORT_CHARS and not (self.has_used_tools or is_awaited)
