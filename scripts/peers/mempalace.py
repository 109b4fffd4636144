"""mempalace as `mine --mode convos` uses it: a transcript a session, which it cuts into drawers."""

import json
import os
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

from mempalace import embedding
from mempalace.convo_miner import file_conversation_exchange, mine_convos
from mempalace.palace import get_backend_for_palace, get_collection
from mempalace.searcher import search_memories

from peers.child import EMBED_MODEL, EMBED_URL_VARIABLE, STORE, Hit, Json, serve
from peers.chunks import turns_holding

_WING = "history"


class Palace:
    def __init__(self, folder: Path, candidate_strategy: str, lang: str | None = None) -> None:
        self._path = str(folder / STORE)
        self._transcripts, self._sessions = folder / "transcripts", folder / "sessions"
        self._options = {"candidate_strategy": candidate_strategy, "lang": lang}

    def add(self, turns: list[Json]) -> None:
        self._transcripts.mkdir(exist_ok=True)
        self._sessions.mkdir(exist_ok=True)
        first = len(list(self._sessions.iterdir()))
        for number, (_, session_turns) in enumerate(
            groupby(turns, key=lambda t: t["session"]), first
        ):
            texts = {
                turn["id"]: f"> {turn['user']}\n{turn['assistant']}".strip()
                for turn in session_turns
            }
            (self._transcripts / f"{number}.txt").write_text("\n\n".join(texts.values()), "utf-8")
            (self._sessions / f"{number}.txt").write_text(json.dumps(texts))
        mine_convos(str(self._transcripts), self._path, wing=_WING)

    def import_transcripts(self, folder: str) -> None:
        """Let the miner read a client's own files. Their drawers are traced to no turn."""
        mine_convos(folder, self._path, wing=_WING, include_subagents=True)

    def remember(self, sentence: str) -> None:
        place = {"wing": _WING, "room": "general", "source_file": "note", "agent": "compare"}
        file_conversation_exchange(get_collection(self._path), text=sentence, **place)

    def search(self, query: str, limit: int) -> Any:
        return search_memories(query, self._path, n_results=limit, **self._options)

    def hits(self, found: Any) -> Iterable[Hit]:
        if "error" in found or "fallback" in found:
            raise RuntimeError(found)
        for result in found["results"]:
            if (session := self._sessions / result["source_file"]).exists():
                yield Hit(
                    turns_holding(result["text"], json.loads(session.read_text())), result["text"]
                )
            else:
                yield Hit([], result["text"])

    def close(self) -> None:
        get_backend_for_palace(self._path).close_palace(self._path)


if __name__ == "__main__":
    os.environ["MEMPALACE_EMBEDDING_MODEL"] = "openai-compat"
    os.environ["MEMPALACE_EMBEDDING_API_URL"] = os.environ[EMBED_URL_VARIABLE]
    os.environ["MEMPALACE_EMBEDDING_API_MODEL"] = EMBED_MODEL
    # It sends up to 1,000 drawers at once, which a busy machine cannot embed in its two minutes.
    embedding._EF_API_TIMEOUT = 3600
    serve(Palace)
