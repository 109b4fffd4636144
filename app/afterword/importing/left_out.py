"""Counts the sessions in the clients' histories that capture leaves out, for `afterword doctor`."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from afterword.importing.discovery import transcripts_since
from afterword.importing.inventory import projects_seen_by_hooks
from afterword.importing.sources import UNREADABLE, Conversation
from afterword_hooks.config import Config
from afterword_hooks.rules import load_rules
from afterword_hooks.shipper import Gate
from afterword_hooks.spool import Spool

# A session counts as left out if this many of its first turns are. More would be slower.
_JUDGED_TURNS = 10


def sessions_left_out(config: Config, since: float) -> Counter[str]:
    """Counts, by reason, the sessions that were written to after `since` and gave no turn."""
    gate = Gate(load_rules(), projects_seen_by_hooks(config), config.flag("HEADLESS", False))
    spools = (spool.metadata for spool in Spool.all(config))
    asked_for = {spool.get("transcript") for spool in spools if spool.get("headless")}
    reasons: Counter[str] = Counter()
    for source in transcripts_since(since):
        its_gate = replace(gate, headless_too=True) if source.name in asked_for else gate
        with suppress(*UNREADABLE):
            if reason := _refusal(source, its_gate):
                reasons[reason] += 1
    return reasons


def _refusal(source: Conversation, gate: Gate) -> str | None:
    first_reason = None
    with source.open(0) as opened:
        for stretch in islice(opened.stretches, _JUDGED_TURNS):
            if stretch.items and not stretch.unwanted:
                if not (reason := gate.refusal(opened.reader, stretch)):
                    return None
                first_reason = first_reason or reason
    return first_reason
