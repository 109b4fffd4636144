"""The LLM provider for Anthropic's Messages API."""

from typing import Any

from pydantic import BaseModel

from afterword.db.jobs import PermanentError
from afterword.inference.protocols import Completion, Question
from afterword.inference.providers.endpoint import Endpoint, Refusal

# Anthropic keeps each version working, and gateways know this one best.
VERSION = "2023-06-01"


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
        self._enforces_schema = True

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
        body: dict[str, Any] = {
            "model": self.model,
            "max_tokens": question.max_tokens,
            "system": question.system,
            "messages": [{"role": "user", "content": question.prompt}],
        }
        if self._enforces_schema:
            output_config = {"format": {"type": "json_schema", "schema": question.schema}}
            try:
                return await self._endpoint.post(body | {"output_config": output_config}, _Reply)
            except Refusal as refusal:
                # Older models and some gateways enforce no schema. The prompt holds it too.
                if not refusal.mentions("output_config", "output format", "schema", "grammar"):
                    raise
        reply = await self._endpoint.post(body, _Reply)
        self._enforces_schema = False
        return reply
