"""Builds the providers that the settings choose. Nothing else reads a provider's key."""

from afterword.core.settings import Settings
from afterword.inference.asking import Llm
from afterword.inference.providers.endpoint import Endpoint, bearer, under
from afterword.inference.providers.openai_chat import OpenAiChat

_OPENAI = "https://api.openai.com"


def chosen_llm(settings: Settings) -> Llm | None:
    if settings.llm_provider == "none":
        return None
    url = under(settings.llm_url or _OPENAI, "v1", "chat/completions")
    endpoint = Endpoint(url, "LLM", bearer(settings.llm_key), settings.llm_timeout_seconds)
    return Llm(OpenAiChat(endpoint, settings.llm_model), settings)
