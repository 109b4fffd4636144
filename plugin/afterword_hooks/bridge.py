"""The plugin's MCP server: it passes messages between standard input and the server's `/mcp`.

A direct connection could not name the repository, nor wait for a service that is starting.
"""

from __future__ import annotations

import json
import sys
import threading
import time
from pathlib import Path

from afterword_hooks import HookError, agents, files
from afterword_hooks.config import Config
from afterword_hooks.files import Json, mapping, string
from afterword_hooks.launcher import ensure_listening
from afterword_hooks.repository import project_names
from afterword_hooks.server import Server, project_headers

# A client waits 30 seconds for a server to connect.
_START_SECONDS = 25
_INTERNAL_ERROR, _NO_SUCH_METHOD = -32603, -32601
_VERSION_KEY = "io.modelcontextprotocol/protocolVersion"


class Bridge:
    def __init__(self) -> None:
        folder = Path(agents.project_folder() or Path.cwd())
        self._headers = project_headers(project_names(folder))
        self._headers["Accept"] = "application/json, text/event-stream"
        self._writing = threading.Lock()

    def serve(self) -> None:
        threads: list[threading.Thread] = []
        for line in sys.stdin.buffer:
            message = files.parse_json(line)
            # The server keeps no state, so it has no use for a notification.
            if "id" in message and "method" in message:
                threads = [thread for thread in threads if thread.is_alive()]
                threads.append(threading.Thread(target=self._answer, args=[message], daemon=True))
                threads[-1].start()
        deadline = time.monotonic() + _START_SECONDS
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))

    def _answer(self, message: Json) -> None:
        try:
            reply = self._forward(message)
        except (HookError, OSError) as error:
            reply = {"jsonrpc": "2.0", "error": {"code": _INTERNAL_ERROR, "message": str(error)}}
        with self._writing:
            sys.stdout.buffer.write(json.dumps(reply | {"id": message["id"]}).encode() + b"\n")
            sys.stdout.buffer.flush()

    def _forward(self, message: Json) -> Json:
        if message["method"] == "subscriptions/listen":
            # Its reply is an endless stream, for whose start a client waits before it uses a tool.
            # The tools never change, so there is nothing to listen for.
            error = {"code": _NO_SUCH_METHOD, "message": "This server sends no notifications."}
            return {"jsonrpc": "2.0", "error": error}
        config = Config()
        server, params = Server(config), mapping(message.get("params"))
        ensure_listening(config, server, _START_SECONDS)
        headers = self._headers | {"Mcp-Method": str(message["method"])}
        if name := string(params, "name"):
            headers["Mcp-Name"] = name
        if version := string(params.get("_meta"), _VERSION_KEY):
            headers["MCP-Protocol-Version"] = version
        status, content = server.call("/mcp", json.dumps(message).encode(), headers)
        if "jsonrpc" not in (reply := files.parse_json(content)):
            raise server.refusal(status, content)
        negotiated = string(reply.get("result"), "protocolVersion")
        if message["method"] == "initialize" and negotiated:
            self._headers["MCP-Protocol-Version"] = negotiated
        return reply
