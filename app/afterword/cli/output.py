"""Formats the server's replies as text for the terminal."""

import shutil
import textwrap
from datetime import UTC, datetime, timedelta, tzinfo

from afterword.cli.options import Reply, count
from afterword.core.times import to_the_minute
from afterword.text.gists import shortened

_LEAST_TEXT = 20
_MAX_WIDTH = 100
_MAX_IDS = 20
_NOUNS = {"timeline": "timeline entry", "web": "web page"}
_SOURCES = {"web": "read in", "summary": "summary of"}


def recalled(reply: Reply, zone: tzinfo) -> str:
    blocks = [_result(result, zone) for result in reply["results"]] or ["Nothing found."]
    if reply["results"] and not reply["confident"]:
        blocks.insert(0, "Nothing matches well. The nearest:")
    if reply["retrieval_mode"] == "lexical":
        blocks.append("Searched by words alone.")
    return "\n\n".join(blocks)


def listed(reply: Reply, zone: tzinfo) -> str:
    lines = [row(m, f"{when(m['at'], zone)}  {m['level']}") for m in reply["results"]]
    if reply["cursor"]:
        lines.append(f"More: --cursor {reply['cursor']}")
    return "\n".join(lines) or "No memories."


def row(memory: Reply, columns: str) -> str:
    # From L3 on, a memory's level text is keywords, which nobody can read.
    faded = memory.get("shown") if memory.get("level") in ("L1", "L2") else None
    text = memory.get("hook") or faded or memory["text"]
    text = f"(undone) {text}" if memory.get("undone") else text
    lead = f"{memory['id']:<8} {columns}  "
    return lead + shortened(text, max(_width() - len(lead), _LEAST_TEXT))


def memory(reply: Reply, zone: tzinfo) -> str:
    labels = {
        "type": reply["memory_type"],
        "category": reply["category"],
        "tags": ", ".join(reply["tags"]),
        "salience": f"{reply['salience']} of 100",
        "tier": reply["tier"].replace("_", " "),
        "level": reply["level"],
        "uses": str(reply["uses"]),
        "pinned": reply["pinned"] and "yes",
        "session": reply["session_id"],
        "branch": reply.get("branch"),
        "previous": reply.get("previous_id"),
        "next": reply.get("next_id"),
        "replies to": reply.get("reply_to"),
        _SOURCES.get(reply["kind"], "said in"): ", ".join(reply.get("sources", [])),
        "gave": ", ".join(reply.get("derived_ids", [])),
        "fixed by": ", ".join(reply.get("fixed_by", [])),
        "names": ", ".join(entity["name"] for entity in reply.get("entities", [])),
        "commit": reply.get("commit"),
        "held until": reply.get("valid_to") and when(reply["valid_to"], zone),
        "pages read": ", ".join(reply.get("page_ids", [])),
        "revision": reply.get("revision"),
        "superseded by": reply.get("superseded_by"),
        "retired": reply.get("retired") and "by an upgrade; pin it to bring it back",
        "merged into": reply.get("merged_into"),
        "merged from": ", ".join(reply.get("merged", [])),
        "summarised in": reply.get("summary_id"),
        "links": ", ".join(map(_link, reply.get("links", []))),
    }
    facts = "\n".join(f"{label}: {value}" for label, value in labels.items() if value)
    lists = [
        f"{name.title()}:\n" + textwrap.indent("\n".join(reply[name]), "  ")
        for name in ("files", "commands", "errors")
        if reply.get(name)
    ]
    return "\n\n".join([f"{_heading(reply, zone)}\n{facts}", reply["text"], *lists])


def _link(link: Reply) -> str:
    return f"{link['id']} ({link['weight']:.2f}{', permanent' if link['permanent'] else ''})"


def kinds(counts: dict[str, int]) -> str:
    return ", ".join(count(number, _NOUNS.get(kind, kind)) for kind, number in counts.items())


def with_ids(ids: list[str]) -> str:
    """Return the end of a sentence: the first few ids, or a full stop if there are none."""
    return f": {', '.join(ids[:_MAX_IDS])}{', …' if ids[_MAX_IDS:] else ''}" if ids else "."


