"""Runs the demo: the real service on a throw-away store, with a transcript and some questions."""

import asyncio
import secrets
import tempfile
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from pydantic import SecretStr

from afterword.client.connect import connect
from afterword.client.dashboard_link import dashboard_link
from afterword.client.rest import Client
from afterword.config.settings import Settings
from afterword.core.package_data import packaged
from afterword.service.server import running

_EXAMPLES = packaged("service/examples", "examples")
TRANSCRIPT = _EXAMPLES / "session.jsonl"
STORY = _EXAMPLES / "story.yaml"
PROJECT = "github.com/acme/shop"

_BETWEEN_TURNS = timedelta(minutes=4)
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
    """Runs the demo. Of the user's settings it takes only those for Postgres and the models.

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
            reply = await _ingest_and_ask(client := connect(throwaway), say)
            if stay:
                await load_story(client, STORY, PROJECT)
                await _wait_for_worker(client)
                await stay(reply | {"url": dashboard_link(throwaway)})
            return reply


async def _wait_for_worker(client: Client) -> dict[str, Any]:
    """Returns the status, once the worker has done what it can."""
    status = await client.get("/api/status")
    while status["pending_jobs"] and status["retrieval_mode"] == "hybrid":
        await asyncio.sleep(0.1)
        status = await client.get("/api/status")
    return status


async def _ingest_and_ask(client: Client, say: Callable[[str], object]) -> dict[str, Any]:
    say("Reading the transcript…\n")
    records = TRANSCRIPT.read_text(encoding="utf-8")
    ingested = await client.post("/ingest", records=records, project=PROJECT)
    status = await _wait_for_worker(client)
    return {
        "transcript": str(TRANSCRIPT),
        "ingested": ingested,
        "retrieval_mode": status["retrieval_mode"],
        "answers": [
            {"question": question} | await client.post("/recall", query=question, limit=1)
            for question in _QUESTIONS
        ],
    }


async def load_story(client: Client, path: Path, project: str) -> None:
    """Stores a made-up history for the dashboard to show. Events and loops go to `project`."""
    story, now = yaml.safe_load(path.read_bytes()), datetime.now(UTC)

    def dated(item: dict[str, Any]) -> dict[str, Any]:
        at = now - timedelta(days=item["ago"])
        return {name: item[name] for name in item if name != "ago"} | {"at": at.isoformat()}

    for number, session in enumerate(story["sessions"]):
        start = now - timedelta(days=session["ago"])
        turns = [
            turn | {"branch": session["branch"], "at": (start + n * _BETWEEN_TURNS).isoformat()}
            for n, turn in enumerate(session["turns"])
        ]
        origin = {"project": session["project"], "source": session.get("source", "claude-code")}
        await client.post("/ingest", session_id=f"story-{number}", turns=turns, **origin)
    notes = [await client.post("/api/remember", **dated(note)) for note in story["notes"]]
    helped = [notes[position]["id"] for position in story["helped"]]
    await client.post("/api/reinforce", ids=helped, outcome="helpful")
    await client.post("/api/timeline", entries=list(map(dated, story["events"])), project=project)
    for loop in story["loops"]:
        await client.post("/api/intentions", project=project, **loop)
    await client.post("/api/dream")
