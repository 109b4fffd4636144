"""Estimates what an import would bring and what it would cost, from a sample of each source."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from afterword.client.connect import connect
from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError
from afterword.core.limits import chunks_in
from afterword.importing.discovery import Found
from afterword.importing.documents import project_of
from afterword.importing.sources import UNREADABLE, Conversation, Document, Source
from afterword_hooks.files import Json
from afterword_hooks.shipper import Gate

# The samples share this much, within these bounds for each.
_SAMPLED_BYTES = 20 * 2**20
_LEAST_BYTES, _MOST_BYTES = 2**17, 2**23


class Providers(NamedTuple):
    """The remote models that an import would call."""

    llm: str | None = None
    daily_calls: int = 0
    embedder: str | None = None


async def providers(settings: Settings) -> Providers:
    """Asks the server for its providers. If none runs, one will start with these settings."""
    try:
        status = await connect(settings).get("/api/status")
    except AfterwordError:
        llm = None if settings.llm_provider == "none" else settings.llm_provider
        is_remote = settings.models and settings.embed_provider != "local"
        embedder = settings.embed_provider if is_remote else None
        return Providers(llm, settings.llm_daily_calls, embedder)
    chat, vectors = status.get("llm") or {}, (status.get("embedder") or {}).get("provider")
    return Providers(
        chat.get("provider"),
        chat.get("daily_calls", 0),
        None if vectors in ("local", "none") else vectors,
    )


@dataclass
class Estimate:
    source: Source
    times: list[float] = field(default_factory=list)
    """The times of the sample's turns or notes that would be stored."""
    beyond: float = 0
    """How many more the rest should hold, up to the time when the source was last written."""
    left_out: Counter[str] = field(default_factory=Counter)

    def within(self, since: float | None, until: float | None) -> int:
        first, last = since or 0, until or float("inf")
        count = sum(first <= at <= last for at in self.times)
        if not self.beyond:
            return count
        start = max(self.times)
        end = max(self.source.modified, start + 1)
        share = max(0, min(end, last) - max(start, first)) / (end - start)
        return count + round(self.beyond * share)


def estimate(found: Found, gate: Gate) -> list[Estimate]:
    """Samples each source. The gate first learns every repository, to place deleted worktrees."""
    budget = min(max(_SAMPLED_BYTES // max(len(found.sources), 1), _LEAST_BYTES), _MOST_BYTES)
    for source in found.sources:
        gate.projects.learn(_folders(source))
    return [_estimate(source, gate, budget) for source in found.sources]


def summary(
    estimates: Sequence[Estimate],
    first: float | None,
    last: float | None,
    providers: Providers | None = None,
) -> Json:
    """Sums up what each kind of source holds between these times."""
    sources = []
    by_label = attrgetter("source.label")
    for label, group in groupby(sorted(estimates, key=by_label), by_label):
        alike = list(group)
        notes = sum(
            estimate.within(first, last)
            for estimate in alike
            if isinstance(estimate.source, Document)
        )
        times = [at for estimate in alike for at in estimate.times] + [
            estimate.source.modified for estimate in alike if estimate.beyond
        ]
        sources.append(
            {
                "source": label,
                "files": len({estimate.source.file for estimate in alike}),
                "bytes": sum(estimate.source.size for estimate in alike),
                "turns": sum(estimate.within(first, last) for estimate in alike) - notes,
                "notes": notes,
                "first": min(times, default=None),
                "last": max(times, default=None),
            }
        )
    left_out = sum((estimate.left_out for estimate in estimates), Counter[str]())
    providers = providers or Providers()
    sessions = (
        estimate.within(first, last)
        for estimate in estimates
        if not isinstance(estimate.source, Document)
    )
    return {
        "sources": sources,
        "left_out": left_out,
        "paid_calls": sum(map(chunks_in, sessions)) if providers.llm else 0,
        "providers": providers._asdict(),
    }


def _folders(source: Source) -> list[str]:
    if not isinstance(source, Conversation):
        return []
    try:
        with source.open(0) as opened:
            return [opened.reader.folder] if opened.reader.folder else []
    except UNREADABLE:
        return []


def _estimate(source: Source, gate: Gate, budget: int) -> Estimate:
    estimate = Estimate(source)
    try:
        if isinstance(source, Conversation):
            _sample(source, gate, budget, estimate)
        elif isinstance(source, Document):
            if refusal := project_of(source, gate).refusal:
                estimate.left_out[refusal] += 1
            else:
                estimate.times = [source.modified for _ in source.read()]
    except UNREADABLE:
        # The import says why, and takes what can be read.
        estimate.beyond = 0
    return estimate


def _sample(source: Conversation, gate: Gate, budget: int, estimate: Estimate) -> None:
    with source.open(0) as opened:
        for stretch in opened.stretches:
            if refusal := gate.refusal(opened.reader, stretch):
                estimate.left_out[refusal] += 1
            else:
                estimate.times.append(stretch.at or source.modified)
            if budget < (read := opened.progress()) < source.size:
                estimate.beyond = len(estimate.times) * (source.size - read) / read
                return
