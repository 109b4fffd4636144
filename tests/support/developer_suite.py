"""The project's labelled recall suite: two made-up histories, each with its questions."""

import json
from itertools import groupby
from pathlib import Path

FOLDER = Path(__file__).parents[2] / "scripts" / "labelled" / "recall" / "developer"
HISTORIES = ("shop", "fleet")


def read_history(name):
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))


async def ingest_history(api, name):
    """Stores the history's turns in a project of the same name."""
    for session, turns in groupby(read_history(name)["turns"], key=lambda turn: turn["session"]):
        sent = [{key: turn[key] for key in ("id", "at", "user", "assistant")} for turn in turns]
        await api.ingest(*sent, session_id=f"{name}-{session}", project=name)


async def fix_sample(api):
    """Recall samples a scope in the order of its random UUIDs, so this derives them from ids."""
    await api.sql("UPDATE memories SET uuid = md5(id::text)::uuid")
