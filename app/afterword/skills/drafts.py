"""Renders a finding as a `SKILL.md`, with all stored text escaped. No I/O.

Claude Code rewrites a skill's body before the model reads it, code blocks included: it runs !`…`
and ```! blocks, fills in $ARGUMENTS, $1 and ${CLAUDE_…}, and attaches the file of an @path.
"""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import date
from itertools import count
from typing import NamedTuple

import yaml

from afterword.skills.evidence import Finding
from afterword.skills.placeholders import PLACEHOLDER
from afterword.text import skill_files

_SOURCES = "\n## Sources\n"
_SOURCE_LINE = re.compile(r"(?m)^- \d{4}-\d\d-\d\d, session (.*:) e:\d+(?:, e:\d+)*$\n?")
_NAME_CHARS = 48
_SUMMARY_CHARS = 500


_ARGUMENT = re.compile(r"(\\*)\$(?=ARGUMENTS|\d)")
_VARIABLE = re.compile(r"\$\{(?=CLAUDE_)(?:(\w+)\})?")
_MARKUP = re.compile(rf"(?<![`\\])`[^`]+`(?!`)|{PLACEHOLDER.pattern}|([<\[\]`\\]|^[#>~=*+_-])")


class Citation(NamedTuple):
    memory_id: int
    session_id: str | None
    """The briefing's item has none, and is left out of the list of sources."""
    day: date


class Wording(NamedTuple):
    """The parts of a skill that an LLM may write. The steps are never among them."""

    title: str
    description: str
    notes: Sequence[str] = ()


def name_for(finding: Finding, project: str | None, taken: Container[str]) -> str:
    words = [_slug(word) for word in (_short(project)[:20], *finding.label[:5])]
    stem = "-".join(dict.fromkeys(filter(None, words)))[:_NAME_CHARS].strip("-")
    # A single word is likely to be one of Claude Code's own commands.
    stem = stem if "-" in stem else f"{stem or 'recurring'}-{finding.kind}"
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def text_of(
    finding: Finding,
    name: str,
    project: str | None,
    sources: Sequence[Citation],
    wording: Wording | None = None,
) -> str:
    wording = wording or _plain(finding)
    where = f" Only for the project {project}." if project else ""
    room = skill_files.DESCRIPTION_CHARS - len(where := where[:300])
    about = _clean_description(_clean_description(wording.description)[:room] + where)
    # A draft has only these two fields, because others grant tools and run hooks.
    fields = yaml.safe_dump(
        {"name": name, "description": about}, sort_keys=False, allow_unicode=True, width=10_000
    )
    body = _steps(finding, wording) if finding.kind == "procedure" else _rule(finding)
    lines = ["---", fields.rstrip(), "---", "", f"# {_escape_prose(wording.title)}", "", *body]
    return with_sources("\n".join(lines) + "\n" + _SOURCES, sources)


def with_sources(text: str, sources: Sequence[Citation]) -> str:
    """Replaces the list of sources at the end of a drafted text."""
    sessions: dict[str, list[Citation]] = {}
    for source in sources:
        if source.session_id is not None:
            sessions.setdefault(source.session_id, []).append(source)
    lines = [
        f"- {turns[0].day}, session {_escape_prose(session + ':')} "
        + ", ".join(f"e:{source.memory_id}" for source in turns)
        for session, turns in sessions.items()
    ]
    lead = "Drafted by afterword from these turns, which `afterword show` prints."
    return "\n".join([text.rpartition(_SOURCES)[0] + _SOURCES, lead, "", *lines, ""])


def citing_only(text: str, session_ids: Iterable[str]) -> str:
    """Removes the lines that `with_sources` wrote for any session but these."""
    kept = {_escape_prose(f"{session}:") for session in session_ids}
    return _SOURCE_LINE.sub(lambda line: line[0] if line[1] in kept else "", text)