def forgotten(reply: Reply) -> str:
    verb = "Would forget" if reply["dry_run"] else "Forgot"
    derived = f", with {reply['derived']} derived from them" if reply["derived"] else ""
    headline = f"{verb} {count(reply['forgotten'])}{derived}{with_ids(reply['ids'])}"
    return "\n".join([headline, *consequences(reply)])


def consequences(reply: Reply) -> list[str]:
    """Return a line for each thing that a forget changes besides the selected memories."""
    derived = [memory for memory in reply.get("derived_memories", []) if "text" in memory]
    more = reply["derived"] - len(derived) if derived else 0
    return [
        *(f"Goes too: {_affected(memory)}" for memory in derived),
        *([f"Goes too: {more:,} more."] if more else []),
        *(f"Current again: {_affected(memory)}" for memory in reply.get("current_again", [])),
        *(f"The skill {name} goes too." for name in reply.get("skills", [])),
        *(
            f"The skill {name} loses the text that was drafted from these."
            for name in reply.get("derived_skills", [])
        ),
    ]


def _affected(memory: Reply) -> str:
    return f"{memory['id']} {textwrap.shorten(memory['text'], 120, placeholder=' …')}"


def status(reply: Reply) -> str:
    lines = [
        f"Server:   {reply['url']}, version {reply['version']}",
        f"Recall:   {reply['retrieval_mode']}",
        *_model("Embedder:", reply.get("embedder")),
        *_model("Reranker:", reply.get("reranker")),
        *_model("LLM:", reply.get("llm")),
        *_distilling(reply),
        f"Memories: {kinds(reply['memories']) or 'none'}",
        f"Jobs:     {reply['pending_jobs']} pending, {reply['failed_jobs']} failed",
        *map(_job_group, reply.get("jobs", [])),
    ]
    if reply.get("paused"):
        lines.append("Capture:  paused; `afterword resume` ends that")
    if drafts := reply.get("skill_drafts"):
        lines.append(f"Skills:   {count(drafts, 'draft')} to read; see `afterword skills list`")
    if reply["failed_jobs"]:
        lines.append("`afterword retry` tries the parked jobs again.")
    return "\n".join(lines)


def _model(label: str, state: Reply | None) -> list[str]:
    if not state:
        return []
    lines = [", ".join(filter(None, (state["provider"], state["model"]))), state["problem"]]
    return _labelled(label, [*lines, _spend(state) if "today" in state else None])


def _distilling(status: Reply) -> list[str]:
    state, agent = status.get("distil"), status.get("distilled_by")
    if not state:
        return []
    reader = "read by the LLM" if status["llm"] else "off, see `afterword distil --help`"
    reader = f"read by {agent} after each session" if agent else reader
    # The LLM's lines already give the spend, which the two share.
    has_own_spend = (agent or state["today"]["calls"]) and not status["llm"]
    lines = [
        f"{count(state['unread'], 'unread turn')}; {reader}",
        _spend(state) if has_own_spend else None,
        state["failure"] and f"The last try failed: {state['failure']}",
    ]
    return _labelled("Distil:", lines)


def _spend(state: Reply) -> str:
    today = state["today"]
    return (
        f"{today['calls']:,} of {count(state['daily_calls'], 'call')} today, with "
        f"{today['input_tokens']:,} tokens in and {today['output_tokens']:,} out"
    )


def _labelled(label: str, lines: list[str | None]) -> list[str]:
    return [f"{'' if n else label:<10}{line}" for n, line in enumerate(filter(None, lines))]


def _job_group(group: Reply) -> str:
    state = "parked" if group["parked"] else "pending"
    if group["next_try"]:
        wait = datetime.fromisoformat(group["next_try"]) - datetime.now(UTC)
        state = f"waiting for {timedelta(seconds=max(round(wait.total_seconds()), 1))}"
    cause = f". {group['cause']}" if group["cause"] else ""
    return f"{'':<10}{group['kind']}: {group['jobs']:,} {state}{cause}"


def retried(reply: Reply) -> str:
    if not (reply["parked"] or reply["waiting"]):
        return "No job is parked, or waits for a provider."
    return f"Trying again: {count(reply['parked'], 'parked job')} and {reply['waiting']:,} waiting."


def checks(reply: Reply) -> str:
    return "\n".join(f"{c['state']:<8} {c['name']:<14} {c['detail']}" for c in reply["checks"])


