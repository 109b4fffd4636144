"""A user's machine: a HOME of its own, where the real hook commands and the command line run."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path

import psutil
import uvicorn

from afterword.api.app import create_app
from afterword.core.processes import wait_until_gone
from tests.support.fork_server import run_afterword
from tests.support.service import own_home
from tests.support.web import web_server

PLUGIN = Path(__file__).parents[2] / "plugin"


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(path, content):
    """Records as JSON lines, or a text or bytes as they are."""
    path.parent.mkdir(parents=True, exist_ok=True)
    content = lines_of(content) if isinstance(content, list) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def context_of(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


class Machine:
    def __init__(self, home, **env):
        self.home = home
        home.mkdir(parents=True, exist_ok=True)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = own_home(home) | {"PATH": path, "CLAUDE_PLUGIN_ROOT": str(PLUGIN)} | env

    def transcript(self, transcript, tail=""):
        """Saves it where Claude Code would."""
        folder = self.home / ".claude" / "projects" / re.sub(r"\W", "-", transcript.cwd)
        return save(folder / f"{transcript.session}.jsonl", lines_of(transcript.records) + tail)

    async def hook(self, event, transcript, *, tail="", env=None, command=None, **given):
        """Saves the transcript, and runs the plugin's hook on it."""
        hooks = json.loads((PLUGIN / "hooks" / "hooks.json").read_text())["hooks"]
        command = command or hooks[event][0]["hooks"][0]["command"]
        payload = {"session_id": transcript.session, "cwd": transcript.cwd}
        payload["transcript_path"] = str(self.transcript(transcript, tail))
        return await self.run_hook(command, payload | {"hook_event_name": event} | given, env)

    async def run_hook(self, command, given, env=None, *, settle=True):
        """Its output, once all that it detached has ended."""
        content = (
            given if isinstance(given, bytes) else json.dumps(given, ensure_ascii=False).encode()
        )
        done = await self.execute(["sh", "-c", command], content, env)
        assert done.returncode == 0
        if settle:
            await self.settle()
        return json.loads(done.stdout or "{}")

    async def settle(self):
        assert not await asyncio.to_thread(wait_until_gone, self.detached(), 120)

    def detached(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                is_hook = "afterword_hooks" in " ".join(process.cmdline())
                if is_hook and process.environ().get("HOME") == str(self.home):
                    found.append(process)
        return found

    async def run(self, *arguments, ok=True, stdin="", env=None, cwd=None):
        """Standard output, or with `ok=False` standard error."""
        where = {"env": self.env | (env or {}), "cwd": cwd or self.home}
        out, err = await asyncio.to_thread(run_afterword, arguments, ok=ok, stdin=stdin, **where)
        return out if ok else err or out

    async def json(self, *arguments, **options):
        return json.loads(await self.run(*arguments, "--json", **options))

    async def imported(self, *arguments, **options):
        return await self.json("import", *arguments, "--yes", **options)

    def rules(self, **rules):
        save(self.home / ".config" / "afterword" / "capture.json", json.dumps(rules))

    async def execute(self, command, given=b"", env=None, cwd=None):
        return await asyncio.to_thread(
            subprocess.run,
            command,
            input=given,
            env=self.env | (env or {}),
            cwd=cwd or self.home,
            capture_output=True,
            timeout=300,
        )


class Listening:
    """The application on a port, with a record of what it was sent."""

    def __init__(self, resources):
        self._app = create_app(resources)
        self.url = None
        self.paths = []
        self.bodies = []
        self.refuse = lambda body: False
        """Says which ingests get a 503."""

    async def __call__(self, scope, receive, send):
        self.paths.append(scope.get("path"))
        if scope.get("path") != "/ingest":
            return await self._app(scope, receive, send)
        messages = [await receive()]
        while messages[-1].get("more_body"):
            messages.append(await receive())
        self.bodies.append(b"".join(message["body"] for message in messages).decode())
        if self.refuse(self.bodies[-1]):
            await send({"type": "http.response.start", "status": 503})
            return await send({"type": "http.response.body"})

        async def replay():
            return messages.pop(0) if messages else await receive()

        return await self._app(scope, replay, send)


@asynccontextmanager
async def listening(resources, port=0):
    app = Listening(resources)
    config = uvicorn.Config(app, log_config=None, ws="none", interface="asgi3", proxy_headers=False)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        app.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield app
        finally:
            server.should_exit = True
            await task


@contextmanager
def stranger(*, hangs=False, port=0):
    """Some other web server. Gives its URL, and the list of all that it was sent."""
    heard, released = [], threading.Event()

    def answer(call, body):
        heard.append(f"{call.requestline}\n{call.headers}{body.decode()}")
        if hangs:
            released.wait()
            return
        call.send_response(200)
        call.end_headers()
        call.wfile.write(b'{"status": "ok"}')

    with web_server(answer, port) as url:
        try:
            yield url, heard
        finally:
            released.set()
