"""Sums up what an import would bring between two times, and what it would cost."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from afterword.client.connect import connect
from afterword.config.settings import Settings
from afterword.core.errors import AfterwordError
from afterword.core.limits import BATCH_CHARS, distil_estimate
from afterword.importing.inventory import Entry, Inventory
from afterword.importing.sources import Document
from afterword_hooks.distilling import background_reader
from afterword_hooks.files import Json
from afterword_hooks.shipper import OUTSIDE_THE_DATES

PASSAGES_A_SECOND = 25
"""The default embedder's rate on one core. docs/import.md says how it was measured."""


class Providers(NamedTuple):
    """The models that an import would call. `llm` and `embedder` name only remote ones."""

    llm: str | None = None
    daily_calls: int = 0
    embedder: str | None = None
    embeds_locally: bool = True
    agent: str | None = None
    """The user's own agent, if it distils in the background."""
    batch_chars: int = BATCH_CHARS


async def providers(settings: Settings) -> Providers:
    reader = background_reader()
    own = await _servers_providers(settings)
    return own._replace(
        agent=reader.agent if reader else None, batch_chars=settings.llm_batch_chars
    )


async def _servers_providers(settings: Settings) -> Providers:
    """Asks the server for its providers. If none runs, one will start with these settings."""
    try:
        status = await connect(settings).get("/api/status")
    except AfterwordError:
        llm = None if settings.llm_provider == "none" else settings.llm_provider
        is_remote = settings.models and settings.embed_provider != "local"
        embedder = settings.embed_provider if is_remote else None
        return Providers(llm, settings.llm_daily_calls, embedder, settings.models and not is_remote)
    chat, vectors = status.get("llm") or {}, (status.get("embedder") or {}).get("provider")
    return Providers(
        chat.get("provider"),
        (status.get("distil") or chat).get("daily_calls", 0),
        None if vectors in ("local", "none") else vectors,
        vectors == "local" if vectors else settings.models,
    )


def summary(
    inventories: Sequence[Inventory], first: float | None, last: float | None, paid: Providers
) -> Json:
    """Sums up each kind of source. A turn that several sources hold counts once."""
    known: set[Hashable] = set()
    turns_out: Counter[str] = Counter()
    notes_out: Counter[str] = Counter()
    sessions_out: defaultdict[str, dict[str | None, int]] = defaultdict(dict)
    counted: list[Inventory] = []
    for inventory in inventories:
        is_note = isinstance(inventory.source, Document)
        taken = []
        for entry in inventory.entries:
            is_within = (first or entry.at) <= entry.at <= (last or entry.at)
            if reason := entry.refusal or (None if is_within else OUTSIDE_THE_DATES):
                (notes_out if is_note else turns_out)[reason] += round(entry.weight)
                if not is_note:
                    sessions_out[reason][entry.session] = inventory.weight
                continue
            if known.isdisjoint(entry.identities):
                taken.append(entry)
            known.update(entry.identities)
        counted.append(inventory._replace(entries=taken))
    by_label = attrgetter("source.label")
    groups = groupby(sorted(counted, key=by_label), by_label)
    sessions = [one for one in counted if one.weight and not isinstance(one.source, Document)]
    turns = sum(_count(one.entries) for one in sessions) if paid.llm or paid.agent else 0
    calls, tokens = distil_estimate(turns, paid.batch_chars)
    passages = round(sum(entry.passages * entry.weight for one in counted for entry in one.entries))
    return {
        "sources": [_totals(label, list(alike)) for label, alike in groups],
        "is_exact": all(inventory.is_whole for inventory in inventories),
        "left_out": turns_out + notes_out,
        "notes_left_out": notes_out,
        "sessions_left_out": {reason: sum(each.values()) for reason, each in sessions_out.items()},
        "passages": passages,
        "embedding_seconds": round(passages / PASSAGES_A_SECOND) if paid.embeds_locally else None,
        "paid_calls": calls,
        "paid_tokens": tokens,
        "providers": paid._asdict(),
    }


def _totals(label: str, alike: list[Inventory]) -> Json:
    entries = [entry for inventory in alike for entry in inventory.entries]
    notes = sum(len(one.entries) for one in alike if isinstance(one.source, Document))
    return {
        "source": label,
        "files": len({inventory.source.file for inventory in alike}),
        "bytes": sum(inventory.source.size for inventory in alike),
        "turns": _count(entries) - notes,
        "notes": notes,
        "first": min((entry.at for entry in entries), default=None),
        "last": max((entry.at for entry in entries), default=None),
    }


def _count(entries: Sequence[Entry]) -> int:
    return round(sum(entry.weight for entry in entries))
