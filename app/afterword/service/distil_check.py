"""The check of `afterword doctor` on distilling: who reads, the backlog, the spend, any failure."""

from typing import Any

from afterword.client.distil_run import agent_of
from afterword.core.errors import AfterwordError
from afterword.service.client_checks import Check
from afterword_hooks.distilling import background_reader


def distil_check(status: dict[str, Any]) -> Check:
    state, reader = status["distil"], background_reader()
    today = state["today"]
    detail = f"Unread turns: {state['unread']:,}."
    if reader or today["calls"]:
        detail += (
            f" Today: {today['calls']:,} of {state['daily_calls']:,} calls, "
            f"{today['input_tokens'] + today['output_tokens']:,} tokens."
        )
    try:
        problem = reader and agent_of(reader).problem
    except AfterwordError as error:
        problem = str(error)
    if problem:
        cure = "Then run `afterword distil --on` again, or `--off`."
        return Check("distil", "failed", f"It is on, and cannot run. {problem} {cure}")
    if state["failure"]:
        return Check("distil", "warning", f"{detail} The last try failed: {state['failure']}")
    if reader:
        return Check("distil", "ok", f"By {reader.agent}, after each session. {detail}")
    if status["llm"]:
        return Check("distil", "ok", f"By the server's LLM. {detail}")
    return Check("distil", "ok", f"Off. {detail} `afterword distil` reads them.")
