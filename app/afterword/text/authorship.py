"""Tells a person's words from a program's, in a text that was recorded as the user's."""

from typing import NamedTuple


class Attribution(NamedTuple):
    typed: str
    plan: str
    by_channel: bool


def attribute(text: str) -> Attribution:
    """Split `text` into what a person wrote and the plan that it hands over."""
    body = text.strip()
    if body.startswith('{"task_id":') and body.endswith("}"):
        return Attribution("", "", False)
    if body.startswith("Implement the following plan:\n"):
        plan = body.partition("\n")[2].partition("If you need specific details from before")[0]
        return Attribution("", plan.strip(), False)
    if body.startswith("<channel ") and body.endswith("</channel>"):
        return Attribution(body.partition(">")[2].removesuffix("</channel>").strip(), "", True)
    if body.startswith("<system_instruction>") and "</system_instruction>" in body:
        return attribute(body.partition("</system_instruction>")[2].strip())
    return Attribution(text, "", False)
