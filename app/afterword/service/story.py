"""Gives the demo's store enough of a past to show in the dashboard."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import yaml

from afterword.remote.client import Client

_BETWEEN_TURNS = timedelta(minutes=4)


async def tell(client: Client, path: Path, project: str) -> None:
    """`project` is that of the events and the loops."""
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
        own = {"project": session["project"], "source": session.get("source", "claude-code")}
        await client.post("/ingest", session_id=f"story-{number}", turns=turns, **own)
    notes = [await client.post("/api/remember", **dated(note)) for note in story["notes"]]
    helped = [notes[place]["id"] for place in story["helped"]]
    await client.post("/api/reinforce", ids=helped, outcome="helpful")
    await client.post("/api/timeline", entries=list(map(dated, story["events"])), project=project)
    for loop in story["loops"]:
        await client.post("/api/intentions", project=project, **loop)
    await client.post("/api/dream")
