"""Builds the providers that the settings choose. Nothing else reads a provider's key."""

from pydantic import SecretStr

from afterword.config.settings import Settings
from afterword.headless import AGENTS
from afterword.inference.llm import Llm
from afterword.inference.protocols import Completes
from afterword.inference.providers import anthropic_messages
from afterword.inference.providers.anthropic_messages import AnthropicMessages
from afterword.inference.providers.embedders import EmbeddingModel, RemoteEmbedder
from afterword.inference.providers.endpoint import Endpoint, route_url
from afterword.inference.providers.openai_chat import OpenAiChat
from afterword.inference.providers.own_agent import OwnAgent
from afterword.inference.providers.rerankers import RemoteReranker

_HOSTS = {
    "anthropic": "https://api.anthropic.com",
    "cohere": "https://api.cohere.com",
    "openai": "https://api.openai.com",
    "voyage": "https://api.voyageai.com",
}
# Voyage's keys from MongoDB Atlas start so, and are known only there.
_ATLAS_KEY, _ATLAS = "al-", "https://ai.mongodb.com"
_CLAUDE, _GPT = "claude-haiku-5-5", "gpt-6-luna"
_EMBEDDERS = {"openai": "text-embedding-3-small", "voyage": "voyage-4-lite"}
_RERANKERS = {"cohere": "rerank-v4.0-pro", "voyage": "rerank-2.5-lite"}
_RERANK_VERSIONS = {"cohere": "v2", "voyage": "v1"}
_BATCH_SECONDS = 60


def chosen_llm(settings: Settings) -> Llm | None:
    return None if settings.llm_provider == "none" else Llm(_llm_provider(settings), settings)


def _llm_provider(settings: Settings) -> Completes:
    provider, model = settings.llm_provider, settings.llm_model
    url, key, seconds = settings.llm_url, settings.llm_key, settings.llm_timeout_seconds
    if provider in AGENTS:
        model = model or (_GPT if provider == "codex" else _CLAUDE)
        secret = key.get_secret_value().strip() if key else None
        root = url and route_url(url, "v1", "").rstrip("/")
        return OwnAgent(AGENTS[provider](seconds, model, secret, root))
    if provider == "anthropic":
        endpoint = _endpoint(settings, "LLM", provider, url, key, ("v1", "messages"), seconds)
        return AnthropicMessages(endpoint, model or _CLAUDE)
    endpoint = _endpoint(settings, "LLM", provider, url, key, ("v1", "chat/completions"), seconds)
    return OpenAiChat(endpoint, model or (_GPT if _is_official_host(provider, url) else None))


def remote_embedder(settings: Settings) -> RemoteEmbedder | None:
    provider, url, key = settings.embed_provider, settings.embed_url, settings.embed_key
    if provider == "local" or not settings.models:
        return None
    route = ("v1", "embeddings")
    endpoint = _endpoint(settings, "EMBED", provider, url, key, route, _BATCH_SECONDS)
    model = EmbeddingModel(
        provider,
        settings.embed_model or _EMBEDDERS[provider],
        settings.embed_dimensions,
        settings.embed_query_prefix or "",
        settings.embed_passage_prefix or "",
    )
    return RemoteEmbedder(endpoint, model, settings.provider_deadline_seconds)


def remote_reranker(settings: Settings) -> RemoteReranker | None:
    provider, url, key = settings.rerank_provider, settings.rerank_url, settings.rerank_key
    if provider == "local" or provider == "none" or not settings.models:
        return None
    route = (_RERANK_VERSIONS.get(provider, ""), "rerank")
    endpoint = _endpoint(settings, "RERANK", provider, url, key, route, _BATCH_SECONDS)
    model = settings.rerank_model or _RERANKERS.get(provider)
    # A reranker gets longer: it reads twenty passages, for a caller who chose depth over speed.
    return RemoteReranker(endpoint, provider, model, 3 * settings.provider_deadline_seconds)


def _is_official_host(provider: str, url: str | None) -> bool:
    return url is None or f"{url}/".startswith(f"{_HOSTS.get(provider)}/")


def _standard_key(settings: Settings, provider: str, url: str | None) -> SecretStr | None:
    """Returns the provider's usual key. OpenAI's never goes to a host that only shares its API."""
    if provider == "openai":
        return settings.openai_api_key if _is_official_host(provider, url) else None
    keys = {"anthropic": settings.anthropic_api_key, "voyage": settings.voyage_api_key}
    return keys.get(provider)


def _endpoint(
    settings: Settings,
    role: str,
    provider: str,
    url: str | None,
    key: SecretStr | None,
    route: tuple[str, str],
    seconds: float,
) -> Endpoint:
    key = key or _standard_key(settings, provider, url)
    secret = key.get_secret_value().strip() if key else ""
    headers = {"authorization": f"Bearer {secret}"} if secret else {}
    if provider == "anthropic":
        headers = {"anthropic-version": anthropic_messages.VERSION, "x-api-key": secret}
    problem = None
    if not secret and _is_official_host(provider, url):
        problem = f"{provider} needs a key. Set AFTERWORD_{role}_KEY."
    elif not (secret.isascii() and secret.isprintable()):
        problem = f"The key for {provider} has a character that no key has."
    is_atlas = provider == "voyage" and secret.startswith(_ATLAS_KEY)
    base = url or (_ATLAS if is_atlas else _HOSTS[provider])
    return Endpoint(route_url(base, *route), role, headers, seconds, problem)
