"""Renders a Markdown page for each project: its decisions, conventions, facts and timeline."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import groupby
from typing import NamedTuple

from pydantic import BaseModel

from afterword.core.scope import Scope
from afterword.db.connection import Connection, Params
from afterword.index.selection import GLOBAL
from afterword.lifecycle.archive.export import selected
from afterword.memory.filters import Filter
from afterword.memory.records import note_text

_GLOBAL_TITLE = "Every project"
_SECTIONS = ("Decisions", "Conventions", "Facts", "Notes", "Timeline")
# Stored text is shown as it is: it makes no link, image, tag or heading. An underscore within a
# word is none of these.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|~&]|(?<![^\W_])_|_(?![^\W_])|^[#+=-]|(?<=^\d)[.)]|(?<=^\d\d)[.)]"
)
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class ProjectPage(BaseModel):
    project: str | None
    """The project's name, or null for the global memories."""
    markdown: str


class _Item(NamedTuple):
    project_id: int
    project: str | None
    kind: str
    id: int
    at: datetime
    memory_type: str
    type: str | None
    hook: str | None
    text: str
    precision: str | None

    @property
    def section(self) -> str:
        if self.kind == "timeline":
            return "Timeline"
        if self.memory_type == "Decision":
            return "Decisions"
        if self.type in ("user", "feedback") or self.memory_type == "Pattern":
            return "Conventions"
        return "Facts" if self.kind == "fact" else "Notes"


async def pages(db: Connection, scope: Scope, request: Filter) -> list[ProjectPage]:
    """Renders the memories that hold now. A project that has only turns has no page."""
    selection = await selected(db, scope, request)
    selection = replace(selection, kinds=selection.kinds or ("note", "fact", "timeline"))
    param = Params()
    user = param(selection.user_id)
    rows = await db.fetch(
        f"""
        SELECT m.project_id, p.name, m.kind, m.id, m.at, m.memory_type, n.type, n.hook,
               coalesce(n.body, f.text, h.text), h.precision
        FROM memories m
        LEFT JOIN projects p ON p.user_id = m.user_id AND p.id = m.project_id
        LEFT JOIN notes n ON n.user_id = m.user_id AND n.memory_id = m.id
        LEFT JOIN facts f ON f.user_id = m.user_id AND f.memory_id = m.id
        LEFT JOIN happenings h ON h.user_id = m.user_id AND h.memory_id = m.id
        WHERE m.user_id = {user} AND {selection.memories(param)}
          AND m.kind IN ('note', 'fact', 'timeline')
        ORDER BY m.project_id <> {GLOBAL}, p.name, m.project_id, m.at, m.id
        """,
        *param,
    )
    by_project = groupby(map(_Item._make, rows), key=lambda item: item.project)
    return [
        ProjectPage(project=name, markdown="\n\n".join(_page(name, list(items), scope)) + "\n")
        for name, items in by_project
    ]


def _page(project: str | None, items: Sequence[_Item], scope: Scope) -> Iterator[str]:
    yield f"# {_plain(' '.join((project or _GLOBAL_TITLE).split()))}"
    yield f"What afterword held on {scope.day_of(scope.now)}, the earliest first."
    for section in _SECTIONS:
        if entries := [item for item in items if item.section == section]:
            yield f"## {section}"
            yield "\n".join(_entry(item, scope.zone) for item in entries)


def _entry(item: _Item, zone: tzinfo) -> str:
    form = {"year": "%Y", "month": "%Y-%m", "week": "Week of %Y-%m-%d"}
    day = item.at.astimezone(zone).strftime(form.get(item.precision or "", "%Y-%m-%d"))
    text = note_text(item.hook, item.text) if item.hook else item.text
    escaped = "\\\n  ".join(_plain(line.strip()) for line in text.splitlines() if line.strip())
    return f"- **{day}** {escaped} ({item.kind[0]}:{item.id})"


def _plain(line: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", _CONTROLS.sub(" ", line))
