"""Finds the rollouts that belong with one: its thread's others, and its subagents'.

To revert a thread, Codex starts another rollout, whose header says how much of an older one stays.
"""

from __future__ import annotations

import re
from pathlib import Path

from afterword_hooks.files import Json, mapping, parse_json, string

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_STORES = ("sessions", "archived_sessions")
_HEADER_BYTES = 2**22


def rollouts_of(thread: str | None, near: Path | None) -> list[Path]:
    """Lists a thread's rollouts in the store that holds `near`, the oldest first."""
    if not (near and thread and UUID.fullmatch(thread)):
        return []
    name = f"rollout-*-{thread}*.jsonl*"
    found = set(near.parent.glob(name))
    if home := next((folder.parent for folder in near.parents if folder.name in _STORES), None):
        found.update(home.glob(f"sessions/*/*/*/{name}"), home.glob(f"archived_sessions/{name}"))
    # A rollout's id begins with its time in UTC, whereas its name begins with the local time.
    return sorted(found, key=lambda path: ("_" in path.name, _rollout_id(path), path.name))


def reverted_from(path: Path | None, thread: str | None) -> int | None:
    """Returns the offset from which a later rollout has undone this one, if one has."""
    rollouts = {_rollout_id(rollout): rollout for rollout in rollouts_of(thread, path)[::-1]}
    if not (path and _rollout_id(path) in rollouts):
        return None
    rollout_id, kept_bytes = next(iter(rollouts)), None
    while rollout_id != _rollout_id(path):
        if rollout_id not in rollouts:
            return None
        if not (header := _header(rollouts.pop(rollout_id))):
            return None
        base = mapping(header.get("history_base"))
        rollout_id, kept_bytes = string(base, "thread_id") or "", base.get("end_byte_offset")
        if rollout_id < _rollout_id(path):
            # The thread goes on from before this rollout began.
            return 0
    return kept_bytes if isinstance(kept_bytes, int) else None


def _rollout_id(path: Path) -> str:
    return "".join(UUID.findall(path.name)[-1:])


def _header(path: Path) -> Json:
    try:
        with path.open("rb") as file:
            return mapping(parse_json(file.readline(_HEADER_BYTES)).get("payload"))
    except OSError:
        return {}
