"""Escapes stored text, so that Claude Code cannot run or expand it in a skill. No I/O.

Claude Code rewrites a skill's body before the model reads it, code blocks included: it runs !`…`
and ```! blocks, fills in $ARGUMENTS, $1 and ${CLAUDE_…}, and attaches the file of an @path.
"""

import re
import unicodedata

from afterword.skills.placeholders import PLACEHOLDER

_ARGUMENT = re.compile(r"(\\*)\$(?=ARGUMENTS|\d)")
_VARIABLE = re.compile(r"\$\{(?=CLAUDE_)(?:(\w+)\})?")
_MARKUP = re.compile(rf"(?<![`\\])`[^`]+`(?!`)|{PLACEHOLDER.pattern}|([<\[\]`\\]|^[#>~=*+_-])")


def escape_prose(text: str) -> str:
    """Escapes text for one line of Markdown."""
    text = _MARKUP.sub(lambda found: f"\\{found[1]}" if found[1] else found[0], _one_line(text))
    return _unexpanded(text)


def code_block(line: str) -> list[str]:
    """Returns the lines of a code block that shows the command."""
    line = re.sub(r"(?<!\S)(@[\w./@-]+)(?!\S)", r"'\1'", _one_line(line))
    line = _unexpanded(line)
    fence = "`" * max(3, 1 + max(map(len, re.findall(r"`+", line)), default=0))
    return [f"{fence}sh", line, fence]


def clean_description(text: str) -> str:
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
