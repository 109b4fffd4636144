"""Serves a sentence-transformers ONNX export as an OpenAI-compatible API, and prints its URL.

`python -m comparison.embedding_server FOLDER THREADS` runs until its standard input closes.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np

from afterword.inference.runtime import Network

# sentence-transformers and Chroma truncate a text to this length for all-MiniLM-L6-v2.
_MAX_TOKENS = 256


def main(folder: Path, threads: int) -> None:
    network = Network(folder, _MAX_TOKENS, threads)

    def embed(text: str) -> object:
        vector = network.run(text).mean(axis=0)
        return (vector / np.linalg.norm(vector)).tolist()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        # Otherwise a kept connection waits 40 ms for an acknowledgement before each body.
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["content-length"])))["input"]
            data = [{"index": n, "embedding": embed(text)} for n, text in enumerate(texts)]
            body = json.dumps({"object": "list", "data": data}).encode()
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
        sys.stdin.read()


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
