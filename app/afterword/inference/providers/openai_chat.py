"""The LLM provider for OpenAI's chat completions, which most other servers also offer."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from afterword.core.completions import Completion, Question
from afterword.inference.providers.endpoint import Endpoint, Refusal

# A server may not know these options. Each is dropped, in order, when a refusal has its words.
_OPTIONS = {
    "max_tokens": ("max_completion_tokens",),
    "temperature": ("temperature",),
    # Ollama calls it "think" when it refuses it.
    "reasoning_effort": ("reasoning", "think"),
    "json_schema": ("response_format", "schema", "grammar"),
    "json_object": ("response_format", "json_object"),
}


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Reply(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: _Usage | None = None


class OpenAiChat:
    name = "openai"

    def __init__(self, endpoint: Endpoint, model: str | None) -> None:
        self.model = model
        self.problem = endpoint.problem
        self._endpoint = endpoint
        self._options = list(_OPTIONS)

    async def complete(self, question: Question) -> Completion:
        options = list(self._options)
        while True:
            try:
                reply = await self._endpoint.post(self._body(question, options), _Reply)
                break
            except Refusal as refusal:
                unknown = [option for option in options if refusal.mentions(*_OPTIONS[option])]
                if not unknown:
                    raise
                options.remove(unknown[0])
        self._options = options
        choice, usage = reply.choices[0], reply.usage or _Usage()
        content = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(str(part.get("text", "")) for part in content)
        return Completion(
            content,
            truncated=choice.finish_reason == "length",
            input_tokens=usage.prompt_tokens or 0,
            output_tokens=usage.completion_tokens or 0,
        )

    def _body(self, question: Question, options: list[str]) -> dict[str, Any]:
        # Servers that know only the older name ignore the newer one, and then never stop.
        limit = "max_tokens" if "max_tokens" in options else "max_completion_tokens"
        body: dict[str, Any] = {
            "messages": [
                {"role": "system", "content": question.system},
                {"role": "user", "content": question.prompt},
            ],
            limit: question.max_tokens,
        }
        if self.model:
            body["model"] = self.model
        if "temperature" in options:
            body["temperature"] = 0
        if "reasoning_effort" in options:
            # Thinking counts towards the limit of tokens, and could leave none for the reply.
            body["reasoning_effort"] = "low"
        if "json_schema" in options:
            schema = {"name": "reply", "strict": True, "schema": question.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif "json_object" in options:
            body["response_format"] = {"type": "json_object"}
        return body