def demo(reply: Reply, zone: tzinfo) -> str:
    answers = [f"? {answer['question']}\n{_best(answer, zone)}" for answer in reply["answers"]]
    end = ", and the store is gone again. `afterword serve` starts one that stays."
    if "url" in reply:
        end = f". The dashboard is at {reply['url']} until Ctrl-C, which deletes the store."
    return "\n\n".join(
        [
            f"Stored {count(reply['ingested']['stored'], 'turn')} from {reply['transcript']}",
            *answers,
            f"Recall was {reply['retrieval_mode']}{end}",
        ]
    )


def _best(answer: Reply, zone: tzinfo) -> str:
    if answer["confident"]:
        return _result(answer["results"][0], zone)
    return "  Nothing in memory answers that (confident: false)."


def _result(result: Reply, zone: tzinfo) -> str:
    if result.get("url"):
        return f"{_heading(result, zone)}\n{_passage(result | {'role': result['url']})}"
    passages = filter(None, (result, result["counterpart"]))
    # The question reads best before its answer, whichever matched.
    ordered = sorted(passages, key=lambda passage: passage["role"] != "user")
    changes = [
        *(f"replaced {_ended(old, zone)}: {old['text']}" for old in result.get("replaced", [])),
        *(
            f"out of date: {old['now']['id']} replaced {_ended(old, zone)}: {old['now']['text']}"
            for old in result.get("outdated", [])
        ),
    ]
    if folded := result.get("folded"):
        changes.append(f"merged from {folded['id']}: {folded['text']}")
    notes = ({"role": "mixed", "text": change} for change in changes)
    return "\n".join([_heading(result, zone), *map(_passage, (*ordered, *notes))])


def _ended(old: Reply, zone: tzinfo) -> str:
    return f"{old['id']} on {when(old['valid_to'], zone)}"


def _passage(passage: Reply) -> str:
    role = "user (pasted)" if passage.get("pasted") else passage["role"]
    label = "" if role == "mixed" else f"{role}: "
    lines = [line for line in f"{label}{passage['text']}".splitlines() if line.strip()]
    return "\n".join(
        textwrap.fill(
            line, _width(), initial_indent="    " if n else "  ", subsequent_indent="    "
        )
        for n, line in enumerate(lines)
    )


def _heading(memory: Reply, zone: tzinfo) -> str:
    heading = f"{memory['id']}  {when(memory['at'], zone)}  {memory['project'] or 'global'}"
    return f"{heading}  (undone)" if memory.get("undone") else heading


def when(at: str, zone: tzinfo) -> str:
    return to_the_minute(datetime.fromisoformat(at), zone)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _width() -> int:
    return max(40, min(shutil.get_terminal_size((_MAX_WIDTH, 0)).columns, _MAX_WIDTH))


def similar(reply: Reply) -> str:
    rows = [
        row(memory, f"{memory['similarity']:.2f}  {'same' if memory['same'] else '':<4}")
        for memory in reply["results"]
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
    return f"{'Unpinned' if off else 'Pinned'} {count(len(ids))}{with_ids(ids)}"


def reinforced(reply: Reply, outcome: str) -> str:
    links = f", and changed {count(reply['links'], 'link')}" if reply["links"] else ""
    return f"Marked {count(reply['recorded'])} {outcome}{links}{with_ids(reply['ids'])}"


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
        return f"{written} of {turns}{with_ids(reply['ids'])}"
    left = count(reply["queued"], "more session")
    return f"{written}{with_ids(reply['ids'])}\nLeft {left} to the worker."


def stats(reply: Reply, zone: tzinfo) -> str:
    if not reply["total"]:
        return "No memories."
    graph = reply["graph"]
    first, last = (when(reply[end], zone) for end in ("oldest_at", "newest_at"))
    table = _table(
        {
            "Memories": kinds(reply["by_kind"]),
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
    errors = [
        f"{error['sessions']:>4} sessions, last in {error['last_id']}  {error['line']}"
        for error in reply.get("recurring_errors", ())
    ]
    if more := reply.get("more_recurring_errors"):
        errors.append(f"{more:,} more, which the dashboard's Health view lists.")
    return "\n".join([table, "", "Errors that keep coming back:", *errors]) if errors else table


def _table(rows: dict[str, str]) -> str:
    return "\n".join(f"{label + ':':<12}{value}" for label, value in rows.items() if value)


def _shares(counts: dict[str, int]) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in counts.items() if n)
