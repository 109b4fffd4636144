"""What is worth keeping of a tool call: files, commands, errors, decisions and reports."""

import re
from typing import Any, NamedTuple

from afterword.capture.claude_code.speech import between, string, text_of
from afterword.capture.turns import Page, Part
from afterword.core.json_text import without_colours
from afterword.text.redaction import redact
from afterword_hooks.agents.claude_code import reader
from afterword_hooks.transcripts import web
from afterword_hooks.transcripts.reader import TELLING_LINE

SUBAGENT_TOOLS = reader.SUBAGENT_TOOLS
_REFUSALS = (
    "The user doesn't want to",
    "[Request interrupted",
    "User rejected",
    "The agent proposed a plan that was rejected",
)
_REASON_LEAD = "the user said:"
_ANSWER = re.compile(r'"([^"]{1,2000})"="(.{0,20000}?)"(?=[,.]|\s*$)', re.DOTALL)
_AGENT_FOOTER = re.compile(r"^(?:agentId: \w+|<usage>)", re.MULTILINE)
# Of a longer command or output: this much of its start, of its end, and of its telling lines.
_EXCERPT_CHARS = 1_500


class Call(NamedTuple):
    name: str
    input: dict[str, Any]

    @classmethod
    def of(cls, block: dict[str, Any]) -> "Call":
        given = block.get("input")
        return cls(string(block, "name") or "", given if isinstance(given, dict) else {})

    @property
    def file(self) -> str | None:
        return string(self.input, "file_path") or string(self.input, "notebook_path")

    @property
    def command(self) -> Part | None:
        command = string(self.input, "command") if self.name in ("Bash", "PowerShell") else None
        return Part("command", excerpt(command)) if command else None


def parts_of_result(call: Call, block: dict[str, Any], details: Any) -> list[Part]:
    """`details` is the record's `toolUseResult`: an object, a text or nothing."""
    text = text_of(block.get("content"))
    if text.startswith(_REFUSALS) and (block.get("is_error") or call.name in reader.PLAN_TOOLS):
        return _reason_for_refusal(text)
    if block.get("is_error"):
        output = between(text, "tool_use_error") or text.partition("[Request interrupted")[0]
        return [Part("error", excerpt(without_colours(output)))]
    if call.name == "AskUserQuestion":
        return _answers(text, details)
    if call.name in reader.PLAN_TOOLS:
        quoted = text.partition("## Approved Plan")[2].partition("\n")[2]
        return [Part("plan", string(details, "plan") or string(call.input, "plan") or quoted)]
    if call.name in SUBAGENT_TOOLS:
        launched = string(details, "status") not in (None, "completed")
        if not launched and not text.startswith("Async agent launched"):
            return [Part("report", _AGENT_FOOTER.split(text)[0])]
    if call.name in reader.OUTPUT_TOOLS and "agent" in (between(text, "task_type") or ""):
        return [Part("report", between(text, "output") or "")]
    return []


def pages_of_result(call: Call, block: dict[str, Any], details: Any) -> list[Page]:
    """A hook sends the pages in place of the result's text."""
    if block.get("is_error"):
        return []
    found = block.get("pages")
    if not isinstance(found, list):
        found = web.pages_of(call.name, call.input, text_of(block.get("content")), details)
    return [Page(*(string(page, name) or "" for name in Page._fields)) for page in found]


def excerpt(text: str) -> str:
    # Redacted first: a cut could split a secret from what shows it to be one.
    text = redact(text)
    if len(text) <= 3 * _EXCERPT_CHARS:
        return text
    middle = text[_EXCERPT_CHARS:-_EXCERPT_CHARS].splitlines()
    telling = dict.fromkeys(line[:300] for line in middle if TELLING_LINE.search(line[:300]))
    kept = (text[:_EXCERPT_CHARS], "\n".join(telling)[:_EXCERPT_CHARS], text[-_EXCERPT_CHARS:])
    return "\n[…]\n".join(filter(None, kept))


def _reason_for_refusal(text: str) -> list[Part]:
    reason = text.partition(_REASON_LEAD)[2].partition("\n\nNote: The user's next message")[0]
    # "Chat about this" on a question fills the reason in for the user.
    return [] if reason.strip().startswith("The user wants to clarify") else [Part("aside", reason)]


def _answers(text: str, details: Any) -> list[Part]:
    given = details.get("answers") if isinstance(details, dict) else None
    pairs = given.items() if isinstance(given, dict) and given else _ANSWER.findall(text)
    parts = []
    for question, answer in pairs:
        chosen = ", ".join(map(str, answer)) if isinstance(answer, list) else answer
        # "Yes" means nothing without its question.
        parts.append(Part("answer", f'Asked "{question}", I answered: {chosen}'))
    return parts
