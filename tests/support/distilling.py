"""Plays a reader: leases the unread turns, and replies with given items."""


def item(kind, text, *evidence, **more):
    """Each piece of evidence is a turn's id and a quote."""
    quotes = [{"turn": turn_id, "quote": quote} for turn_id, quote in evidence]
    return {"kind": kind, "text": text, "evidence": quotes} | more


async def distil(api, *items, **options):
    batch = await api.post("/api/distil/next", **options)
    return await api.post("/api/distil", batch_id=batch["batch_id"], items=list(items))
