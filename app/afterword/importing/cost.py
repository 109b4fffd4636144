"""Says what an import will ask of the providers that the server has."""

from typing import NamedTuple

from afterword.core.errors import AfterwordError
from afterword.core.settings import Settings
from afterword.remote.connect import connect


class Providers(NamedTuple):
    llm: str | None = None
    daily_calls: int = 0
    embedder: str | None = None
    """Only a remote one."""


async def providers(settings: Settings) -> Providers:
    """The server's, which may differ from this shell's. If none runs, one will start with these."""
    try:
        status = await connect(settings).get("/api/status")
    except AfterwordError:
        llm = None if settings.llm_provider == "none" else settings.llm_provider
        is_remote = settings.models and settings.embed_provider != "local"
        embedder = settings.embed_provider if is_remote else None
        return Providers(llm, settings.llm_daily_calls, embedder)
    own, vectors = status.get("llm") or {}, (status.get("embedder") or {}).get("provider")
    return Providers(
        own.get("provider"),
        own.get("daily_calls", 0),
        None if vectors in ("local", "none") else vectors,
    )
