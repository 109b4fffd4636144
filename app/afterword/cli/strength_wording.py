"""The replies of the commands in `strength`, as a person reads them."""

from datetime import tzinfo

from afterword.cli import render
from afterword.cli.common import Reply, count


def similar(reply: Reply) -> str:
    rows = [
        render.row(own, f"{own['similarity']:.2f}  {'same' if own['same'] else '':<4}")
        for own in reply["results"]
    ]
    return "\n".join(rows) or "Nothing is that similar. A lower --threshold shows more."


def merged(reply: Reply) -> str:
    if reply["outcome"] == "unchanged":
        return f"{reply['id']} is already merged into {reply['into']}."
    reworded = ", which the LLM reworded" if reply["rewritten"] else ""
    return (
        f"Merged {reply['id']} into {reply['into']}{reworded}. "
        f"`afterword merge {reply['id']} --undo` takes it out again."
    )


def unmerged(reply: Reply) -> str:
    if reply["outcome"] == "unchanged":
        return f"{reply['id']} is not merged into another."
    reworded = ", whose text changed back" if reply["rewritten"] else ""
    return f"Took {reply['id']} out of {reply['into']}{reworded}."


def pinned(reply: Reply, *, off: bool) -> str:
    ids = [memory["id"] for memory in reply["results"]]
    return f"{'Unpinned' if off else 'Pinned'} {count(len(ids))}{render.with_ids(ids)}"


def reinforced(reply: Reply, outcome: str) -> str:
    links = f", and changed {count(reply['links'], 'link')}" if reply["links"] else ""
    return f"Marked {count(reply['recorded'])} {outcome}{links}{render.with_ids(reply['ids'])}"


def decayed(reply: Reply) -> str:
    remove, queue = ("Would remove", "queue") if reply["dry_run"] else ("Removed", "queued")
    done = (
        f"{remove} {count(reply['links_removed'], 'weak link')} and "
        f"{count(reply['retrievals_removed'], 'old tracking id')}, and {queue} "
        f"{count(reply['sessions_queued'], 'session')} for a summary."
    )
    now = _table({"Levels": _shares(reply["by_level"]), "Tiers": _shares(reply["by_tier"])})
    return f"{done}\n{now}".strip()


def consolidated(reply: Reply) -> str:
    if not (reply["summaries"] or reply["queued"]):
        return "No session needs a summary. A lower --days takes newer ones."
    turns = count(reply["episodes"], "turn")
    if reply["dry_run"]:
        return f"Would summarise {turns} in {count(reply['summaries'], 'session')}."
    written = f"Wrote {count(reply['summaries'], 'summary')}"
    if not reply["queued"]:
        return f"{written} of {turns}{render.with_ids(reply['ids'])}"
    left = count(reply["queued"], "more session")
    return f"{written}{render.with_ids(reply['ids'])}\nLeft {left} to the worker."


def stats(reply: Reply, zone: tzinfo) -> str:
    if not reply["total"]:
        return "No memories."
    graph = reply["graph"]
    first, last = (render.when(reply[end], zone) for end in ("oldest_at", "newest_at"))
    return _table(
        {
            "Memories": render.kinds(reply["by_kind"]),
            "Period": f"{first} to {last}",
            "Types": _shares(reply["by_type"]),
            "Categories": _shares(reply["by_category"]),
            "Tiers": _shares(reply["by_tier"]),
            "Levels": _shares(reply["by_level"]),
            "Averages": f"salience {reply['average_salience']:.0f}, "
            f"importance {reply['average_importance']:.2f}",
            "Pinned": f"{reply['pinned']:,}",
            "Uses": f"{reply['uses']:,}",
            "Feedback": _shares(reply["feedback"]),
            "Links": f"{graph['links']:,}, of which {graph['permanent_links']:,} permanent",
            "Entities": f"{graph['entities']:,}",
        }
    )


def _table(rows: dict[str, str]) -> str:
    return "\n".join(f"{label + ':':<12}{value}" for label, value in rows.items() if value)


def _shares(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in counts.items() if n)
