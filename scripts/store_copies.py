"""Serves throw-away copies of a store in this process, with a clock that can be set."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx

from afterword.api.app import create_app
from afterword.config.settings import Settings, load_settings
from afterword.core.processes import background
from afterword.db.connection import Address, Database, locate
from afterword.inference.models import Models
from afterword.recall.resources import Resources
from afterword.service.store import open_store, owning_home
from afterword_worker.poller import run_due
from histories import Json


class Copy:
    def __init__(self, database: Database, models: Models) -> None:
        self.now = datetime.now(UTC)
        self.resources = Resources(models.settings, database, models, clock=lambda: self.now)
        transport = httpx.ASGITransport(create_app(self.resources))
        self.http = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    async def post(self, path: str, **body: Any) -> Json:
        reply: Json = (await self.http.post(path, json=body)).raise_for_status().json()
        return reply

    async def sweep(self, user: str) -> Json:
        """Run the sweep, and then the jobs that it queued."""
        swept = await self.post("/api/decay", user_id=user)
        await run_due(self.resources.database, self.resources.models)
        return swept


class Store:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._address = locate(models.settings)

    @asynccontextmanager
    async def original(self) -> AsyncIterator[Copy]:
        async with Database(self._address) as database:
            yield Copy(database, self._models)

    @asynccontextmanager
    async def copy(self) -> AsyncIterator[Copy]:
        async with self._database("template1").connected() as db:
            await db.execute("DROP DATABASE IF EXISTS copy WITH (FORCE)")
            await db.execute("CREATE DATABASE copy TEMPLATE postgres STRATEGY FILE_COPY")
            try:
                async with Database(self._database("copy")) as database:
                    yield Copy(database, self._models)
            finally:
                await db.execute("DROP DATABASE copy WITH (FORCE)")

    def _database(self, name: str) -> Address:
        return Address(self._address.arguments | {"database": name})


@asynccontextmanager
async def opened(home: Path, **changes: Any) -> AsyncIterator[Store]:
    """Open the store in `home` with default settings. No server may be running there."""
    settings = Settings.model_construct(home=home.resolve(), cache=load_settings().cache, **changes)
    models = Models(settings)
    with owning_home(settings):
        async with open_store(settings), background(models.keep_ready()):
            await models.tried.wait()
            yield Store(models)
