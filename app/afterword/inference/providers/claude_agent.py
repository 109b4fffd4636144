"""The LLM provider for Claude on a subscription, through claude-agent-sdk."""

import json
from importlib.util import find_spec

from pydantic import SecretStr

from afterword.core.processes import python
from afterword.inference.circuit_breaker import Outage
from afterword.inference.protocols import Completion, Question
from afterword.inference.providers.agent_process import empty_home, failure, run_agent

_NAME = "Claude Code"
_SIGN_IN = "Set CLAUDE_CODE_OAUTH_TOKEN to what `claude setup-token` prints."


class ClaudeAgent:
    name = "claude-agent-sdk"

    def __init__(
        self, token: SecretStr | None, model: str, url: str | None, seconds: float
    ) -> None:
        self.model: str | None = model
        self._token = token
        self._url = url
        self._seconds = seconds
        self.problem = None if token else _SIGN_IN
        if token and not find_spec("claude_agent_sdk"):
            self.problem = (
                "A subscription token needs the extra afterword[claude]. In a clone, run "
                "`uv tool install '.[claude]'`. Or unset CLAUDE_CODE_OAUTH_TOKEN."
            )

    async def complete(self, question: Question) -> Completion:
        if self.problem or not self._token:
            raise Outage(self.problem or _SIGN_IN)
        env = {
            "CLAUDE_CODE_OAUTH_TOKEN": self._token.get_secret_value().strip(),
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(question.max_tokens),
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }
        if self._url:
            env["ANTHROPIC_BASE_URL"] = self._url.removesuffix("/messages").removesuffix("/v1")
        request = {"model": self.model, "system": question.system, "prompt": question.prompt}
        command = python("afterword.inference.providers.claude_call")
        with empty_home() as home:
            output = await run_agent(_NAME, command, home, env, json.dumps(request), self._seconds)
        try:
            reply = json.loads(output)
        except ValueError:
            raise Outage(f"{_NAME} ended without an answer.", began=True) from None
        if "completion" not in reply:
            raise failure(_NAME, reply["status"], _SIGN_IN, reply["seconds"])
        return Completion(*reply["completion"])
