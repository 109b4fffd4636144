"""Keeps stored text mere text in a skill. No I/O.

Claude Code rewrites a skill's body before the model reads it, code blocks included: it runs
!`…` and ```! blocks, fills in $ARGUMENTS, $1 and ${CLAUDE_…}, and attaches the file of an @path.
"""

import re
import unicodedata

from afterword.skills.placeholders import PLACEHOLDER

_ARGUMENT = re.compile(r"(\\*)\$(?=ARGUMENTS|\d)")
_VARIABLE = re.compile(r"\$\{(?=CLAUDE_)(?:(\w+)\})?")
_MARKUP = re.compile(rf"(?<![`\\])`[^`]+`(?!`)|{PLACEHOLDER.pattern}|([<\[\]`\\]|^[#>~=*+_-])")


def prose(text: str) -> str:
    """For one line of Markdown."""
    text = _MARKUP.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], _one_line(text))
    return _unexpanded(text)


def command(line: str) -> list[str]:
    """The lines of its code block."""
    line = re.sub(r"(?<!\S)(@[\w./@-]+)(?!\S)", r"'\1'", _one_line(line))
    line = _unexpanded(line)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", line)), default=0))
    return [f"{fence}sh", line, fence]


def description(text: str) -> str:
    """It may hold no XML tag, and three hyphens would end the frontmatter."""
    text = re.sub(r"-{3,}", "--", re.sub(r"[<>`]", "", _one_line(text)))
    return " ".join(text.split())


def _one_line(text: str) -> str:
    """Without characters that a reader of the draft would not see."""
    spaced = re.sub(r"\s", " ", text)
    return "".join(c for c in spaced if not unicodedata.category(c).startswith("C")).strip()


def _unexpanded(text: str) -> str:
    text = text.replace("!`", "! `").replace("`!", "` !")
    # After a backslash of the text's own, ours would not count.
    text = _ARGUMENT.sub(lambda found: f"{found[1]} \\$" if found[1] else "\\$", text)
    text = _VARIABLE.sub(lambda found: f"${found[1]}" if found[1] else "$ {", text)
    return re.sub(r"(?<![\w'\"/=:.\\-])@(?=\S)", r"\\@", text)
