"""The briefing: a project's rules, decisions, traps and facts, for an agent or a new teammate."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from afterword.capture.turns import tidy
from afterword.context.layout import Section, one_line
from afterword.core.errors import Invalid
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.facts import briefing, note_triggers
from afterword.facts.briefing import Item
from afterword.facts.shadows import shadowed
from afterword.index.selection import GLOBAL, Selection, without_global
from afterword.memory import projects, written_files
from afterword.schemas.briefing import BriefItem, BriefKind, Quote, SharedBrief
from afterword.schemas.distilling import Trigger
from afterword.schemas.replies import Limit, Page, page_of
from afterword.schemas.requests import Listed, Name, PathText, ProjectRequest

_LABELS: dict[BriefKind, str] = {
    "rule": "Rule",
    "decision": "Decision",
    "pitfall": "Trap",
    "fact": "Fact",
}
_BOARD_TOKENS = 800
# With a smaller budget, the other sections keep the rest.
_BOARD_SHARE = 0.55
# More items than this never fit.
_BOARD_ITEMS = 200
_BOARD_CHARS = 300
_TEXT_CHARS = 2_000
_MOST_QUOTES = 10
_CODE_OR_MARKUP = re.compile(
    r"(?<!`)(?P<ticks>`+)(?!`).+?(?<!`)(?P=ticks)(?!`)|[`\\<\[]|(?<![^\W_])@|^[#>~=*+_-]"
)


class ItemsRequest(ProjectRequest):
    kind: BriefKind | None = None
    limit: Limit = 100
    cursor: Name | None = None


class WriteRequest(ProjectRequest):
    paths: Annotated[list[PathText], Field(min_length=1, max_length=10), Listed]
    """The files that the caller is about to put the text into. The server opens none of them."""


def board_section(items: Sequence[Item], most: int | None, board_tokens: int) -> Section:
    lines = [
        f"- {item.id} {_LABELS[item.kind]}: {one_line(item.text, _BOARD_CHARS)}"
        for item in items[: _BOARD_ITEMS if most is None else most]
    ]
    return Section(
        "Rules, decisions and traps",
        lines,
        len(items),
        own_tokens=min(_BOARD_TOKENS, int(_BOARD_SHARE * board_tokens)),
        rest_by=": `afterword brief` prints them, and `recall` searches them",
    )


async def markdown(db: Connection, scope: Scope) -> str:
    """Returns the whole briefing, or nothing if it has no items."""
    project_ids, _ = await projects.for_reading(db, scope, to_change=True)
    items = await _everything(db, Selection(scope.user_id, project_ids))

    def line(item: Item) -> str:
        remarks = [
            item.pinned and "pinned",
            item.confirmations > 1 and f"said {item.confirmations} times",
            item.project_id == GLOBAL and "every project",
            project_ids is None and item.project and one_line(item.project, 100),
        ]
        remark = ", ".join(text for text in remarks if text)
        return f"{item.id} {one_line(item.text, _TEXT_CHARS)}" + (remark and f" ({remark})")

    return f"# Briefing\n\n{_by_kind(items, '##', line)}" if items else ""


async def list_items(db: Connection, scope: Scope, request: ItemsRequest) -> Page[BriefItem]:
    project_ids, hint = await projects.for_reading(db, scope)
    selection = Selection(scope.user_id, project_ids)
    items = await _everything(db, selection)
    wanted = [item for kind in briefing.KINDS for item in items if item.kind == kind]
    if request.kind:
        wanted = [item for item in wanted if item.kind == request.kind]
    page = page_of(wanted, request.limit, request.cursor)
    item_of = await briefing.with_predecessors(
        db, scope.user_id, [item.id.number for item in page.results]
    )
    triggers: defaultdict[int | None, list[Trigger]] = defaultdict(list)
    for note_id, given in (await note_triggers.by_note(db, selection)).items():
        triggers[item_of.get(note_id)] += given
    results = [_shown(item, triggers[item.id.number]) for item in page.results]
    return Page(results=results, cursor=page.cursor, hint=hint)


async def for_files(database: Database, scope: Scope, request: WriteRequest) -> SharedBrief:
    """Returns what may go into a repository, and records that these files now hold just that.

    The text has no ids, since in a teammate's memory they name something else.
    """
    async with database.writing(scope.user_id) as db:
        project_ids, hint = await projects.for_reading(db, scope, to_change=True)
        if project_ids is None:
            raise Invalid.field("project", "name the one project whose items are to be written")
        selection = Selection(scope.user_id, project_ids)
        own = await briefing.everything(
            db, replace(selection, project_ids=without_global(project_ids)), hidden=()
        )
        items = [item for item in own if not item.personal]
        for path in request.paths:
            await written_files.record(db, scope.user_id, tidy(path), [i.id.number for i in items])
    body = _by_kind(items, "###", lambda item: _inert(item.text))
    text = f"## Project briefing\n\n{body}" if items else ""
    return SharedBrief(text=text, ids=[str(item.id) for item in items], hint=hint)


async def _everything(db: Connection, selection: Selection) -> list[Item]:
    hidden = [*await shadowed(db, selection, "note"), *await shadowed(db, selection, "fact")]
    return await briefing.everything(db, selection, hidden)


def _by_kind(items: Sequence[Item], heading: str, line: Callable[[Item], str]) -> str:
    return "\n".join(
        f"{heading} {label}s\n\n{lines}"
        for kind, label in _LABELS.items()
        if (lines := "".join(f"- {line(item)}\n" for item in items if item.kind == kind))
    )


def _inert(text: str) -> str:
    """Returns a line of Markdown with no HTML, no link and no `@file` for a client to load."""

    def escape(found: re.Match[str]) -> str:
        if not found["ticks"]:
            return f"\\{found[0]}"
        # A backslash would show in code, where quotes leave a command as it was.
        return re.sub(r"(?<=\s)@[^\s`]+", lambda word: f"'{word[0]}'", found[0])

    return _CODE_OR_MARKUP.sub(escape, one_line(text, _TEXT_CHARS).replace("<!--", "<! --"))


def _shown(item: Item, triggers: list[Trigger]) -> BriefItem:
    quotes = [
        Quote(
            text=said.quote,
            turn=str(MemoryId("episode", said.turn_id)),
            session_id=said.session_id,
            at=said.at,
            role="assistant" if said.by_assistant else "user",
        )
        for said in item.evidence[:_MOST_QUOTES]
    ]
    return BriefItem(
        id=str(item.id),
        kind=item.kind,
        text=item.text,
        project=item.project,
        pinned=item.pinned,
        personal=item.personal,
        derived=item.derived,
        revision=item.revision,
        confirmations=item.confirmations,
        quotes=quotes,
        triggers=triggers,
    )
