"""The models of one process. Either may be missing, and is then fetched in the background."""

import asyncio
import logging
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from afterword.core.logs import describe
from afterword.core.processes import child, python
from afterword.core.settings import Settings
from afterword.inference.catalogue import EMBEDDER, RERANKER, ModelSpec
from afterword.inference.local import Embedder, Reranker

logger = logging.getLogger(__name__)
Model = TypeVar("Model")

_FIRST_RETRY_SECONDS = 5
_LAST_RETRY_SECONDS = 300
_MOST_THREADS = 4


class Models:
    def __init__(self, settings: Settings, share_of_cores: float = 1) -> None:
        self._settings = settings
        cores = int(share_of_cores * (os.cpu_count() or 1))
        self._threads = settings.model_threads or min(max(cores, 1), _MOST_THREADS)
        self._reranker: Reranker | None = None
        self._loading = asyncio.Lock()
        self._spoiled = asyncio.Event()
        self._loaded = asyncio.Event()
        self.embedder: Embedder | None = None
        self.tried = asyncio.Event()
        """Set once the first attempt to get the models has ended, either way."""

    @property
    def retrieval_mode(self) -> str:
        return "hybrid" if self.embedder else "lexical"

    async def wait_for_embedder(self) -> Embedder:
        while self.embedder is None:
            await self._loaded.wait()
        return self.embedder

    async def reranker(self) -> Reranker | None:
        """Loaded on first use, since most servers never rerank."""
        async with self._loading:
            if self._reranker is None and self._settings.models:
                self._reranker = await self._load(RERANKER, Reranker)
        return self._reranker

    async def keep_ready(self) -> None:
        """Runs until it is cancelled."""
        delay = _FIRST_RETRY_SECONDS
        while self._settings.models:
            await self._load_embedder()
            if missing(self._settings.cache):
                await self._fetch()
                await self._load_embedder()
            self.tried.set()
            if missing(self._settings.cache):
                logger.warning(
                    "A model is missing, and recall is %s. Trying again in %d s.",
                    self.retrieval_mode,
                    delay,
                )
                await asyncio.sleep(delay)
                delay = min(2 * delay, _LAST_RETRY_SECONDS)
            else:
                self._spoiled.clear()
                await self._spoiled.wait()
        self.tried.set()

    async def _load_embedder(self) -> None:
        self.embedder = self.embedder or await self._load(EMBEDDER, Embedder)
        if self.embedder:
            self._loaded.set()

    async def _fetch(self) -> None:
        command = python("afterword.inference.fetch", self._settings.cache)
        async with child(command, stdin=subprocess.DEVNULL) as fetcher:
            await fetcher.wait()

    async def _load(self, spec: ModelSpec, load: Callable[[Path, int], Model]) -> Model | None:
        folder = spec.folder(self._settings.cache)
        if not folder.exists():
            return None
        try:
            return await asyncio.to_thread(load, self._settings.cache, self._threads)
        except Exception as error:
            logger.warning("%s is damaged (%s), and will be rebuilt.", folder, describe(error))
            shutil.rmtree(folder, ignore_errors=True)
            self._spoiled.set()
            return None


def missing(cache: Path) -> list[ModelSpec]:
    return [spec for spec in (EMBEDDER, RERANKER) if not spec.folder(cache).exists()]
