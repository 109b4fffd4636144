"""Drives an installation of afterword through its command and over HTTP, so any version will do."""

import json
import os
import resource
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from huggingface_hub.constants import HF_HOME

from afterword.config.settings import load_settings
from afterword.core.runfile import running_server
from afterword.index.vectors import EMBED_JOB
from footprint import family
from histories import Json
from live_server import Api

KEY_VARIABLE = "AFTERWORD_API_KEYS"
_NOT_INHERITED = ("AFTERWORD_", "XDG_", "CLAUDE", "CODEX", "CURSOR", "PYTHONPATH")
# A first start downloads and builds the models.
_LOADING_SECONDS = 900


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the importer, the server, the worker and Postgres together."""


class ImportCost(NamedTuple):
    searchable: Cost
    """From the start of the import until nothing is left to embed."""
    settled: Cost
    """Until extraction and every other job is done too."""


class User:
    """Asks with a token of the user's, since an MCP tool takes no `user_id`."""

    def __init__(self, name: str, http: httpx.Client) -> None:
        self._name, self._api = name, Api(http)

    def read(self, query: str) -> str:
        """Return the MCP tool's reply. A client may show either form, so the longer counts."""
        call = {"name": "recall", "arguments": {"query": query}}
        reply = self._api.post("/mcp", jsonrpc="2.0", id=1, method="tools/call", params=call)
        if "error" in reply or (result := reply["result"]).get("isError"):
            sys.exit(f"The recall tool failed: {reply}")
        forms = ["\n".join(block["text"] for block in result["content"])]
        if structured := result.get("structuredContent"):
            forms.append(json.dumps(structured, ensure_ascii=False, separators=(",", ":")))
        return max(forms, key=len)

    def doubts(self, query: str) -> bool:
        return not self._api.post("/recall", query=query)["confident"]

    def milliseconds(self, query: str) -> float:
        return self._api.timed("/recall", self._name, query=query)[1]


class Installation:
    def __init__(
        self, command: Sequence[str], environment: dict[str, str], server: psutil.Process, url: str
    ) -> None:
        self.environment = environment
        self._run = partial(_run, command, environment)
        self._server, self._url, self._key = server, url, environment[KEY_VARIABLE]

    @contextmanager
    def api(self) -> Iterator[Api]:
        with self._client(self._key) as http:
            yield Api(http)

    def import_transcripts(self, user: str, folder: Path, project: str = "") -> ImportCost | None:
        """Return None if the user had turns already, since the import then has little to do."""
        self.settle(user)
        had_turns = self._has_turns(user)
        started, cpu_before = time.perf_counter(), self._cpu_seconds()

        def cost() -> Cost:
            return Cost(time.perf_counter() - started, self._cpu_seconds() - cpu_before)

        address = {"AFTERWORD_URL": self._url, "AFTERWORD_TOKEN": self._key}
        place = ("--user", user, "--project", project or user)
        self._run("import", "--yes", *place, str(folder), **address)
        self._wait(user, lambda status: all(job["kind"] != EMBED_JOB for job in status["jobs"]))
        searchable = cost()
        self.settle(user)
        return None if had_turns else ImportCost(searchable, cost())

    def settle(self, user: str) -> None:
        self._wait(user, lambda status: not status["pending_jobs"])

    @contextmanager
    def user(self, name: str) -> Iterator[User]:
        if not self._has_turns(name):
            sys.exit(f"The store at {self._url} holds no turn of {name}.")
        with self._client(self._key) as admin:
            issued = Api(admin).post("/api/tokens", user_id=name, name="benchmark")
            try:
                with self._client(issued["token"]) as http:
                    yield User(name, http)
            finally:
                admin.delete(f"/api/tokens/{issued['id']}", params={"user_id": name})

    def _has_turns(self, user: str) -> bool:
        return bool(self._wait(user, lambda _: True)["memories"].get("episode"))

    def _wait(self, user: str, is_done: Callable[[Json], bool]) -> Json:
        """Return the user's status once the embedder is loaded and `is_done` holds of it."""
        started = time.perf_counter()
        with self._client(self._key) as http:
            while True:
                reply = http.get("/api/status", params={"user_id": user})
                if reply.status_code == httpx.codes.UNAUTHORIZED:
                    sys.exit(
                        f"A server runs at {self._url} already. Set {KEY_VARIABLE} to its key."
                    )
                status: Json = reply.raise_for_status().json()
                if status["failed_jobs"] or status["configured_mode"] != "hybrid":
                    sys.exit(f"{user} cannot be embedded: {status}")
                if status["retrieval_mode"] == "hybrid":
                    if is_done(status):
                        return status
                elif time.perf_counter() - started > _LOADING_SECONDS:
                    sys.exit(f"The embedder did not load: {status['embedder']}")
                # Asking costs the server time too, so a long wait asks less often.
                time.sleep(min(0.1 + (time.perf_counter() - started) / 100, 5))

    def _cpu_seconds(self) -> float:
        """A process that has ended counts among its parent's children, as the importer does."""
        ended = resource.getrusage(resource.RUSAGE_CHILDREN)
        total = ended.ru_utime + ended.ru_stime
        for process in family(self._server):
            with suppress(psutil.NoSuchProcess):
                used = process.cpu_times()
                total += used.user + used.system + used.children_user + used.children_system
        return total

    def _client(self, credential: str) -> httpx.Client:
        headers = {"X-API-Key": credential, "Accept": "application/json, text/event-stream"}
        return httpx.Client(base_url=self._url, headers=headers, trust_env=False, timeout=600)


@contextmanager
def running_installation(command: Sequence[str], home: Path | None) -> Iterator[Installation]:
    """Serve `home` with default settings. A server that runs there already is used, and left."""
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        home = home or scratch / "store"
        key = os.environ.get(KEY_VARIABLE, "").partition(",")[0] or secrets.token_urlsafe()
        environment = _environment(scratch, home, key)
        run = partial(_run, command, environment)
        if not running_server(home):
            stack.callback(run, "stop")
            run("serve", "--detach")
        running = running_server(home)
        if not (running and running.url):
            sys.exit(f"No server answers for {home}.")
        yield Installation(command, environment, running.process, running.url)


def _environment(scratch: Path, home: Path, key: str) -> dict[str, str]:
    """Of the user's own, only the downloads and the number of threads are shared."""
    settings = load_settings()
    return {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)} | {
        "HOME": str(scratch),
        "HF_HOME": HF_HOME,
        "AFTERWORD_CACHE": str(settings.cache),
        "AFTERWORD_MODEL_THREADS": str(settings.model_threads or ""),
        "AFTERWORD_HOME": str(home),
        "AFTERWORD_PORT": "0",
        KEY_VARIABLE: key,
    }


def _run(command: Sequence[str], environment: dict[str, str], *words: str, **more: str) -> None:
    done = subprocess.run(
        [*command, *words],
        env=environment | more,
        cwd=environment["HOME"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"`{command[-1]} {words[0]}` failed: {done.stderr.strip()}")
