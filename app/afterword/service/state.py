"""Reports the state of an install as one document, with no secret and no memory's text."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from afterword import __version__
from afterword.client.connect import connect
from afterword.config.settings import URLS, Settings
from afterword.core.errors import AfterwordError
from afterword.install import login_service
from afterword.install.agents import clients
from afterword.install.agents.client import Client
from afterword_hooks import HookError, files
from afterword_hooks.address import without_credentials
from afterword_hooks.backlog import fault_file
from afterword_hooks.config import Config
from afterword_hooks.repository import project_names
from afterword_hooks.rules import load_rules, rules_file
from afterword_hooks.spool import Spool

State = dict[str, Any]
_ROUTES = ("status", "index", "sources", "projects")


async def state(settings: Settings, env_file: Path | None, user_id: str | None) -> State:
    config, folder = Config(env_file), Path.cwd()
    # Pydantic writes a secret as asterisks.
    shown = settings.model_dump(mode="json")
    # Some gateways take their key in the query.
    shown |= {
        name: without_credentials(shown[name]).partition("?")[0] for name in URLS if shown[name]
    }
    return {
        "version": __version__,
        "project": project_names(folder),
        "settings": shown,
        "rules": _rules(),
        "clients": {name: _client(client, folder) for name, client in clients().items()},
        "starts_at_login": login_service.definition().exists(),
        "sessions": [spool.metadata | {"behind": spool.is_behind()} for spool in Spool.all(config)],
        "last_fault": files.read_json(fault_file(config)).get("cause"),
        "server": await _server(settings, user_id),
    }


def _rules() -> State:
    try:
        rules = load_rules()
    except HookError as error:
        return {"error": str(error)}
    return {"file": str(rules_file()), "paused": rules.paused_at(time.time()), **vars(rules)}


def _client(client: Client, folder: Path) -> State:
    try:
        found = client.registration(folder)
    except (AfterwordError, OSError) as error:
        return {"error": str(error)}
    programs = sorted(set(found.programs))
    return {"present": client.is_present(), **asdict(found), "programs": programs}


async def _server(settings: Settings, user_id: str | None) -> State:
    client = connect(settings)
    server: State = {"url": client.url}
    try:
        for name in _ROUTES:
            reply = await client.get(f"/api/{name}", user_id=user_id)
            server[name] = reply.get("results", reply)
    except AfterwordError as error:
        server["error"] = str(error)
    return server
