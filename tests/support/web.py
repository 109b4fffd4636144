"""Runs a web server on a thread, for the fake services."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def web_server(answer, port=0):
    """Gives its URL. `answer` gets each request's handler, and its body."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer(self, self.rfile.read(int(self.headers.get("content-length", 0))))

        def do_POST(self):
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
