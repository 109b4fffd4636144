"""The demo: the real service on a throw-away store, an example transcript, and some questions."""

import asyncio
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from afterword.core.packaged import packaged
from afterword.core.settings import Settings
from afterword.remote.client import Client
from afterword.remote.connect import connect
from afterword.remote.dashboard_link import dashboard_link
from afterword.service.server import running
from afterword.service.story import tell

_EXAMPLES = packaged("service/examples", "examples")
TRANSCRIPT = _EXAMPLES / "session.jsonl"
STORY = _EXAMPLES / "story.yaml"
PROJECT = "github.com/acme/shop"

_QUESTIONS = (
    "Why were customers billed twice?",
    "Where did we decide to keep the idempotency keys?",
    "ERR_POOL_EXHAUSTED",
    "Which package manager should I use here?",
    "What is the best fertiliser for tomatoes?",
)


async def run_demo(
    settings: Settings,
    say: Callable[[str], object],
    stay: Callable[[dict[str, Any]], Awaitable[object]] | None = None,
) -> dict[str, Any]:
    """Of the user's settings it takes only where and how to get Postgres and the models.

    `stay` gets the answers with the dashboard's `url`, and the store lasts until it returns.
    """
    with tempfile.TemporaryDirectory(prefix="afterword-demo-") as folder:
        kept = {"cache", "conda_channel", "postgres_account", "models", "model_threads"}
        throwaway = Settings.model_construct(
            **settings.model_dump(include=kept),
            home=Path(folder).resolve(),
            port=0,
            api_keys=[] if stay else [SecretStr(secrets.token_hex())],
            log_level="warning",
        )
        say("Starting a throw-away store…")
        async with running(throwaway):
            reply = await _converse(client := connect(throwaway), say)
            if stay:
                await tell(client, STORY, PROJECT)
                await _settled(client)
                await stay(reply | {"url": dashboard_link(throwaway)})
            return reply


async def _settled(client: Client) -> dict[str, Any]:
    """The status, once the worker has done what it can."""
    status = await client.get("/api/status")
    while status["pending_jobs"] and status["retrieval_mode"] == "hybrid":
        await asyncio.sleep(0.1)
        status = await client.get("/api/status")
    return status


async def _converse(client: Client, say: Callable[[str], object]) -> dict[str, Any]:
    say("Reading the transcript…\n")
    records = TRANSCRIPT.read_text(encoding="utf-8")
    ingested = await client.post("/ingest", records=records, project=PROJECT)
    status = await _settled(client)
    return {
        "transcript": str(TRANSCRIPT),
        "ingested": ingested,
        "retrieval_mode": status["retrieval_mode"],
        "answers": [
            {"question": question} | await client.post("/recall", query=question, limit=1)
            for question in _QUESTIONS
        ],
    }
