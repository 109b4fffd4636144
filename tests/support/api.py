"""The REST API as the tests call it."""

import asyncio
import json
import subprocess
from datetime import UTC, datetime, timedelta

from afterword.db.embedded import programs_folder
from afterword_worker.poller import run_due

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def turn(number, user, assistant="", **fields):
    at = (START + timedelta(minutes=number)).isoformat()
    return {"id": f"t{number}", "at": at, "user": user, "assistant": assistant} | fields


def counts(reply):
    return reply["stored"], reply["updated"], reply["duplicates"], len(reply["skipped"])


def ids(reply):
    return [result["id"] for result in reply["results"]]


class Api:
    def __init__(self, http, resources):
        self.http = http
        self.resources = resources

    async def request(self, method, path, *, status=200, headers=None, params=None, **body):
        content = json.dumps(body) if method in ("POST", "PUT") else None
        response = await self.http.request(
            method, path, content=content, headers=headers, params=params
        )
        assert response.status_code == status, response.text
        return response.json()

    async def post(self, path, **body):
        return await self.request("POST", path, **body)

    async def get(self, path, *, status=200, **params):
        return await self.request("GET", path, status=status, params=params)

    async def refused(self, path, status=422, **body):
        """Posts a request that must fail, and returns the problem's detail."""
        return (await self.post(path, status=status, **body))["detail"]

    async def ingest(self, *turns, session_id="s1", **fields):
        return await self.post("/ingest", session_id=session_id, turns=turns, **fields)

    async def remember(self, content, **fields):
        return (await self.post("/api/remember", content=content, **fields))["id"]

    async def recall(self, query, **fields):
        return await self.post("/recall", query=query, **fields)

    async def best(self, query, **fields):
        return (await self.recall(query, **fields))["results"][0]

    async def listed(self, user="default", **params):
        return (await self.get(f"/api/list/{user}", **params))["results"]

    async def fetched(self, *ids):
        return (await self.post("/api/fetch", ids=ids, use=False))["results"]

    async def texts(self, **params):
        return {memory["text"] for memory in await self.listed(**params)}

    async def episodes(self):
        """Returns the full episodes, oldest first."""
        found = [memory["id"] for memory in await self.listed(kinds="episode")][::-1]
        return (await self.post("/api/fetch", ids=found, use=False))["results"] if found else []

    async def exchanges(self):
        """Returns the user's and the assistant's text of each episode, oldest first."""
        return [(episode["user"], episode["assistant"]) for episode in await self.episodes()]

    async def prompts(self):
        return [user for user, _ in await self.exchanges()]

    async def board(self, **params):
        return (await self.http.get("/context", params=params)).raise_for_status().text

    async def drain(self):
        """Runs all the jobs that are due, as the worker would."""
        await run_due(self.resources.database, self.resources.models)

    async def until(self, statement):
        """Waits until the SQL statement gives a row."""
        async with asyncio.timeout(60):
            while not await self.sql(statement):
                await asyncio.sleep(0.02)

    async def sql(self, statement, *arguments):
        async with self.resources.database.connection() as db:
            return await db.fetch(statement, *arguments)

    async def dump(self):
        where = self.resources.database.address.arguments
        command = [programs_folder(self.resources.settings) / "bin" / "pg_dump", "-h"]
        command += [where["host"][0], "-p", str(where["port"]), "-U", where["user"]]
        done = await asyncio.to_thread(
            subprocess.run, [*command, where["database"]], capture_output=True, check=True
        )
        return done.stdout.decode()
