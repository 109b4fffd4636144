"""Replays a store's prompts in order against the prompt hook, each seeing only what came before.

It reports how often the hook speaks and at how many tokens, and writes a sample to judge.
"""

import argparse
import random
import re
import statistics
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from afterword.recall.budget import tokens
from histories import Json
from live_server import Api, served
from report import table

_ON_THE_BOARD = re.compile(r"^- ([a-z]:\d+) ", re.MULTILINE)
_QUERY_CHARS = 4_000
_SHOWN_CHARS = 900


class Prompt(NamedTuple):
    user: str
    before: str
    """The end of the agent's reply in the turn before."""
    text: str
    context: str
    """What the hook added."""


def turns_of(api: Api, user: str) -> list[Json]:
    """Returns the user's turns whole, the oldest first."""
    turns: list[Json] = []
    cursor = None
    while True:
        asked = {"user_id": user, "kinds": "episode", "limit": 100, "cursor": cursor}
        page = api.post("/api/search/advanced", **asked)
        ids = [memory["id"] for memory in page["results"]]
        turns += api.post("/api/fetch", user_id=user, ids=ids, use=False)["results"] if ids else []
        if not (cursor := page.get("cursor")):
            return turns[::-1]


def replay(api: Api, user: str) -> Iterator[Prompt]:
    """Keeps each session's record of what it was shown, as the hooks do."""
    shown: dict[str, list[str]] = {}
    last_reply: dict[str, str] = defaultdict(str)
    for turn in turns_of(api, user):
        session = turn["session_id"]
        as_of = (datetime.fromisoformat(turn["at"]) - timedelta(milliseconds=1)).isoformat()
        asking = {"user_id": user, "project": turn["project"], "exclude_session": session}
        if session not in shown:
            board = api.text("/context", as_of=as_of, branch=turn["branch"], **asking)
            shown[session] = _ON_THE_BOARD.findall(board)
        opening = (part["text"] for part in turn["parts"] if part["kind"] in ("prompt", "pasted"))
        if prompt := "\n\n".join(opening)[:_QUERY_CHARS]:
            reply = api.post(
                "/api/recall/prompt",
                prompt=prompt,
                as_of=as_of,
                exclude_ids=shown[session],
                **asking,
            )
            shown[session] += [result["id"] for result in reply["results"]]
            yield Prompt(user, last_reply[session], prompt, reply["context"])
        last_reply[session] = turn["assistant"][-_SHOWN_CHARS:]


def row(name: str, prompts: list[Prompt]) -> list[str]:
    sizes = [tokens(prompt.context) for prompt in prompts if prompt.context]
    median = f"{statistics.median(sizes):.0f}" if sizes else ""
    return [name, str(len(prompts)), f"{len(sizes) / max(len(prompts), 1):.3f}", median]


def to_judge(prompts: list[Prompt], count: int) -> str:
    spoken = [prompt for prompt in prompts if prompt.context]
    drawn = random.Random(0).sample(spoken, min(count, len(spoken)))
    return "\n".join(
        f"===== {number} ({prompt.user})\n--- The turn before ended:\n{prompt.before}\n"
        f"--- Prompt:\n{prompt.text[:_SHOWN_CHARS]}\n--- Added:\n{prompt.context}\n"
        for number, prompt in enumerate(drawn, 1)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("users", nargs="+", help="each holds one history")
    parser.add_argument("--home", type=Path, required=True, help="the store's data folder")
    parser.add_argument("--sample", type=Path, help="where to write 60 random injections")
    options = parser.parse_args()
    with served(options.home) as api:
        replayed = {user: list(replay(api, user)) for user in options.users}
    every = [prompt for prompts in replayed.values() for prompt in prompts]
    rows = [row(name, prompts) for name, prompts in (replayed | {"All": every}).items()]
    table(["History", "Prompts", "Speaks on", "Median tokens"], rows)
    if options.sample:
        options.sample.write_text(to_judge(every, 60), encoding="utf-8")


if __name__ == "__main__":
    main()
