"""The handoff: what a session was asked, what came of it and what is left, to resume from."""

import asyncio
import re
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import takewhile
from posixpath import isabs
from typing import NamedTuple

from afterword.capture.turns import stored_parts
from afterword.context.layout import Section, one_line
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.core.times import to_the_minute
from afterword.db.connection import Connection, Params
from afterword.index.selection import Selection, without_global
from afterword.recall.budget import tokens
from afterword.reports import exchanges, sessions
from afterword.reports.exchanges import IS_WORK, TURNS, Exchange
from afterword.skills import commands, programs
from afterword.strength import scores
from afterword.text import gists

_CLOCK_SKEW = timedelta(hours=1)
# So many of the latest sessions may be passed over for being nothing but small talk.
_SESSIONS = 4
_LAST_TURNS = 20
_TURNS_BETWEEN = 3
_TURNS_AFTER = 2
_TODOS = 6
_FILES = 6
_PATH_CHARS = 70
_COMMANDS = 8
_MOST_TOKENS = 700
# The briefing's share and this one leave some of the board for the other sections.
_BOARD_SHARE = 1 / 3
# The share of its lengths that a handoff keeps at each level.
_KEPT = {"L2": 0.7, "L3": 0.45, "L4": 0.45}
_SHRINKING = (1, 0.85, 0.7, 0.55, 0.4, 0.25)
_GIT_STEPS = {
    "git commit": re.compile(r"\bgit\b[^\n|;&]* commit\b"),
    "git push": re.compile(r"\bgit\b[^\n|;&]* push\b"),
    "gh pr create": re.compile(r"\bgh pr create\b"),
}


class Lengths(NamedTuple):
    """How many characters of a turn's request and of its reply are shown."""

    request: int
    reply: int


_OPENING = Lengths(350, 200)
_BETWEEN = Lengths(130, 0)
_ACCOUNT = Lengths(250, 700)
_NEARBY = Lengths(150, 250)


@dataclass(frozen=True)
class Handoff:
    title: str
    session_id: str
    turns: list[tuple[Exchange, Lengths]]
    """The turns to show, oldest first."""
    left_out: int
    todos: list[str]
    todos_from: MemoryId | None
    """The turn that wrote them, if work went on after it."""
    files: list[str]
    commands: list[str]
    git: str
    kept: float

    def section(self, board_tokens: int) -> Section:
        """Shortens every line alike until all of them fit the handoff's share of the board."""
        room = min(_MOST_TOKENS, int(_BOARD_SHARE * board_tokens))
        for share in _SHRINKING:
            text = "\n".join(self._lines(share * self.kept))
            if tokens(f"## {self.title}\n{text}") < room:
                return Section(self.title, [text], own_tokens=room)
        return Section(self.title, [text])

    def _lines(self, share: float) -> list[str]:
        lines = [_turn_lines(turn, lengths, share) for turn, lengths in self.turns]
        dated = f" (not updated after {self.todos_from})" if self.todos and self.todos_from else ""
        paths = list(map(_end_of, self.files))
        lists = {
            "Open todos": _some(self.todos, _TODOS, "; ", share) + dated,
            "Changed files": _some(paths, max(int(share * _FILES), 2), ", ", 1),
            "Commands that worked": _some(self.commands, _COMMANDS, "; ", 1),
            "Git": self.git,
        }
        lines += [f"{label}: {text}" for label, text in lists.items() if text]
        if self.left_out:
            session = one_line(self.session_id, 200)
            turns = "turn" if self.left_out == 1 else "turns"
            lines.append(f"({self.left_out} more {turns}: `fetch` outlines the session {session})")
        return lines


async def of_last_session(
    db: Connection,
    scope: Scope,
    selection: Selection,
    branch: str | None,
    directory: str | None,
    most: int,
) -> Handoff | None:
    """Hands over the last session on this branch. An unknown branch counts as this one."""
    # A global turn is no part of this project's work.
    ours = replace(selection, project_ids=without_global(selection.project_ids))
    chosen = replace(ours, until=scope.now + _CLOCK_SKEW)
    passed_over: list[tuple[Selection, list[Exchange]]] = []
    while len(passed_over) < _SESSIONS:
        seen = [session.session_id for session, _ in passed_over]
        session = await _latest(db, chosen, branch, directory, seen)
        if not (session and (turns := await _last_turns(db, session))):
            break
        if not all(turn.is_small_talk for turn in turns):
            return await _handoff(db, scope, session, turns, most, is_own=False)
        passed_over.append((session, turns))
    return await _handoff(db, scope, *passed_over[0], most, is_own=False) if passed_over else None


