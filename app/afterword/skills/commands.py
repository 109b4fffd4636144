"""Parses the shell commands that succeeded in a turn into steps. No I/O.

It does not use `shlex`, which drops the quotes that a skill has to show, and does not know
here-documents.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from afterword.capture.turns import Part
from afterword.skills import programs
from afterword.skills.evidence import Step

_LONGEST_CHARS = 400
_MESSAGE = re.compile(r"\"\$\(cat <<-?\s*['\"]?(\w+)['\"]?\n.*?\n\s*\1\s*\)\"", re.DOTALL)
_TOKEN = re.compile(
    r"""\#[^\n]*|&&|\|\||[;|\n]
    |(?:"(?:\\.|[^"\\])*"|'[^']*'|\$\([^()]*\)|\\.|&(?!&)|[^\s;|&"'\\])+|\S""",
    re.VERBOSE | re.DOTALL,
)
_SCRIPTING = frozenset(("for", "while", "until", "if", "case", "function", "do", "{"))
_ELSEWHERE = re.compile(r"\bgit -C [/~]\S*")
_SILENCING_REDIRECT = re.compile(r"[12&]?>(?:&[12]|/dev/null)")


_MOST_COMMANDS = 100
_MOST_STEPS = 40
# A part does not say which tool failed, and these are the errors of tools that run no command.
_OTHER_TOOL = re.compile(
    r"File |String to replace|Found \d+ matches|Path does not|Directory does not|No changes to make"
    r"|Request failed|EISDIR|InputValidationError|MCP error"
)
_COMMANDS_THEN_ERRORS = re.compile(r"[^ce]*c+e+")


def steps_in_turn(lines: Iterable[str]) -> list[Step]:
    """Returns the steps of these command lines. A `cd` on its own holds for the later lines."""
    steps, moved = [], ""
    for line in lines:
        steps += steps_in(moved + line)
        if re.match(r"\s*cd\b", line):
            moved = f"{line}\n" if re.fullmatch(r"\s*cd \w[\w./-]*\s*", line) else ""
    return steps


def steps_in(line: str) -> list[Step]:
    """Returns a line's steps, except read-only ones. A loop or an inline script has none."""
    line = _MESSAGE.sub('"<message>"', line).replace("\\\n", " ").replace("> /dev/", ">/dev/")
    line = _ELSEWHERE.sub("git", line)
    tokens = [token for token in _TOKEN.findall(line) if not token.startswith("#")]
    commands = list(_commands(tokens))
    if any(token.startswith("<<") or token in "\"'" for token in tokens) or any(
        words[0] in _SCRIPTING or words[0].startswith("(") for words in commands
    ):
        return []
    steps, folder = [], ""
    for words in commands:
        if words[0] == "cd":
            target = "".join(words[1:2])
            if re.match(r"\W*(?:/private)?/tmp\b", target):
                break
            folder = target if re.match(r"\w[\w./-]*$", target) else ""
        elif known := _classify_pipeline(words := _without_viewers(words)):
            steps.append(Step(*known, tuple(words), folder=folder))
    return steps


def _classify_pipeline(words: list[str]) -> tuple[str, float] | None:
    if sum(map(len, words)) > _LONGEST_CHARS:
        return None
    # In `cat dump.sql | psql`, the step is the first program that does something.
    starts = [0, *(place + 1 for place, word in enumerate(words) if word == "|")]
    return next(filter(None, (programs.classify(words[start:]) for start in starts)), None)


def _commands(tokens: list[str]) -> Iterator[list[str]]:
    words: list[str] = []
    is_fallback = False
    for token in (*tokens, ";"):
        if token in ("&&", "||", ";", "\n"):
            if words and not is_fallback:
                yield words
            words, is_fallback = [], token == "||"
        elif not _SILENCING_REDIRECT.fullmatch(token):
            is_long_text = token[-1] in "\"'" and ("\n" in token or len(token) > 120)
            words.append('"<text>"' if is_long_text else token)


def _without_viewers(words: list[str]) -> list[str]:
    while "|" in words:
        last = len(words) - 1 - words[::-1].index("|")
        if programs.classify(words[last + 1 :]):
            break
        words = words[:last]
    return words


def steps_done(parts: Sequence[Part], *, from_transcript: bool) -> list[Step]:
    """Returns the steps of a turn's commands that neither failed nor were refused."""
    shape = "".join(part.kind[0] for part in parts)
    if not from_transcript and _COMMANDS_THEN_ERRORS.fullmatch(shape):
        lines = _without_failed(parts)
    else:
        following = [*parts[1:], Part("reply", "")]
        lines = [
            part.text
            for part, after in zip(parts, following, strict=False)
            # The reason for a refusal comes as an aside.
            if part.kind == "command"
            and after.kind != "aside"
            and (after.kind != "error" or _OTHER_TOOL.match(after.text))
        ]
    steps = steps_in_turn(lines[-_MOST_COMMANDS:])
    return steps[-_MOST_STEPS:]


def _without_failed(parts: Sequence[Part]) -> list[str]:
    """Returns the commands that no error names, for a turn that lists the two separately.

    An error that names no command may be any command's, so then none is returned.
    """
    lines = [part.text for part in parts if part.kind == "command"][-_MOST_COMMANDS:]
    keys = {line: [step.key for step in steps_in(line)] for line in lines}
    for error in (part.text.lower() for part in parts if part.kind == "error"):
        named = {
            line
            for line, step_keys in keys.items()
            if line.lower() in error or any(key in error for key in step_keys)
        }
        if not named:
            return []
        lines = [line for line in lines if line not in named]
    return lines
