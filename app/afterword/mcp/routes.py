"""Calls the REST routes for the MCP tools, and trims the replies to save an agent's tokens."""

from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

from fastmcp.exceptions import ToolError

from afterword.client.rest import Client, intention_path
from afterword.core.errors import AfterwordError, NotFound
from afterword.core.ids import names_a_loop

Reply = dict[str, Any]

_MOST_IDS = 20
# This cap on each memory keeps twenty of them within what clients take from a tool.
_MOST_FETCHED_CHARS = 20_000
_EVENT_CHARS = 500
_DOUBTED_RESULTS = 3
# The sessions of one fetch share this many turns.
_OUTLINED_TURNS = 40
_FILES = 20
_ALL_FILES = "`afterword sessions ID --json` has all"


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
        # A session's id can be any text, so it is whatever names no memory.
        skipped, outlines = [], []
        for skip in reply["skipped"]:
            limit = _OUTLINED_TURNS // len(reply["skipped"])
            if outline := await self._outline(skip["id"], limit, offset):
                outlines.append(_trim_outline(outline))
            else:
                skipped.append(skip | {"reason": f"{skip['reason']}, and no session has this id"})
        return {"results": memories + outlines + loops, "skipped": skipped}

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
        left_out = reply["cursor"] and "The less pressing ones: `afterword intent list` has all."
        results = list(map(_trim_intention, reply["results"]))
        return _without({"left_out": left_out}) | {"results": results}

    async def _outline(self, session_id: str, limit: int, offset: int) -> Reply:
        """Returns nothing if there is no such session."""

        async def read(client: Client) -> Reply:
            page = {"limit": limit, "offset": offset}
            try:
                return await client.get("/api/sessions/outline", session_id=session_id, **page)
            except NotFound:
                return {}

        return await self._call(read)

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
    """Says first what is left out, so that a part is not taken for the whole."""
    shown = ("id", "at", "precision", "text", "group_id", "project", "sources", "commit")
    results = [
        _without({name: entry.get(name) for name in shown} | {"text": _start_of(entry["text"])})
        for entry in reply["results"]
    ]
    left_out = []
    if reply["cursor"]:
        left_out.append(_next_page(f"{reply['more']} earlier", reply))
    elif reply["more"]:
        left_out.append(f"{reply['more']} more that match: raise `limit`.")
    if reply["unmatched"]:
        left_out.append(f"{reply['unmatched']} that match poorly: omit `query` to list all.")
    first = {"left_out": " ".join(left_out) or None}
    return _without(first | reply, "cursor", "more", "unmatched") | {"results": results}


def _start_of(text: str) -> str:
    return f"{text[:_EVENT_CHARS]}…" if text[_EVENT_CHARS:] else text


def _next_page(what: str, reply: Reply) -> str:
    return f"{what}: call again with `cursor` {reply['cursor']}"


def trim_sessions(reply: Reply) -> Reply:
    with_project = len({session["project"] for session in reply["results"]}) > 1
    first = {
        "total": reply["total"],
        "left_out": reply["cursor"] and _next_page("The earlier ones", reply),
        "hint": reply["hint"],
    }
    results = [_trim_session(session, with_project=with_project) for session in reply["results"]]
    return _without(first) | {"results": results}


def _trim_session(session: Reply, *, with_project: bool) -> Reply:
    return _without(
        {
            "id": session["session_id"],
            "from": _minute(session["started_at"]),
            "to": _minute(session["ended_at"]),
            "project": session["project"] if with_project else None,
            "branch": session["branch"],
            "turns": session["turns"],
            "asked": session["title"] or None,
            "outcome": session["outcome"] or None,
        }
    )


def _trim_outline(outline: Reply) -> Reply:
    files = outline["changed_files"]
    more = [f"({len(files) - _FILES} more: {_ALL_FILES})"] if files[_FILES:] else []
    turns = [turn | {"at": _minute(turn["at"])} for turn in outline["results"]]
    session = _without(_trim_session(outline["session"], with_project=True), "asked", "outcome")
    left = {"open_todos": outline["open_todos"], "changed_files": files[:_FILES] + more}
    return _without(
        session
        | {"kind": "session", **left, "outline": turns, "next_offset": outline["next_offset"]}
    )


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
