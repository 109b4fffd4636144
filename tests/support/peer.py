"""A peer for scripts/compare.py that needs no install. It ranks lines by the words they share."""

import json

from peers.child import STORE, Hit, serve, text_of


class Lines:
    def __init__(self, folder):
        (folder / STORE).mkdir(exist_ok=True)
        self._file = folder / STORE / "lines.json"
        self._lines = json.loads(self._file.read_text()) if self._file.exists() else []

    def add(self, turns):
        print("What a peer prints must stay out of the pipe.")
        self._lines += [[[t["id"]], line] for t in turns for line in text_of(t).splitlines()]

    def remember(self, sentence):
        self._lines.append([[], sentence])

    def search(self, query, limit):
        words = set(query.lower().split())
        return sorted(self._lines, key=lambda line: -len(words & set(line[1].split())))[:limit]

    def hits(self, found):
        return (Hit(*line) for line in found)

    def close(self):
        self._file.write_text(json.dumps(self._lines))


if __name__ == "__main__":
    serve(Lines)
