"""Times each view of the dashboard in Chromium, on the store that benchmark_scale.py keeps."""

import argparse
import random
import shutil
import statistics
import sys
import time
from datetime import UTC, datetime, timedelta
from itertools import product
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from benchmark_scale import USER
from live_server import Api, served
from report import table

_ROUNDS = 5
_START = datetime(2026, 1, 1, tzinfo=UTC)
_PARTS = ("cache", "queue", "database", "search engine", "proxy")
_TOOLS = ("Redis", "Kafka", "Postgres", "Valkey", "Nginx", "Envoy", "RabbitMQ", "MySQL")
_SERVICES = [f"{one}{other}" for one, other in product("BDKLMNPRST", ("ana", "ero", "ilo", "uma"))]
_VIEWS = {
    "The latest memories": "search?",
    "A search": "search?q=why+is+the+deploy+slow",
    "Sessions": "sessions?",
    "Map": "map?",
    "A memory": "memory?id=e:1",
    "Facts": "facts?",
    "Timeline": "timeline?",
    "Loops": "loops?",
    "Merge": "merge?",
    "Health": "health?",
}
_IS_DRAWN = (
    "() => document.querySelector('main .loaded') && !document.querySelector('[aria-busy=true]')"
)


def add_knowledge(api: Api) -> None:
    """Add facts, events and notes to the store, which has only turns. A second run adds nothing."""
    rng, turns, notes = random.Random(1), [], []
    for number in range(1000):
        service, part, tool = map(rng.choice, (_SERVICES, _PARTS, _TOOLS))
        prompt = f"Yesterday we switched the {service} {part} to {tool}."
        at = (_START + timedelta(hours=number)).isoformat()
        turns += [
            {"id": str(number), "session": "moves", "at": at, "user": prompt, "assistant": ""}
        ]
        notes += [{"content": f"Ticket {number}: restart the {part} of {service}.", "at": at}]
    api.ingest(USER, turns)
    api.post("/api/batch_remember", user_id=USER, memories=notes)
    api.wait_for_worker(USER)


def milliseconds(browser: Browser, url: str) -> float:
    """Time a page from navigation until its data are drawn, with an empty browser cache."""
    with browser.new_context() as context:
        page, started = context.new_page(), time.perf_counter()
        page.goto(url)
        page.wait_for_function(_IS_DRAWN)
        taken = 1000 * (time.perf_counter() - started)
        if faults := page.locator("[role=alert]").all_inner_texts():
            sys.exit(f"{url}: {faults}")
        return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path, help="what was given as --large-home")
    with served(parser.parse_args().home, sweep_interval_seconds=0) as api:
        add_knowledge(api)
        print(api.status(USER)["memories"])
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

            def median(view: str, user: str) -> str:
                url = f"{api.url}/#/{view}&user={user}"
                times = [milliseconds(browser, url) for _ in range(_ROUNDS)]
                return f"{statistics.median(times):.0f}"

            rows = [[name, median(view, USER)] for name, view in _VIEWS.items()]
            rows.append(["The first view, of an empty memory", median("search?", "nobody")])
    table(["View", "Median ms"], rows)


if __name__ == "__main__":
    main()
