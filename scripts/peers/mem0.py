"""mem0ai with `infer=False`, on its default local Qdrant. A message is a memory."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from mem0 import Memory

from peers.child import EMBED_MODEL, EMBED_URL_VARIABLE, STORE, Hit, Json, serve

_USER = "someone"
_DIMENSIONS = 384


class Mem0:
    def __init__(self, folder: Path, keywords: bool) -> None:
        (store := folder / STORE).mkdir(exist_ok=True)
        local = {"openai_base_url": os.environ[EMBED_URL_VARIABLE], "api_key": "unused"}
        qdrant = {"path": str(store / "qdrant"), "on_disk": True}
        self._memory = Memory.from_config(
            {
                "embedder": {"provider": "openai", "config": local | {"model": EMBED_MODEL}},
                # The LLM is never called, but mem0 requires one.
                "llm": {"provider": "openai", "config": local},
                "vector_store": {
                    "provider": "qdrant",
                    "config": qdrant | {"embedding_model_dims": _DIMENSIONS},
                },
                "history_db_path": str(store / "history.db"),
            }
        )
        # False is what mem0 sets here when fastembed is missing, as after a plain install.
        self._memory.vector_store._bm25_encoder = keywords and _keyword_encoder(folder)

    def add(self, turns: list[Json]) -> None:
        for turn in turns:
            messages = [{"role": r, "content": turn[r]} for r in ("user", "assistant") if turn[r]]
            self._memory.add(messages, user_id=_USER, metadata={"turn": turn["id"]}, infer=False)

    def remember(self, sentence: str) -> None:
        self._memory.add(sentence, user_id=_USER, infer=False)

    def search(self, query: str, limit: int) -> Any:
        return self._memory.search(query, filters={"user_id": _USER}, top_k=limit)

    def hits(self, found: Any) -> Iterable[Hit]:
        for result in found["results"]:
            yield Hit([(result.get("metadata") or {}).get("turn", "")], result["memory"])

    def close(self) -> None:
        self._memory.vector_store.client.close()
        self._memory.close()


def _keyword_encoder(folder: Path) -> Any:
    """Build mem0's keyword encoder, with NLTK's stop words in place of a downloaded list.

    When that download fails, mem0 goes on without keywords and only logs it.
    """
    from bm25s.stopwords import STOPWORDS_EN_PLUS
    from fastembed import SparseTextEmbedding

    return SparseTextEmbedding(
        "Qdrant/bm25", specific_model_path=str(folder), stopwords=set(STOPWORDS_EN_PLUS)
    )


if __name__ == "__main__":
    serve(Mem0)