def _plain(finding: Finding) -> Wording:
    first = finding.lines[0].text
    if finding.kind == "correction":
        rule = f"{first[0].upper()}{first[1:]}".rstrip(".!")
        about = f"A standing instruction from the user: {rule}. Use whenever the work touches this."
        return Wording(rule, about)
    steps = "; ".join(PLACEHOLDER.sub("…", line.text) for line in finding.lines)
    steps = steps if len(steps) <= _SUMMARY_CHARS else f"{steps[:_SUMMARY_CHARS]}…"
    asked = " or ".join(f'"{text.rstrip(".:")}"' for text in finding.requests[:2])
    when = f"asked something like {asked}" if asked else "the task calls for these steps"
    title = (" " if finding.requests or finding.summary else ", ").join(
        dict.fromkeys(finding.label)
    )
    about = finding.summary.rstrip(".") or f"The usual steps for: {steps}"
    return Wording(title[:1].upper() + title[1:], f"{about}. Use when {when}.")


def _steps(finding: Finding, wording: Wording) -> Iterator[str]:
    has_placeholders = any(PLACEHOLDER.search(line.text) for line in finding.lines)
    if finding.summary:
        yield from (_escape_prose(finding.summary), "")
    yield "Take these steps in order, and stop if one fails." + (
        " What is in angle brackets differs each time." if has_placeholders else ""
    )
    notes = wording.notes or [""] * len(finding.lines)
    for number, (line, note) in enumerate(zip(finding.lines, notes, strict=True), 1):
        marker = f"{number}. "
        if line.is_command:
            lines = [_escape_prose(note or "Run:"), *_code_block(line.text)]
        else:
            lines = [_escape_prose(f"{line.text}. {note}")]
        yield ""
        yield marker + f"\n{' ' * len(marker)}".join(lines)


def _rule(finding: Finding) -> Iterator[str]:
    yield "The user has had to say this in several sessions. Follow it without being told again."
    yield ""
    yield from (f"- {_escape_prose(line.text)}" for line in finding.lines)


def _short(project: str | None) -> str:
    return "" if not project or project.startswith("commit:") else project.rpartition("/")[2]


def _slug(word: str) -> str:
    plain = unicodedata.normalize("NFKD", word.lower()).encode("ascii", "ignore").decode()
    # Anthropic's platform refuses a skill with either word in its name.
    return re.sub(r"(?:[^a-z0-9]|claude|anthropic)+", "-", plain).strip("-")


def _escape_prose(text: str) -> str:
    """Escapes text for one line of Markdown."""
    text = _MARKUP.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], _one_line(text))
    return _unexpanded(text)


def _code_block(line: str) -> list[str]:
    """Returns the lines of a code block that shows the command."""
    line = re.sub(r"(?<!\S)(@[\w./@-]+)(?!\S)", r"'\1'", _one_line(line))
    line = _unexpanded(line)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", line)), default=0))
    return [f"{fence}sh", line, fence]


def _clean_description(text: str) -> str:
    """Cleans a description: it may hold no XML tag, and three hyphens would end the frontmatter."""
    text = re.sub(r"-{3,}", "--", re.sub(r"[<>`]", "", _one_line(text)))
    return " ".join(text.split())


def _one_line(text: str) -> str:
    """Returns the text on one line, without characters that a reader of the draft would not see."""
    spaced = re.sub(r"\s", " ", text)
    return "".join(c for c in spaced if not unicodedata.category(c).startswith("C")).strip()


def _unexpanded(text: str) -> str:
    text = text.replace("!`", "! `").replace("`!", "` !")
    # A backslash in the text would cancel the escaping one, so a space parts the two.
    text = _ARGUMENT.sub(lambda found: f"{found[1]} \\$" if found[1] else "\\$", text)
    text = _VARIABLE.sub(lambda found: f"${found[1]}" if found[1] else "$ {", text)
    return re.sub(r"(?<![\w'\"/=:.\\-])@(?=\S)", r"\\@", text)
