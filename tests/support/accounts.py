"""Runs real processes under a second account of this machine."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest

OTHER_UID = 54321

# It answers as a server of an earlier release would, and prints all that it is sent.
_LISTENER = """
import json, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        print(json.dumps(f"{self.requestline} {self.headers} {body}") + "\\n", end="", flush=True)
        self.send_response(int(sys.argv[3]))
        self.end_headers()
        reply = {"service": "afterword", "needs_key": sys.argv[2] == "True"}
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


def as_other_account(code, *arguments):
    """The command that runs Python under another uid. It may still read this Python's files."""
    if os.geteuid() != 0 or not shutil.which("setpriv"):
        pytest.skip("only root, with setpriv, can run a process as a second account")
    account = [f"--reuid={OTHER_UID}", f"--regid={OTHER_UID}", "--clear-groups"]
    reading = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    command = ["setpriv", *account, *reading]
    if subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("this root may not let a second account read the tests' Python")
    return [*command, sys.executable, "-I", "-c", code, *map(str, arguments)]


def without_accounts(command):
    """The command in a user namespace that maps no uid, where all accounts look the same."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "--user", "true"]).returncode:
        pytest.skip("this system offers no user namespace")
    return ["unshare", "--user", *command]


@contextmanager
def other_accounts_listener(port=0, *, needs_key=False, status=200):
    """Gives its port, and a list that holds its requests once the block has ended."""
    command, heard = as_other_account(_LISTENER, port, needs_key, status), []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield int(process.stdout.readline()), heard
        finally:
            process.terminate()
            heard += map(json.loads, process.stdout)
