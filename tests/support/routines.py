"""Sessions that repeat something, for a dream to find."""

from tests.support.api import turn

PROJECT = "github.com/acme/shop"
NAME = "shop-cut-release"


def release(number):
    return [
        "git status",
        "npm test 2>&1 | tail -20",
        f"npm version 1.{number}.0",
        f"cat src/file{number}.ts",
        f"docker build -t acme/shop:1.{number}.0 .",
        f"docker push acme/shop:1.{number}.0",
    ]


async def session(api, number, user, assistant="Done.", project=PROJECT, **fields):
    sent_turn = turn(number, user, assistant, **fields)
    await api.ingest(sent_turn, session_id=f"session-{number}", project=project)


async def released(api, numbers=(1, 2, 3), more=(), **fields):
    for number in numbers:
        commands = [*release(number), *more]
        await session(api, number, f"Cut release 1.{number}.0", commands=commands, **fields)


async def skills(api, **query):
    return (await api.request("GET", "/api/skills", params=query))["results"]


async def dreamed(api):
    """The drafts' texts, after a dream."""
    await api.post("/api/dream")
    return [skill["draft"]["text"] for skill in await skills(api, status="draft")]


def commands_in(text):
    lines = [line.strip() for line in text.splitlines()]
    return [lines[place + 1] for place, line in enumerate(lines) if line.endswith("```sh")]
