"""The MCP tool through which the agent in a session distils, as `/afterword:distil` has it do.

A shell command would not do: it has neither the plugin's URL nor its token.
"""

import json
from contextlib import suppress
from typing import Annotated, Any

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BeforeValidator, Field

from afterword.mcp.arguments import ADDS_EACH_TIME, Project, Text, Time
from afterword.mcp.routes import Reply, Routes

# With the instructions and the schema, this stays under the 25,000 tokens that a client takes.
_BATCH_CHARS = 36_000
# Without this, Claude Code swaps a long result for the path of a file.
_META = {"anthropic/maxResultSizeChars": 2 * _BATCH_CHARS}


def _as_list(value: Any) -> Any:
    """A model may send the list as a JSON text, or inside the object that the schema describes."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = json.loads(value or "[]")
    return value.get("items", [value]) if isinstance(value, dict) else value or []


Items = Annotated[list[dict[str, Any]], BeforeValidator(_as_list)]
_NO_ITEMS: list[dict[str, Any]] = []


def add_distil_tool(server: FastMCP, routes: Routes) -> None:
    @server.tool(annotations=ADDS_EACH_TIME, meta=_META)
    async def distil(
        batch_id: Annotated[Text, Field(description="Of the batch that you have read.")] = "",
        items: Items = _NO_ITEMS,
        project: Project = "",
        since: Time = "",
    ) -> Reply:
        """Only when the user asks to distil. Gives a batch of unread turns, with instructions.

        With `batch_id` it stores the `items` that you found in that batch instead.
        """
        if batch_id.strip():
            return await routes.post("/api/distil", batch_id=batch_id, items=items)
        if items:
            raise ToolError("batch_id: give that of the batch that these items are from")
        batch = await routes.post(
            "/api/distil/next", project=project, since=since, max_chars=_BATCH_CHARS
        )
        if not batch["batch_id"]:
            return {"batch_id": None, "remaining": batch["remaining"]}
        shown = ("batch_id", "turns", "remaining", "instructions", "schema", "input")
        return {name: batch[name] for name in shown}
