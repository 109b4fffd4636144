"""The LLM provider for Anthropic's Messages API."""

from typing import Any

from pydantic import BaseModel

from afterword.core.completions import Completion, Question
from afterword.db.jobs import PermanentError
from afterword.inference.providers.endpoint import Endpoint, Refusal

# Anthropic keeps each version working, and gateways know this one best.
VERSION = "2023-06-01"
# Older models and some gateways lack these parts of `output_config`. Each is dropped, in order,
# when a refusal has its words. The prompt holds the schema too.
_OPTIONS = {
    "format": ("output_config.format", "output format", "schema", "grammar"),
    "effort": ("effort",),
}


class _Block(BaseModel):
    type: str
    text: str = ""


class _Usage(BaseModel):
    input_tokens: int = 0
    output_tokens: int = 0


class _Reply(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: _Usage = _Usage()


class AnthropicMessages:
    name = "anthropic"

    def __init__(self, endpoint: Endpoint, model: str) -> None:
        self.model: str | None = model
        self.problem = endpoint.problem
        self._endpoint = endpoint
        self._options = list(_OPTIONS)

    async def complete(self, question: Question) -> Completion:
        reply = await self._post(question)
        if reply.stop_reason == "refusal":
            raise PermanentError("The LLM declined to read this text.")
        return Completion(
            "".join(block.text for block in reply.content if block.type == "text"),
            truncated=reply.stop_reason in ("max_tokens", "model_context_window_exceeded"),
            input_tokens=reply.usage.input_tokens,
            output_tokens=reply.usage.output_tokens,
        )

    async def _post(self, question: Question) -> _Reply:
        options = list(self._options)
        while True:
            try:
                reply = await self._endpoint.post(self._body(question, options), _Reply)
            except Refusal as refusal:
                unknown = [option for option in options if refusal.mentions(*_OPTIONS[option])]
                if not unknown and refusal.mentions("output_config"):
                    unknown = options
                if not unknown:
                    raise
                options.remove(unknown[0])
            else:
                self._options = options
                return reply

    def _body(self, question: Question, options: list[str]) -> dict[str, Any]:
        body: dict[str, Any] = {
            "model": self.model,
            "max_tokens": question.max_tokens,
            "system": question.system,
            "messages": [{"role": "user", "content": question.prompt}],
        }
        # Thinking counts towards `max_tokens`, and could leave none for the reply.
        config = {"effort": "low", "format": {"type": "json_schema", "schema": question.schema}}
        if options:
            body["output_config"] = {option: config[option] for option in options}
        return body
