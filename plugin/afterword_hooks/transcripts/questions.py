"""Finds the user's answers in the result of a tool that asks them, such as an MCP server's."""

from __future__ import annotations

import re
from typing import Any

from afterword_hooks.files import Json, listed, mapping, parsed, string

QUOTED_ANSWER = re.compile(r'"([^"]{1,2000})"="(.{0,20000}?)"(?=[,.]|\s*$)', re.DOTALL)
QUESTION_KEYS = ("question", "prompt", "message", "title", "summary")
"""A tool's input has a single question under one of these."""

# These are matched against a tool's name in lower case, with only its letters.
_ASKS_USER = re.compile(
    r"^(?:ask|prompt|query|question)(?:the)?(?:user|human|operator)|^askfollowup|^elicit"
    r"|^(?:request|get|collect|await|waitfor)?(?:user|human)(?:input|question|answer|choice)s?"
    r"(?:async)?$|^request(?:user|human)|^interactivefeedback"
)
_ASKS_SOMEONE = re.compile(r"^ask|^questions?$|^clarif")
_HUMAN_SERVER = re.compile(r"human|askuser|hitl")
_ANSWER_KEYS = (
    *("answers", "answer", "responses", "response", "user_input", "interactive_feedback"),
    *("selected", "selection", "choice", "value", "label", "text", "content"),
)
_LABEL = re.compile(
    r"\A\s*(?:the )?(?:user|human)(?:'s)? (?:responses?|answers?|answered|responded|replied"
    r"|reply|said|selected|chose|input)(?: with)?:\s*",
    re.IGNORECASE,
)
_REPLY_ENVELOPE = re.compile(
    r"<send_user_message_question_reply>(.*)</send_user_message_question_reply>", re.DOTALL
)
_NO_ANSWER = re.compile(
    r"\W*(?:(?:the )?(?:user|human|question|request|prompt) (?:has |was )?(?:did not|didn't"
    r"|cancell?ed|declined|dismissed|skipped|timed out|sent|posted)\b|error:|mcp error"
    r"|no (?:answer|response|reply)(?: (?:was|received|from|provided|given|within)\b|\W*$)"
    r"|(?:timed out|timeout)(?: (?:waiting|after)\b|\W*$)|(?:cancell?ed|skipped)\W*$)",
    re.IGNORECASE,
)


def answer_text(question: str, answer: object) -> str:
    """A bare "Yes" means nothing, so an answer is kept with its question."""
    return f'Asked "{question}", I answered: {answer}'


def asks_user(server: str, tool: str, arguments: Json) -> bool:
    """Whether a tool asks the user. One named `ask_question` may as well ask a model or a wiki."""
    server, tool = (re.sub("[^a-z]", "", name.lower()) for name in (server, tool))
    if _ASKS_USER.search(tool):
        return True
    questions = _questions(arguments)
    has_options = any(listed(asked.get("options") or asked.get("choices")) for asked in questions)
    return bool(_ASKS_SOMEONE.search(tool) and (has_options or _HUMAN_SERVER.search(server)))


def answers_in(arguments: Json, result: str) -> list[str]:
    """Pairs each answer with its question. The answer to a question marked secret is left out."""
    questions = _questions(arguments)
    value = parsed(result)
    if isinstance(value, (dict, list)):
        answers = _in_json(value, questions)
    else:
        answers = _in_text(value if isinstance(value, str) else result, questions)
    return [
        answer_text(_wording(question), answer)
        for question, answer in zip(questions, answers)
        if answer and not (question.get("isSecret") or _NO_ANSWER.match(answer))
    ]


def answers_in_message(text: str) -> list[str]:
    """Codex sends the answers to a question that did not block it as a message of the user's."""
    envelope = _REPLY_ENVELOPE.fullmatch(text.strip())
    value = parsed(envelope[1]) if envelope else None
    return [
        answer_text(question, answer) if (question := _wording(reply)) else answer
        for reply in listed(value) or [value]
        if (answer := _chosen(mapping(reply).get("answer")))
    ]


def _questions(arguments: Json) -> list[Json]:
    several = listed(arguments.get("questions")) or [arguments]
    questions = [{"question": asked} if isinstance(asked, str) else asked for asked in several]
    return [question for question in questions if _wording(question)]


def _wording(question: Any) -> str:
    return next(filter(None, (string(question, key) for key in QUESTION_KEYS)), "")


def _in_json(value: Any, questions: list[Json]) -> list[str]:
    answers = mapping(value).get("answers") or mapping(value).get("responses") or value
    if isinstance(answers, list) and len(questions) > 1:
        return [_chosen(answer) for answer in answers]
    named = mapping(answers)
    by_name = [
        _chosen(named.get(str(question.get("id"))) or named.get(_wording(question)))
        for question in questions
    ]
    return by_name if any(by_name) or len(questions) > 1 else [_chosen(answers)]


def _chosen(answer: Any, depth: int = 4) -> str:
    if isinstance(answer, str):
        # Codex puts this label before what the user typed beside an option.
        return answer.removeprefix("user_note:").strip()
    if isinstance(answer, list) and depth:
        return ", ".join(filter(None, (_chosen(choice, depth - 1) for choice in answer)))
    if isinstance(answer, dict) and depth:
        return next(filter(None, (_chosen(answer.get(key), depth - 1) for key in _ANSWER_KEYS)), "")
    return str(answer) if isinstance(answer, (int, float)) else ""


def _in_text(text: str, questions: list[Json]) -> list[str]:
    quoted = dict(QUOTED_ANSWER.findall(text))
    if any(by_wording := [quoted.get(_wording(question), "") for question in questions]):
        return by_wording
    rest = _LABEL.sub("", text).strip()
    if not rest.startswith("1. "):
        if len(questions) > 1 and not any(question.get("isSecret") for question in questions):
            # One text answers them all.
            questions[:] = [{"question": " ".join(map(_wording, questions))}]
        return [rest] if len(questions) == 1 else []
    answers, rest = [], rest[3:]
    for number in range(2, len(questions) + 1):
        answer, _, rest = rest.partition(f"\n{number}. ")
        answers.append(answer.strip())
    return [*answers, rest.strip()]