async def of_own_session(
    db: Connection, scope: Scope, selection: Selection, session_id: str, most: int
) -> Handoff | None:
    """Gives a session its own work back after a compaction, in whichever projects that was."""
    session = Selection(scope.user_id, session_id=session_id, as_of=selection.as_of)
    turns = await _last_turns(db, session)
    return await _handoff(db, scope, session, turns, most, is_own=True) if turns else None


async def _latest(
    db: Connection,
    selection: Selection,
    branch: str | None,
    directory: str | None,
    but: list[str | None],
) -> Selection | None:
    """Selects the latest session's turns, up to its last on this branch or in this folder."""
    for folder in [directory, None] if directory and not branch else [None]:
        param = Params()
        on, at = param(branch), param(folder)
        row = await db.fetchrow(
            f"""
            SELECT m.session_id, m.at FROM {TURNS}
            WHERE {selection.memories(param)} AND m.kind = 'episode' AND {IS_WORK}
              AND (e.branch = {on} OR e.branch IS NULL OR {on} IS NULL)
              AND (e.directory = {at} OR {at} IS NULL)
              AND m.session_id <> ALL({param(but)}::text[])
            ORDER BY m.at DESC, m.id DESC LIMIT 1
            """,
            *param,
        )
        if row:
            until = row["at"] if branch else selection.until
            return replace(selection, session_id=row["session_id"], until=until)
    return None


async def _last_turns(db: Connection, session: Selection) -> list[Exchange]:
    session_id = str(session.session_id)
    return (await exchanges.read(db, session, [session_id], _LAST_TURNS, from_end=True))[session_id]


async def _handoff(
    db: Connection,
    scope: Scope,
    session: Selection,
    last_turns: list[Exchange],
    most: int,
    *,
    is_own: bool,
) -> Handoff:
    session_id, last = str(session.session_id), last_turns[-1]
    first_turns = last_turns[: exchanges.OPENING_TURNS]
    if len(last_turns) == _LAST_TURNS:
        read = await exchanges.read(db, session, [session_id], exchanges.OPENING_TURNS)
        first_turns = read[session_id] or first_turns
    shown = await asyncio.to_thread(_chosen, first_turns, last_turns, most)
    param = Params()
    count = await db.fetchval(
        f"SELECT count(*) FROM {TURNS} WHERE {session.memories(param)} AND {IS_WORK}", *param
    )
    strength = (await scores.of_memories(db, scope, [last.id.number])).get(last.id.number)
    todos = await sessions.open_todos(db, session)
    later = takewhile(lambda turn: turn.id != todos.turn_id, reversed(last_turns))
    where = f" on {one_line(last.branch, 80)}" if last.branch else ""
    when = f"{one_line(last.source, 40)}, {to_the_minute(last.at, scope.zone)}"
    return Handoff(
        title=f"This session{where}, before the compaction"
        if is_own
        else f"Where the last session{where} stopped ({when})",
        session_id=session_id,
        turns=shown,
        left_out=max(count - len(shown), 0),
        todos=todos.lines,
        todos_from=todos.turn_id if any(turn.has_used_tools for turn in later) else None,
        files=await sessions.changed_files(db, session),
        commands=await _commands_that_worked(db, scope, last_turns) if is_own else [],
        git=await _git_state(db, scope, last_turns),
        kept=_KEPT.get(strength.level, 1) if strength else 1,
    )


