"""The MCP tools. A model picks by position and description, so the list is short and ordered.

Each calls a REST route, in this process or over HTTP, so MCP and REST cannot drift apart.
"""

import json
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.tools import Tool
from mcp.types import ListToolsRequest
from pydantic import Field

from afterword import __version__
from afterword.client.rest import Client
from afterword.mcp.arguments import (
    ADDS,
    ADDS_EACH_TIME,
    DESTROYS,
    LIMIT,
    NONE,
    READS,
    Cues,
    Cursor,
    Group,
    Ids,
    Limit,
    Offset,
    Outcome,
    Project,
    Query,
    Text,
    Texts,
    Time,
    TrackingId,
    When,
)
from afterword.mcp.distil_tool import add_distil_tool
from afterword.mcp.instructions import RECALL_ROUTINE
from afterword.mcp.routes import Reply, Routes, trim_recall, trim_sessions, trim_timeline


def create_mcp(client: Callable[[], Awaitable[Client]]) -> FastMCP:
    server = FastMCP("afterword", RECALL_ROUTINE, version=__version__, mask_error_details=True)
    routes = Routes(client)
    post = routes.post

    @server.tool(annotations=READS)
    async def recall(
        query: Query,
        project: Project = "",
        session_focus: Annotated[Texts, Field(description="Terms to favour.")] = NONE,
        group_id: Group = "",
        files: Annotated[Texts, Field(description="Only turns that touched these.")] = NONE,
        branch: Annotated[Text, Field(description="Only turns on exactly this git branch.")] = "",
        tags: Annotated[Texts, Field(description="Only notes with any of these.")] = NONE,
        since: Time = "",
        until: Time = "",
        limit: Limit = LIMIT,
    ) -> Reply:
        """Search earlier conversations and notes: decisions, fixes, errors, preferences.

        Gives the passages that answer, with who said them and when. If `confident` is false, the
        memory probably holds nothing on this. `replaced` is what held before a fact, `outdated`
        what holds no longer, and `later` may reverse a turn. The user did not write what is
        `pasted`, and took back what is `undone`. `fetch` with an `offset` reads on from there.
        """
        filters = {
            "files": files,
            "branch": branch,
            "tags": tags,
            "since": since,
            "until": until,
            "group_id": group_id,
        }
        options = {"session_focus": session_focus, "limit": limit, "order": "passage"}
        return trim_recall(
            await post("/recall", query=query, project=project, **options, **filters)
        )

    @server.tool(annotations=READS)
    async def fetch(ids: Ids, offset: Offset = 0) -> Reply:
        """Read up to 20 memories whole, with the ids of the turns before and after.

        A session's id gives its outline: each turn in short, its open todos and its changed files.
        """
        return await routes.fetch(ids, offset)

    @server.tool(annotations=READS)
    async def sessions(
        since: When = "",
        until: When = "",
        branch: Annotated[Text, Field(description="A git branch, or a part of its name.")] = "",
        file: Annotated[Text, Field(description="Only those that touched this path.")] = "",
        project: Project = "",
        limit: Limit = LIMIT,
        cursor: Cursor = "",
    ) -> Reply:
        """Earlier sessions, the latest first, with what each was asked and how it ended.

        For "what did we do yesterday?" and "where did I leave that branch?". `fetch` outlines one.
        """
        filters = {"since": since, "until": until, "branch": branch, "project": project}
        given = {
            name: text for name, text in (filters | {"cursor": cursor}).items() if text.strip()
        }
        files = json.dumps([file]) if file.strip() else None
        return trim_sessions(await routes.get("/api/sessions", limit=limit, files=files, **given))

    @server.tool(annotations=ADDS)
    async def remember(
        content: Annotated[Text, Field(description="The note, able to stand alone.")] = "",
        hook: Annotated[Text, Field(description="One line. Reusing one updates its note.")] = "",
        body: Annotated[Text, Field(description="The text, in place of `content`.")] = "",
        type: Annotated[Text, Field(description="user, feedback, project or reference.")] = "",
        project: Annotated[Text, Field(description="Omit for the current one.")] = "",
        supersedes: Annotated[Text, Field(description="Id of a note or fact it replaces.")] = "",
        tags: Texts = NONE,
        memory_type: Annotated[
            Text, Field(description="Such as Decision, Learning or Error.")
        ] = "",
    ) -> Reply:
        """Save a note for later sessions: a decision and its reason, a preference, a lesson."""
        words = {"content": content, "hook": hook, "body": body}
        labels = {"type": type, "tags": tags, "memory_type": memory_type}
        return await post(
            "/api/remember", project=project, supersedes=supersedes, **words, **labels
        )

    @server.tool(annotations=READS)
    async def recall_timeline(
        query: Annotated[Text, Field(description="Omit for the latest events.")] = "",
        since: Time = "",
        until: Time = "",
        group_id: Group = "",
        project: Project = "",
        limit: Limit = LIMIT,
        cursor: Cursor = "",
    ) -> Reply:
        """Dated events and commits, the earliest first: what happened when, in what order.

        If there are more than it shows, `left_out` says how many, and how to get them. For what
        the agent worked on, use `sessions`.
        """
        filters = {"since": since, "until": until, "group_id": group_id, "project": project}
        search = {"query": query} if query.strip() else {}
        page = {"limit": limit, "cursor": cursor}
        return trim_timeline(await post("/api/recall/timeline", **page, **search, **filters))

    @server.tool(annotations=READS)
    async def recall_episodes(query: Query, project: Project = "", limit: Limit = LIMIT) -> Reply:
        """Search only the conversation turns, for what was actually said."""
        options = {"limit": limit, "kinds": ["episode"], "order": "passage"}
        return trim_recall(await post("/recall", query=query, project=project, **options))

    @server.tool(annotations=ADDS_EACH_TIME)
    async def feedback(ids: Ids, outcome: Outcome, tracking_id: TrackingId = "") -> Reply:
        """Say that memories helped or misled, so that recall learns. Only once that is clear."""
        return await post("/api/reinforce", ids=ids, outcome=outcome, tracking_id=tracking_id)

    @server.tool(annotations=ADDS)
    async def intend(
        text: Annotated[Text, Field(description="What is left to do, able to stand alone.")] = "",
        cues: Cues = NONE,
        close: Annotated[Text, Field(description="The id of a loop that is done.")] = "",
        expires: Annotated[Text, Field(description="A date, or a delay such as 14d.")] = "",
        project: Annotated[Text, Field(description="Omit for the current one.")] = "",
    ) -> Reply:
        """Open a loop: unfinished work, or a reminder, that later sessions get on a cue.

        With `close` it closes one instead, and with nothing it lists those that are open.
        """
        return await routes.intend(text, cues, close, expires=expires, project=project)

    @server.tool(annotations=DESTROYS)
    async def forget(ids: Ids) -> Reply:
        """Delete memories for good, by their full ids. Only when the user asks."""
        return await post("/forget/ids", ids=ids)

    @server.tool(annotations=ADDS_EACH_TIME)
    async def issue_machine_token(name: Text = "") -> Reply:
        """Make a lasting token for this user's hooks and scripts. It is shown only now."""
        # An agent that holds a key must not be talked into handing out more.
        if (await routes.get("/api/whoami"))["credential"] != "connector":
            raise ToolError("This needs a sign-in by OAuth. Run `afterword token create` instead.")
        return await post("/api/tokens", name=name)

    add_distil_tool(server, routes)
    server.add_middleware(_Unlisted(issue_machine_token.__name__))
    return server


class _Unlisted(Middleware):
    """Keeps a tool out of the list of tools. It can still be called by its name."""

    def __init__(self, name: str) -> None:
        self._name = name

    async def on_list_tools(
        self,
        context: MiddlewareContext[ListToolsRequest],
        call_next: CallNext[ListToolsRequest, Sequence[Tool]],
    ) -> Sequence[Tool]:
        return [tool for tool in await call_next(context) if tool.name != self._name]
