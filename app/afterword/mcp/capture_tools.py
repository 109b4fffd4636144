"""The MCP tools for an agent that has no hooks, and so saves the conversation itself."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Annotated
from uuid import uuid4

from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from pydantic import BeforeValidator, Field

from afterword import __version__
from afterword.client.rest import Client
from afterword.mcp.arguments import (
    ADDS_EACH_TIME,
    LIMIT,
    NONE,
    READS,
    Ids,
    Limit,
    Offset,
    Outcome,
    Query,
    Text,
    Texts,
    TrackingId,
)
from afterword.mcp.instructions import CAPTURE_ROUTINE
from afterword.mcp.routes import Reply, Routes, trim_recall
from afterword_hooks import HookError, agents
from afterword_hooks.files import Json
from afterword_hooks.repository import branch_of
from afterword_hooks.rules import load_rules

Flag = Annotated[bool, BeforeValidator(lambda value: value or False)]


def create_capture_mcp(
    client: Callable[[], Awaitable[Client]], folder: Path, project: Sequence[str]
) -> FastMCP:
    """Makes the capture server, which saves all its fragments as one session."""
    server = FastMCP("afterword", CAPTURE_ROUTINE, version=__version__, mask_error_details=True)
    routes, session = Routes(client), uuid4().hex

    @server.tool(annotations=ADDS_EACH_TIME)
    async def memory_remember(
        context: Context,
        content: Annotated[Text, Field(description="One utterance, whole and word for word.")],
        actor: Annotated[Text, Field(description="user or agent.")],
        reply_to: Annotated[Text, Field(description="The id of what it answers or follows.")] = "",
        source_fragment_ids: Annotated[
            Texts, Field(description="The ids that an answer really drew on.")
        ] = NONE,
    ) -> Reply:
        """Save one message of the user's, or one final answer of yours, as a fragment.

        Nothing is overwritten: save an edited message anew, with its original's `reply_to`.
        """
        meta = dict((context.request_context and context.request_context.meta) or {})
        if refusal := await asyncio.to_thread(_refusal, folder, project, meta):
            return {"id": None, "outcome": "not captured", "reason": refusal}
        fragment = {"content": content, "actor": actor, "source_fragment_ids": source_fragment_ids}
        branch = await asyncio.to_thread(branch_of, folder)
        place = {"reply_to": reply_to, "session_id": session, "branch": branch}
        return await routes.post("/api/fragments", **fragment, **place)

    @server.tool(annotations=READS)
    async def memory_search(query: Query, include_diagnostics: Flag = False) -> Reply:
        """Search earlier conversations and notes. If `confident` is false, nothing matches well."""
        options = {"order": "passage", "include_diagnostics": include_diagnostics}
        reply = await routes.post("/recall", query=query, **options)
        return reply if include_diagnostics else trim_recall(reply)

    @server.tool(annotations=READS)
    async def memory_fetch(ids: Ids, offset: Offset = 0) -> Reply:
        """Read up to 20 memories whole, with what each replies to and drew on."""
        return await routes.fetch(ids, offset)

    @server.tool(annotations=READS)
    async def memory_recent(limit: Limit = LIMIT) -> Reply:
        """The latest fragments, newest first. Those of `session_id` are this conversation's."""
        reply = await routes.get("/api/fragments", limit=limit)
        return {"session_id": session, "results": reply["results"]}

    @server.tool(annotations=ADDS_EACH_TIME)
    async def memory_feedback(ids: Ids, outcome: Outcome, tracking_id: TrackingId = "") -> Reply:
        """Record that the user clearly confirmed or corrected an answer drawn from these."""
        return await routes.post(
            "/api/reinforce", ids=ids, outcome=outcome, tracking_id=tracking_id
        )

    @server.tool(annotations=READS)
    async def memory_stats() -> Reply:
        """How much is stored, and whether search is by meaning too or by words alone."""
        return await routes.get("/api/status")

    return server


def _refusal(folder: Path, project: Sequence[str], meta: Json) -> str | None:
    """Says why nothing may be saved, if so. The request's `meta` may name the calling session."""
    if any(adapter.is_caller_kept_out(meta, folder) for adapter in agents.adapters()):
        return "this session is kept out"
    try:
        rules = load_rules()
    except HookError as error:
        raise ToolError(str(error)) from None
    return "paused" if rules.paused_at(time.time()) else rules.refusal(str(folder), project)
