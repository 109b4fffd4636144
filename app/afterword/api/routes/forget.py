"""Routes that forget memories, by id or by a selector."""

from fastapi import APIRouter

from afterword.api.bodies import JsonRoute
from afterword.api.dependencies import Call, FromQuery
from afterword.core.errors import NotFound
from afterword.lifecycle import selectors
from afterword.lifecycle.forget import ByIds, forget, forget_ids
from afterword.memory.records import parse_id
from afterword.schemas.requests import UserRequest
from afterword.schemas.writes import Forgotten

router = APIRouter(tags=["forget"], route_class=JsonRoute)


class DeleteQuery(UserRequest):
    dry_run: bool = False


def _add_route(name: str, selector: type[selectors.Selector], which: str) -> None:
    async def endpoint(call: Call, body: selectors.Selector) -> Forgotten:
        return await forget(call.database, call.scope(body), body, call.settings.home)

    endpoint.__annotations__["body"] = selector
    endpoint.__doc__ = f"Deletes for good {which}."
    for prefix in ("", "/api"):
        router.post(f"{prefix}/forget/{name}", name=f"forget_by_{name}")(endpoint)


_add_route("age", selectors.ByAge, "what happened more than `days` ago, unless it is pinned")
_add_route(
    "importance",
    selectors.ByImportance,
    "what is less important than `threshold`, unless it is pinned",
)
_add_route("pattern", selectors.ByPattern, "what the pattern is found in")
_add_route("tags", selectors.ByTags, "what has any of these tags")
_add_route("date", selectors.ByDate, "what happened in the period")
_add_route("session", selectors.BySession, "a session's turns")
_add_route("all", selectors.Everything, "all of the user's or the project's memory")


@router.post("/forget/ids")
@router.post("/api/forget/ids")
async def forget_by_ids(call: Call, body: ByIds) -> Forgotten:
    """Deletes these memories, loops or skills for good."""
    return await forget_ids(call.database, call.scope(body), body, call.settings.home)


@router.delete("/api/memory/{id}")
async def forget_one(call: Call, id: str, query: FromQuery[DeleteQuery]) -> Forgotten:
    """Deletes a memory for good, with everything that was derived from it alone."""
    wanted = str(parse_id(id, "id", full=True))
    request = ByIds(ids=[wanted], dry_run=query.dry_run)
    reply = await forget_ids(call.database, call.scope(query), request, call.settings.home)
    if not reply.forgotten:
        raise NotFound(f"id: there is no memory {wanted}")
    return reply
