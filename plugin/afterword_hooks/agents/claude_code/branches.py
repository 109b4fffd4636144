"""Follows the tree of a Claude Code session's records, to find the turns that were rewound.

A rewind leaves no record of its own. The next prompt follows the same message as an earlier prompt
did, and that earlier one is undone with all that followed it.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from afterword_hooks import clock
from afterword_hooks.agents.claude_code import messages
from afterword_hooks.files import Json, string
from afterword_hooks.transcripts.reader import Reader

_ROOT = ""
_PLAN_HANDOVER = "Implement the following plan:"


@dataclass(eq=False)
class _Node:
    """A prompt, with the work that followed it."""

    starts: list[int] = field(default_factory=list)
    """The offsets of its turn, and of the built-in commands that were run after it."""
    parent: _Node | None = None
    children: list[_Node] = field(default_factory=list)
    prompt_hash: int = 0
    launched_at: float = 0
    last_at: float = 0
    is_answered: bool = False
    is_busy: bool = False
    """The agent is in the middle of its work, where the user cannot rewind."""
    is_undone: bool = False


class _Place(NamedTuple):
    """Where a record is in the tree."""

    node: _Node
    anchor: str | None
    """The nearest prompt or message of the agent's above it. It is None if that was not read."""
    launched_at: float = 0
    """When the process that wrote it was started, if a hook left a record of that."""


class Branches:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._root = _Node()
        self._latest = _Place(self._root, None if reader.begun_at else _ROOT)
        self._places: dict[str, _Place] = {}
        self._prompts_after: dict[str, list[_Node]] = {}
        self._place_of_prompt: dict[tuple[float, int], _Place] = {}
        self._is_linked = False
        """A record has named another as its parent, so a missing parent means something."""

    def read(self, position: int, record: Json, prompt: str | None) -> None:
        """`prompt` is the record's text, if it opens a turn."""
        uuid = string(record, "uuid")
        if not uuid or uuid in self._places:
            return
        at = clock.seconds(record.get("timestamp")) or 0
        place = self._place_of_parent(record, prompt)
        if prompt and prompt.startswith("<command-name>"):
            # An editor may run a built-in command on a side branch, and it rewinds nothing.
            place.node.starts.append(position)
        elif prompt:
            # Compaction replays records under new uuids, with their old times.
            if at and (replayed := self._place_of_prompt.get((at, hash(prompt)))):
                place = replayed
                place.node.starts.append(position)
            else:
                place = self._branch(position, hash(prompt), at, place)._replace(anchor=uuid)
                self._place_of_prompt[at, hash(prompt)] = place
        elif messages.is_agents(record):
            place = place._replace(anchor=uuid)
            place.node.is_answered = True
            place.node.is_busy = bool(messages.blocks_in(record, "tool_use"))
            place.node.last_at = max(place.node.last_at, at)
            self._restore(place.node)
        elif messages.is_launch(record):
            place = place._replace(launched_at=at)
        elif record["type"] in messages.TYPES and not messages.is_plain_result(record):
            place.node.is_busy = False
        self._places[uuid] = place
        if record["type"] in messages.TYPES:
            self._latest = place

    def _place_of_parent(self, record: Json, prompt: str | None) -> _Place:
        parent = string(record, "parentUuid")
        if parent in self._places:
            self._is_linked = True
            return self._places[parent]
        if not self._places:
            return self._latest
        # A compaction, a /clear and an approved plan also begin anew, and undo nothing.
        is_plan = "planContent" in record or (prompt or "").startswith(_PLAN_HANDOVER)
        if prompt and record.get("parentUuid", "") is None and self._is_linked and not is_plan:
            return _Place(self._root, None if self._reader.begun_at else _ROOT)
        if not parent:
            return self._latest._replace(anchor=string(record, "uuid"))
        # Some records are never written, and two prompts may follow the same one of those.
        self._places[parent] = self._latest._replace(
            anchor=None if self._reader.begun_at else parent
        )
        return self._places[parent]

    def _branch(self, position: int, prompt_hash: int, at: float, place: _Place) -> _Place:
        node = _Node([position], place.node, [], prompt_hash, place.launched_at, at)
        if place.anchor is not None:
            siblings = self._prompts_after.setdefault(place.anchor, [])
            for sibling in siblings:
                if not sibling.is_undone:
                    self._rewind(sibling, node)
            siblings[:] = [*(sibling for sibling in siblings if not sibling.is_undone), node]
        elif position > self._reader.begun_at > 0:
            self._reader.has_strays = True
        self._restore(place.node)
        place.node.is_busy = False
        place.node.children.append(node)
        return place._replace(node=node)

    def _rewind(self, earlier: _Node, later: _Node) -> None:
        """Undoes a branch, unless the later prompt is a retry or is another terminal's."""
        branch = [earlier]
        for node in branch:
            branch += [child for child in node.children if not child.is_undone]
        last = max(reversed(branch), key=lambda node: node.last_at)
        is_retry = earlier.prompt_hash == later.prompt_hash and not last.is_answered
        is_beside = later.launched_at != earlier.launched_at and later.launched_at < last.last_at
        if not ((is_retry and last is earlier) or is_beside or last.is_busy):
            for node in branch:
                node.is_undone = True
                self._reader.undo(node.starts)

    def _restore(self, node: _Node | None) -> None:
        """A branch that goes on was not given up: it is another terminal's."""
        while node and node.is_undone:
            node.is_undone = False
            self._reader.undone.difference_update(node.starts)
            node = node.parent
