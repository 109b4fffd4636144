"""Calls the REST routes for the MCP tools, and trims the replies to save an agent's tokens."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from fastmcp.exceptions import ToolError

from afterword.client.rest import Client, intention_path
from afterword.core.errors import AfterwordError
from afterword.core.ids import names_a_loop

Reply = dict[str, Any]

_MOST_IDS = 20
# This cap on each memory keeps twenty of them within what clients take from a tool.
_MOST_FETCHED_CHARS = 20_000
_EVENT_CHARS = 500
_DOUBTED_RESULTS = 3


class Routes:
    def __init__(self, client: Callable[[], Awaitable[Client]]) -> None:
        self._client = client

    async def post(self, path: str, **body: Any) -> Reply:
        # An empty argument is an omitted one, except where the route must refuse it.
        given = {
            name: value
            for name, value in body.items()
            if value not in ("", []) or name in ("query", "ids", "items")
        }
        return await self._call(lambda client: client.post(path, **given))

    async def get(self, path: str, **query: Any) -> Reply:
        return await self._call(lambda client: client.get(path, **query))

    async def fetch(self, ids: list[str], offset: int) -> Reply:
        if len(ids) > _MOST_IDS:
            raise ToolError(f"ids: give at most {_MOST_IDS} at a time")
        loops = [_trim_intention(await self._intention(id)) for id in ids if names_a_loop(id)]
        if loops and len(loops) == len(ids):
            return {"results": loops, "skipped": []}
        others = [id for id in ids if not names_a_loop(id)]
        reply = await self.post("/api/fetch", ids=others, use=not offset)
        memories = [_trim_memory(memory, offset) for memory in reply["results"]]
        return reply | {"results": memories + loops}

    async def intend(self, text: str, cues: list[str], close: str, **more: str) -> Reply:
        if close.strip():
            if text.strip() or cues:
                raise ToolError("close: give it alone, and open a new loop in another call")
            return _trim_intention(
                await self._call(lambda client: client.post(intention_path(close, "close")))
            )
        if text.strip() or cues:
            return _trim_intention(await self.post("/api/intentions", text=text, cues=cues, **more))
        reply = await self.get("/api/intentions", project=more["project"] or None)
        return {"results": list(map(_trim_intention, reply["results"]))}

    async def _intention(self, id: str) -> Reply:
        return await self._call(lambda client: client.get(intention_path(id)))

    async def _call(self, call: Callable[[Client], Awaitable[Reply]]) -> Reply:
        try:
            return await call(await self._client())
        except AfterwordError as error:
            raise ToolError(str(error)) from None


def trim_recall(reply: Reply) -> Reply:
    """Says first whether recall is confident, and is short if it is not."""
    results = reply["results"]
    if not reply["confident"]:
        results = [result | {"passages": []} for result in results[:_DOUBTED_RESULTS]]
    projects = {result["project"] for result in results}
    shown = [_trim_result(result, with_project=len(projects) > 1) for result in results]
    first = _without({name: reply.get(name) for name in ("confident", "hint")})
    if len(projects) == 1:
        first |= _without({"project": projects.pop()})
    if reply["retrieval_mode"] != "hybrid":
        first["retrieval_mode"] = reply["retrieval_mode"]
    return first | {"results": shown, "tracking_id": reply["tracking_id"]}


def _trim_result(result: Reply, *, with_project: bool) -> Reply:
    """Joins a result's passages into one text. Those of a turn stand behind their speakers."""
    text = result["text"]
    passages = [_behind_speaker(passage) for passage in result.get("passages", [])]
    if result["kind"] == "episode":
        text = _behind_speaker(result)
    later = result.get("later")
    kept = ("undone", "url", "tags", "replaced", "outdated", "folded")
    return _without(
        {
            "id": result["id"],
            "at": _minute(result["at"]),
            "project": result["project"] if with_project else None,
            "offset": result.get("offset") or None,
            "text": "\n\n".join([text, *passages]),
            "later": later and later | {"at": _minute(later["at"])},
        }
        | {name: result.get(name) for name in kept}
    )


def _minute(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone(UTC):%Y-%m-%dT%H:%MZ}"


def _behind_speaker(passage: Reply) -> str:
    if passage["role"] == "mixed":
        return str(passage["text"])
    pasted = " (pasted)" if passage.get("pasted") else ""
    return f"{passage['role'].title()}{pasted}: {passage['text']}"


def trim_timeline(reply: Reply) -> Reply:
    shown = ("id", "at", "precision", "text", "group_id", "project", "sources", "commit")
    results = [
        _without({name: entry.get(name) for name in shown} | {"text": entry["text"][:_EVENT_CHARS]})
        for entry in reply["results"]
    ]
    return _without(reply, "cursor") | {"results": results}


def _trim_memory(memory: Reply, offset: int) -> Reply:
    """Drops the fields that repeat a memory's text, and cuts a long text to one page."""
    end = offset + _MOST_FETCHED_CHARS
    page = {
        "text": memory["text"][offset:end],
        "next_offset": end if memory["text"][end:] else None,
    }
    repeated = ("user", "assistant", "parts", "body", "revisions", "uuid", "parser_version")
    fading = ("category", "tier", "level", "levels", "last_active_at")
    return _without(memory | page, *repeated, *fading)


def _trim_intention(intention: Reply) -> Reply:
    cues = [state["cue"] for state in intention["cues"]]
    return _without(intention | {"cues": cues}, "salience", "fired_at", "closed_at")


def _without(fields: Reply, *names: str) -> Reply:
    return {
        name: value
        for name, value in fields.items()
        if name not in names and value not in (None, [])
    }
