"""The commands of a turn that went through. No I/O."""

import re
from collections.abc import Sequence

from afterword.capture.turns import Part
from afterword.dreaming import shell
from afterword.dreaming.evidence import Step

_MOST_COMMANDS = 100
_MOST_STEPS = 40
# A part does not say which tool failed, and these are the errors of tools that run no command.
_OTHER_TOOL = re.compile(
    r"File |String to replace|Found \d+ matches|Path does not|Directory does not|No changes to make"
    r"|Request failed|EISDIR|InputValidationError|MCP error"
)
_LISTED = re.compile(r"[^ce]*c+e+")


def steps_done(parts: Sequence[Part], *, from_transcript: bool) -> list[Step]:
    shape = "".join(part.kind[0] for part in parts)
    if not from_transcript and _LISTED.fullmatch(shape):
        lines = _not_blamed(parts)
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
    steps = shell.steps_in_turn(lines[-_MOST_COMMANDS:])
    return steps[-_MOST_STEPS:]


def _not_blamed(parts: Sequence[Part]) -> list[str]:
    """`commands` and `errors` are two lists. An error that names no command may be any one's."""
    lines = [part.text for part in parts if part.kind == "command"][-_MOST_COMMANDS:]
    keys = {line: [step.key for step in shell.steps_in(line)] for line in lines}
    for error in (part.text.lower() for part in parts if part.kind == "error"):
        named = {
            line
            for line, own in keys.items()
            if line.lower() in error or any(key in error for key in own)
        }
        if not named:
            return []
        lines = [line for line in lines if line not in named]
    return lines
