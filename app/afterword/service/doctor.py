"""Checks an install, and names the cure for each fault. It changes nothing."""

import asyncio
import os
import shutil
from pathlib import Path
from typing import Literal, NamedTuple

from afterword.core.errors import AfterwordError
from afterword.core.runfile import running_server
from afterword.core.settings import Settings
from afterword.db import install, jobs, schema
from afterword.db.embedded import programs_folder
from afterword.db.locate import locate
from afterword.inference.models import missing
from afterword.memory.project_names import canonical
from afterword.remote.connect import connect
from afterword.remote.repository import project_names

_LOW_DISK_BYTES = 500 * 2**20
# A worker that was only just started needs this long to load its model.
_WORKER_START_SECONDS = 5


class Check(NamedTuple):
    name: str
    state: Literal["ok", "warning", "failed"]
    detail: str


async def examine(settings: Settings) -> list[Check]:
    checks = [_project()]
    if settings.url is None:
        checks += [_data_folder(settings), _models(settings), *await _database(settings)]
    return checks + await _server(settings)


def _project() -> Check:
    names = project_names(Path.cwd())
    detail = canonical(names[0]) if names else "none here, so notes are global"
    return Check("project", "ok", detail)


def _data_folder(settings: Settings) -> Check:
    nearest = next(p for p in (settings.home, *settings.home.parents) if p.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        cure = "Set AFTERWORD_HOME to a folder of your own."
        return Check("data folder", "failed", f"{nearest} cannot be written. {cure}")
    free = shutil.disk_usage(nearest).free
    if free < _LOW_DISK_BYTES:
        return Check("data folder", "warning", f"Only {free >> 20} MB are free. Make room.")
    return Check("data folder", "ok", f"{settings.home}, {free >> 30} GB free")


def _models(settings: Settings) -> Check:
    if not settings.models:
        return Check("models", "warning", "Off, so recall is lexical. Unset AFTERWORD_MODELS.")
    if absent := missing(settings.cache):
        names = " and ".join(spec.repository for spec in absent)
        cure = "`afterword serve` fetches them when it can reach huggingface.co."
        return Check("models", "warning", f"Missing: {names}. {cure}")
    return Check("models", "ok", str(settings.cache / "models"))


async def _database(settings: Settings) -> list[Check]:
    if settings.database_url is None and running_server(settings.home) is None:
        state = "stopped" if install.is_installed(programs_folder(settings)) else "not installed"
        return [Check("database", "warning", f"Embedded, and {state}. Run `afterword serve`.")]
    checks = []
    address = locate(settings)
    try:
        async with address.connected() as db:
            kind = "external" if settings.database_url else "embedded"
            checks.append(Check("database", "ok", f"{kind}, Postgres {db.get_server_version()[0]}"))
            await schema.check(address)
            checks.append(Check("schema", "ok", f"revision {schema.REVISIONS[-1]}"))
    except AfterwordError as error:
        return [*checks, Check("schema" if checks else "database", "failed", str(error))]
    if settings.models and not missing(settings.cache):
        checks.append(await worker_check(settings))
    return checks


async def worker_check(settings: Settings) -> Check:
    async with locate(settings).connected() as db:
        for _ in range(10 * _WORKER_START_SECONDS):
            if await jobs.has_worker(db):
                return Check("worker", "ok", "listening for jobs")
            await asyncio.sleep(0.1)
    cure = "Restart `afterword serve`, or run `afterword worker`."
    return Check("worker", "failed", f"No worker listens for jobs. {cure}")


async def _server(settings: Settings) -> list[Check]:
    client = connect(settings)
    try:
        status = await client.get("/api/status")
    except AfterwordError as error:
        return [Check("server", "failed", str(error))]
    pending, failed = status["pending_jobs"], status["failed_jobs"]
    return [
        Check("server", "ok", f"{client.url}, version {status['version']}"),
        Check("recall", "ok", "hybrid")
        if status["retrieval_mode"] == "hybrid"
        else Check("recall", "warning", "Lexical, until the server has its models."),
        Check("jobs", "failed", f"{failed} failed. A restart tries them again; the log says why.")
        if failed
        else Check("jobs", "ok", f"{pending} pending"),
    ]
