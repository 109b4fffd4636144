"""The models of one process. Any may be missing, and is then fetched in the background."""

import asyncio
import copy
import logging
import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from afterword.core.logs import describe
from afterword.core.processes import child, python
from afterword.core.settings import Settings
from afterword.inference.catalogue import EMBEDDER, ENTAILMENT, NER, READERS, RERANKER, ModelSpec
from afterword.inference.local import Embedder, Reranker
from afterword.inference.protocols import Embeds, Reranks
from afterword.inference.providers.choosing import chosen_llm
from afterword.inference.reading import Entailment, Ner

logger = logging.getLogger(__name__)
Model = TypeVar("Model")

_FIRST_RETRY_SECONDS = 5
_LAST_RETRY_SECONDS = 300
_MOST_THREADS = 4


class Models:
    def __init__(self, settings: Settings, share_of_cores: float = 1) -> None:
        self.settings = settings
        cores = int(share_of_cores * (os.cpu_count() or 1))
        self._threads = settings.model_threads or min(max(cores, 1), _MOST_THREADS)
        self._on_demand: dict[ModelSpec, Any] = {}
        self._loading = asyncio.Lock()
        self._spoiled = asyncio.Event()
        self._loaded = asyncio.Event()
        self._reader_spoiled = asyncio.Event()
        self.llm = chosen_llm(settings)
        """None unless the user chose a provider."""
        self.embedder: Embeds | None = None
        self.tried = asyncio.Event()
        """Set once the first attempt to get the models has ended, either way."""
        self.reading_tried = asyncio.Event()
        """The same for the models that only the worker needs."""

    @property
    def retrieval_mode(self) -> str:
        return "hybrid" if self.embedder else "lexical"

    async def wait_for_embedder(self) -> Embeds:
        while self.embedder is None:
            await self._loaded.wait()
        return self.embedder

    async def reranker(self) -> Reranks | None:
        """Loaded on first use, since most servers never rerank."""
        return await self._once(RERANKER, Reranker)

    async def ner(self) -> Ner | None:
        """Loaded on first use. None if the models are off, or it has not been fetched."""
        return await self._once(NER, Ner)

    async def entailment(self) -> Entailment | None:
        """Loaded on first use. None if the models are off, or it has not been fetched."""
        return await self._once(ENTAILMENT, Entailment)

    def release_providers(self) -> None:
        """Lets the next call through, however long an outage would have held it back."""
        if self.llm:
            self.llm.breaker.release()

    def sharing(self, settings: Settings) -> "Models":
        """These loaded models, with the LLM of other settings."""
        other = copy.copy(self)
        other.settings, other.llm = settings, chosen_llm(settings)
        return other

    async def keep_ready(self) -> None:
        """Runs until it is cancelled."""
        delay = _FIRST_RETRY_SECONDS
        while self.settings.models:
            await self._load_embedder()
            if missing(self.settings.cache):
                await self._fetch()
                await self._load_embedder()
            self.tried.set()
            if missing(self.settings.cache):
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

    async def keep_reading_ready(self) -> None:
        """Fetches what extraction reads with, after the rest. Runs until it is cancelled."""
        await self.tried.wait()
        delay = _FIRST_RETRY_SECONDS
        while self.settings.models:
            self._reader_spoiled.clear()
            if not self._has_readers():
                await self._fetch("reading")
            self.reading_tried.set()
            if self._has_readers():
                await self._reader_spoiled.wait()
            else:
                logger.warning("Extraction lacks a model. Trying again in %d s.", delay)
                await asyncio.sleep(delay)
                delay = min(2 * delay, _LAST_RETRY_SECONDS)
        self.reading_tried.set()

    def _has_readers(self) -> bool:
        return all(spec.folder(self.settings.cache).exists() for spec in READERS)

    async def _once(self, spec: ModelSpec, load: Callable[[Path, int], Model]) -> Model | None:
        async with self._loading:
            if self._on_demand.get(spec) is None and self.settings.models:
                self._on_demand[spec] = await self._load(spec, load)
        return self._on_demand.get(spec)

    async def _load_embedder(self) -> None:
        self.embedder = self.embedder or await self._load(EMBEDDER, Embedder)
        if self.embedder:
            self._loaded.set()

    async def _fetch(self, *which: str) -> None:
        command = python("afterword.inference.fetch", self.settings.cache, *which)
        async with child(command, stdin=subprocess.DEVNULL) as fetcher:
            await fetcher.wait()

    async def _load(self, spec: ModelSpec, load: Callable[[Path, int], Model]) -> Model | None:
        folder = spec.folder(self.settings.cache)
        if not folder.exists():
            return None
        try:
            return await asyncio.to_thread(load, self.settings.cache, self._threads)
        except Exception as error:
            logger.warning("%s is damaged (%s), and will be rebuilt.", folder, describe(error))
            shutil.rmtree(folder, ignore_errors=True)
            (self._reader_spoiled if spec in READERS else self._spoiled).set()
            return None


def missing(cache: Path) -> list[ModelSpec]:
    return [spec for spec in (EMBEDDER, RERANKER) if not spec.folder(cache).exists()]