def _chosen(
    first_turns: list[Exchange], last_turns: list[Exchange], most: int
) -> list[tuple[Exchange, Lengths]]:
    """Picks the last account of the work, the opening, what followed, and the requests between."""
    turns, opening = exchanges.without_small_talk(last_turns), exchanges.opening(first_turns)
    account = exchanges.last_account(turns)
    before, after = turns[: turns.index(account)], turns[turns.index(account) + 1 :]
    between = [
        turn
        for turn in before
        if turn.at > opening.at and turn.has_subject and (turn.reply or turn.has_used_tools)
    ]
    is_whole = account.id == opening.id
    wanted = [
        (account, _ACCOUNT._replace(request=_OPENING.request) if is_whole else _ACCOUNT),
        (opening, _OPENING),
        *((turn, _NEARBY) for turn in after[::-1][:_TURNS_AFTER]),
        # A request such as "yes, do that" is understood from the reply before it.
        *((turn, _NEARBY) for turn in before[-1:] if turn.at > opening.at and turn.reply),
        *((turn, _BETWEEN) for turn in between[::-1][:_TURNS_BETWEEN]),
    ]
    distinct: dict[int, tuple[Exchange, Lengths]] = {}
    for turn, lengths in wanted:
        distinct.setdefault(turn.id.number, (turn, lengths))
    return sorted(list(distinct.values())[:most], key=lambda pair: (pair[0].at, pair[0].id))


def _turn_lines(turn: Exchange, lengths: Lengths, share: float) -> str:
    """Shows only the two speakers' words, because a subagent's report may quote anything."""
    asked, answered = (int(share * length) for length in lengths)
    request = one_line(gists.shortened(turn.request, asked), asked)
    lines = [f"{'Approved plan' if turn.follows_plan else 'User'}: {request}"] if request else []
    if not answered:
        return f"- {turn.id} {lines[0].removesuffix('…')} …"
    if reply := one_line(gists.gist(turn.reply, answered), answered):
        lines.append(f"Agent{', unfinished' if turn.is_cut_off else ''}: {reply}")
    elif turn.has_used_tools or turn.has_subject:
        lines.append("No reply was recorded.")
    return f"- {turn.id} " + "\n  ".join(lines)


def _end_of(path: str) -> str:
    """A long path, as in another worktree, is known by its end."""
    end = path[-_PATH_CHARS:]
    return path if end == path else f"…{end[max(end.find('/'), 0) :]}"


def _some(items: list[str], most: int, separator: str, share: float) -> str:
    shown = separator.join(one_line(item, int(share * 120)) for item in items[:most])
    return f"{shown} and {len(items) - most} more" if items[most:] else shown


async def _commands_that_worked(db: Connection, scope: Scope, turns: list[Exchange]) -> list[str]:
    """Returns the latest wording of each kind of command, less those that any task needs."""
    rows = await db.fetch(
        """
        SELECT parts, parser_version FROM episodes WHERE user_id = $1 AND memory_id = ANY($2)
        ORDER BY array_position($2, memory_id)
        """,
        *(scope.user_id, [turn.id.number for turn in turns if turn.has_used_tools][::-1]),
    )

    def latest() -> list[str]:
        found: dict[str, str] = {}
        for parts, version in rows:
            for step in commands.steps_done(stored_parts(parts), from_transcript=version > 0)[::-1]:
                is_git = step.key.startswith("git ")
                if step.weight != programs.COMMON and not (is_git or step.key in found):
                    folder = f"cd {step.folder} && " if step.folder else ""
                    found[step.key] = f"`{folder}{' '.join(step.words)}`"
            if len(found) >= _COMMANDS:
                break
        return list(found.values())[:_COMMANDS]

    return await asyncio.to_thread(latest)


async def _git_state(db: Connection, scope: Scope, turns: list[Exchange]) -> str:
    """Says how far the last change got, which is the next step more often than not."""
    if not (turns[-1].branch and any(turn.has_changes for turn in turns)):
        return ""
    rows = await db.fetch(
        """
        SELECT directory, changed_files, ARRAY(
            SELECT part ->> 1 FROM jsonb_array_elements(parts) part WHERE part ->> 0 = 'command'
        ) FROM episodes
        -- Only a transcript is sure to have every command.
        WHERE user_id = $1 AND memory_id = ANY($2) AND parser_version > 0
        ORDER BY array_position($2, memory_id) DESC
        """,
        *(scope.user_id, [turn.id.number for turn in turns]),
    )
    ran = ""
    for folder, paths, lines in rows:
        ran += "".join(f"{line}\n" for line in lines)
        if any(not isabs(path.removeprefix(f"{folder}/")) for path in paths):
            break
    else:
        return ""
    done = [step for step, pattern in _GIT_STEPS.items() if pattern.search(ran)]
    unpushed = ", but no git push" if done == ["git commit"] else ""
    steps = ", ".join(done) or "no git commit"
    return f"from its last editing turn on, the agent ran {steps}{unpushed}."
