"""What the tools share: their argument types, their marks, and the way they call a route.

Keeps a tool out of the list. It can still be called by its name."""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any

from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import Tool
from mcp.types import ListToolsRequest, ToolAnnotations
from pydantic import BeforeValidator, Field

from afterword.client.rest import Client, intention_path
from afterword.core.errors import AfterwordError
from afterword.core.ids import names_a_loop
from afterword.schemas.requests import Listed, as_items

LIMIT = 10
_MOST_IDS = 20
# Per memory, which keeps twenty of them within what clients take from a tool.
_MOST_FETCHED_CHARS = 20_000
_EVENT_CHARS = 500

READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
ADDS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
ADDS_EACH_TIME = ADDS.model_copy(update={"idempotent_hint": False})
DESTROYS = ADDS.model_copy(update={"destructive_hint": True})


def _as_text(value: Any) -> Any:
    """Some clients parse a text that looks like JSON, and send null for what they leave out."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


# Clients differ on unions, so an omitted text or list is an empty one, never null.
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], Listed, BeforeValidator(lambda value: value or [])]
Query = Annotated[Text, Field(description="A question, or an exact name, path or error code.")]
Project = Annotated[Text, Field(description="Omit for the current one. `*` is every project.")]
Time = Annotated[Text, Field(description="An ISO 8601 date or time.")]
Group = Annotated[Text, Field(description="personal or technical. Omit for both.")]
Ids = Annotated[Texts, Field(description="Ids such as e:12 or n:7.")]
Outcome = Annotated[Text, Field(description="helpful, misleading or neutral.")]
Cues = Annotated[
    list[Text],
    BeforeValidator(lambda value: as_items(value or [])),
    Field(
        description="When it comes back: event:file_open:src/auth.py (from the project's root), "
        "event:branch_switch:main, event:error_pattern:<regex>, time:<ISO 8601, or +2h>, "
        "cron:0 9 * * 1."
    ),
]
TrackingId = Annotated[Text, Field(description="Of the search that it is about, if not the last.")]
Limit = Annotated[int, BeforeValidator(lambda value: LIMIT if value is None else value)]
Offset = Annotated[
    int,
    Field(ge=0, description="Where to go on in a long text."),
    BeforeValidator(lambda value: value or 0),
]
Reply = dict[str, Any]
NONE: list[str] = []


class Routes:
    def __init__(self, client: Callable[[], Awaitable[Client]]) -> None:
        self._client = client

    async def post(self, path: str, **body: Any) -> Reply:
        given = {k: v for k, v in body.items() if v not in ("", []) or k in ("query", "ids")}
        return await self._call(lambda client: client.post(path, **given))

    async def get(self, path: str, **query: Any) -> Reply:
        return await self._call(lambda client: client.get(path, **query))

    async def fetch(self, ids: list[str], offset: int) -> Reply:
        if len(ids) > _MOST_IDS:
            raise ToolError(f"ids: give at most {_MOST_IDS} at a time")
        loops = [_brief(await self._intention(own)) for own in ids if names_a_loop(own)]
        if loops and len(loops) == len(ids):
            return {"results": loops, "skipped": []}
        others = [own for own in ids if not names_a_loop(own)]
        reply = await self.post("/api/fetch", ids=others, use=not offset)
        return reply | {"results": [_readable(own, offset) for own in reply["results"]] + loops}

    async def intend(self, text: str, cues: list[str], close: str, **more: str) -> Reply:
        if close.strip():
            if text.strip() or cues:
                raise ToolError("close: give it alone, and open a new loop in another call")
            return _brief(
                await self._call(lambda client: client.post(intention_path(close, "close")))
            )
        if text.strip() or cues:
            return _brief(await self.post("/api/intentions", text=text, cues=cues, **more))
        reply = await self.get("/api/intentions", project=more["project"] or None)
        return {"results": list(map(_brief, reply["results"]))}

    async def _intention(self, given: str) -> Reply:
        return await self._call(lambda client: client.get(intention_path(given)))

    async def _call(self, call: Callable[[Client], Awaitable[Reply]]) -> Reply:
        try:
            return await call(await self._client())
        except AfterwordError as error:
            raise ToolError(str(error)) from None


def compact(reply: Reply) -> Reply:
    results = [
        _without(result, "score", "memory_type", "salience", "level") for result in reply["results"]
    ]
    return _without(reply, "confidence") | {"results": results}


def events(reply: Reply) -> Reply:
    shown = ("id", "at", "precision", "text", "group_id", "project", "sources", "commit")
    results = [
        _without({name: entry.get(name) for name in shown} | {"text": entry["text"][:_EVENT_CHARS]})
        for entry in reply["results"]
    ]
    return _without(reply, "cursor") | {"results": results}


def _readable(memory: Reply, offset: int) -> Reply:
    """A memory with its words once, and a long one a page at a time."""
    end = offset + _MOST_FETCHED_CHARS
    page = {
        "text": memory["text"][offset:end],
        "next_offset": end if memory["text"][end:] else None,
    }
    repeated = ("user", "assistant", "parts", "body", "revisions", "uuid", "parser_version")
    fading = ("category", "tier", "level", "levels", "last_active_at")
    return _without(memory | page, *repeated, *fading)


def _brief(intention: Reply) -> Reply:
    cues = [own["cue"] for own in intention["cues"]]
    return _without(intention | {"cues": cues}, "salience", "fired_at", "closed_at")


def _without(fields: Reply, *names: str) -> Reply:
    return {k: v for k, v in fields.items() if k not in names and v is not None and v != []}


class Unlisted(Middleware):
    def __init__(self, name: str) -> None:
        self._name = name

    async def on_list_tools(
        self,
        context: MiddlewareContext[ListToolsRequest],
        call_next: CallNext[ListToolsRequest, Sequence[Tool]],
    ) -> Sequence[Tool]:
        return [tool for tool in await call_next(context) if tool.name != self._name]
