"""Builds the FastAPI application from the REST routes, the MCP endpoint and the middleware."""

import httpx
from fastapi import FastAPI
from fastmcp.server.dependencies import get_http_request
from starlette.routing import Route
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from afterword import __version__
from afterword.api import dashboard, problems
from afterword.api.guard import Guard
from afterword.api.metrics import Observe
from afterword.api.rate_limits import Throttle
from afterword.api.routes import (
    archive,
    briefing,
    context,
    distilling,
    facts,
    forget,
    intentions,
    memories,
    recall,
    reports,
    sign_in,
    skills,
    status,
    strength,
    tokens,
)
from afterword.client.connection import Endpoint
from afterword.client.rest import Client
from afterword.core import limits
from afterword.mcp.tools import create_mcp
from afterword.recall.resources import Resources
from afterword_hooks.server import ALIASES_HEADER, PROJECT_HEADER

_FORWARDED = [
    name.lower().encode()
    for name in (PROJECT_HEADER, ALIASES_HEADER, "Host", "Authorization", "X-API-Key")
]
_ROUTERS = (
    recall.router,
    memories.router,
    memories.transcripts,
    context.router,
    forget.router,
    facts.router,
    distilling.router,
    briefing.router,
    strength.router,
    skills.router,
    reports.router,
    intentions.router,
    status.router,
    status.upkeep_router,
    archive.router,
    archive.uploads,
    tokens.router,
    sign_in.router,
)


def create_app(resources: Resources) -> FastAPI:
    async def client_for_caller() -> Client:
        """Return a client that calls the routes in process, with the MCP request's headers."""
        headers = [pair for pair in get_http_request().headers.raw if pair[0] in _FORWARDED]
        return Client(
            Endpoint("http://localhost", httpx.Headers(headers), transport=httpx.ASGITransport(app))
        )

    mcp = create_mcp(client_for_caller).http_app(
        path="/mcp",
        stateless_http=True,
        json_response=True,
        host_origin_protection=False,
        max_request_body_size=limits.BODY_BYTES,
    )
    app = FastAPI(
        title="afterword",
        summary="Long-term memory for coding agents.",
        version=__version__,
        lifespan=mcp.lifespan,
        # FastAPI's own pages would run a CDN's script with this origin's access.
        docs_url=None,
        redoc_url=None,
        # FastAPI's own spans and logs would contain URLs and error messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": {"model": problems.Problem, "description": "A problem document."}},
    )
    app.state.resources = resources
    for router in _ROUTERS:
        app.include_router(router)
    app.router.routes += [Route("/mcp", mcp), *dashboard.routes()]
    problems.install_handlers(app)
    settings = resources.settings
    sign_in_url = settings.base_url if settings.has_sign_in else None
    app.add_middleware(Guard, keys=settings.keys(), sign_in_url=sign_in_url)
    if settings.has_sign_in:
        app.router.routes += sign_in.oauth_routes(lambda: app.state.resources)
        app.add_middleware(Throttle)
    # Sign-in without a public URL has no proxy, so a forwarded address could be forged.
    if settings.is_guarded and (settings.public_url or not settings.has_sign_in):
        app.add_middleware(ProxyHeadersMiddleware, trusted_hosts=settings.trusted_proxies)
    app.add_middleware(Observe)
    return app
