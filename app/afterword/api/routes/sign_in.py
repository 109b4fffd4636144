"""Routes and pages for signing in with GitHub. They need no key, since they lead to one."""

import secrets
from collections.abc import Callable
from html import escape
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from mcp.server.auth.routes import create_auth_routes, create_protected_resource_routes
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.routing import Route

from afterword.api.bodies import read_body
from afterword.api.dashboard import hash_source
from afterword.api.dependencies import Call
from afterword.auth import browser_flow, device_flow
from afterword.auth.github import CALLBACK_PATH, Refused
from afterword.auth.oauth_provider import Provider, ServerResources
from afterword.config.settings import Settings
from afterword.core import limits
from afterword.core.errors import AfterwordError, Forbidden
from afterword.core.json_text import storable
from afterword.schemas.oauth import DEVICE_GRANT

# These routes use forms and OAuth's errors, so docs/sign-in.md describes them, not OpenAPI.
router = APIRouter(include_in_schema=False)

RESOURCE_PATH = "/.well-known/oauth-protected-resource"
PATHS = (
    *("/authorize", "/token", "/register", "/revoke", "/.well-known/oauth-authorization-server"),
    *(RESOURCE_PATH, f"{RESOURCE_PATH}/mcp", browser_flow.CONSENT_PATH, CALLBACK_PATH),
    *("/auth/device", "/auth/device/token"),
)
_FORM_BYTES = 20_000
_NO_STORE = {"Cache-Control": "no-store"}
_DEVICE_ERRORS = {"token_expired": "expired_token", "incorrect_device_code": "invalid_grant"}
_STYLE = (
    ":root{color-scheme:light dark}"
    "body{font:1rem/1.5 system-ui,sans-serif;max-width:30rem;margin:15vh auto;padding:0 1.25rem}"
    "h1{font-size:1.4rem}b{overflow-wrap:anywhere}"
    "button{font:inherit;padding:.5rem 1rem;margin:.5rem .5rem 0 0;cursor:pointer}"
)
# The pages run no script, and cannot be framed.
_PAGE_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {hash_source(_STYLE)}; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def oauth_routes(get_resources: Callable[[], ServerResources]) -> list[Route]:
    """Return MCP's OAuth routes: discovery, registration, authorization, tokens and revocation."""
    base = get_resources().settings.base_url
    issuer = AnyHttpUrl(base)
    routes = create_auth_routes(
        Provider(get_resources),
        issuer,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    for resource in (base, f"{base}/mcp"):
        routes += create_protected_resource_routes(AnyHttpUrl(resource), [issuer])
    return routes


async def _form(request: Request) -> dict[str, str]:
    pairs = parse_qsl((await read_body(request, _FORM_BYTES)).decode(errors="replace"))
    return {name: storable(value) for name, value in pairs}


Form = Annotated[dict[str, str], Depends(_form)]


@router.post("/auth/device")
async def start_device_flow(call: Call, form: Form) -> Response:
    name = form.get("name", "").strip()[: limits.NAME_CHARS] or "afterword login"
    try:
        code = await device_flow.start(call.settings, name, call.clock())
    except Refused as error:
        return _oauth_error(error.code, str(error))
    return JSONResponse(code.model_dump(), headers=_NO_STORE)


@router.post("/auth/device/token")
async def poll_device_flow(call: Call, form: Form) -> Response:
    if form.get("grant_type") != DEVICE_GRANT:
        return _oauth_error("unsupported_grant_type", f"grant_type must be {DEVICE_GRANT}")
    try:
        code = form.get("device_code", "")
        issued = await device_flow.finish(call.database, call.settings, code, call.clock())
    except Refused as error:
        more = {"interval": error.interval} if isinstance(error.interval, int) else {}
        return _oauth_error(_DEVICE_ERRORS.get(error.code, error.code), str(error), **more)
    except Forbidden as error:
        return _oauth_error("access_denied", str(error))
    return JSONResponse({"access_token": issued.token, "token_type": "Bearer"}, headers=_NO_STORE)


@router.get(browser_flow.CONSENT_PATH)
async def ask_for_consent(call: Call, request: str = "") -> Response:
    try:
        asked = browser_flow.asked_for(call.settings, request, call.clock())
    except AfterwordError as error:
        return _failure_page(str(error), error.status)
    uri, nonce = asked.params.redirect_uri, secrets.token_urlsafe()
    destination = uri.host if uri.scheme in ("http", "https") else f"the application {uri.scheme}:"
    page = _consent_page(asked.name, destination or "", request, nonce)
    return _with_cookie(page, call.settings, nonce)


@router.post(browser_flow.CONSENT_PATH)
async def take_consent(call: Call, form: Form) -> Response:
    try:
        browser_flow.require_same(form.get("nonce", ""), _cookie(call))
        asked = browser_flow.asked_for(call.settings, form.get("request", ""), call.clock())
    except AfterwordError as error:
        return _failure_page(str(error), error.status)
    if form.get("answer") != "yes":
        return RedirectResponse(asked.redirect(error="access_denied"), 303)
    url, cookie = browser_flow.to_github(call.settings, asked, call.clock())
    return _with_cookie(RedirectResponse(url, 303), call.settings, cookie)


@router.get(CALLBACK_PATH)
async def back_from_github(call: Call, state: str = "", code: str = "") -> Response:
    try:
        cookie = _cookie(call) or ""
        url = await browser_flow.from_github(
            call.database, call.settings, cookie, state, code, call.clock()
        )
    except AfterwordError as error:
        return _failure_page(str(error), error.status)
    return _with_cookie(RedirectResponse(url, 303, _NO_STORE), call.settings, "")


def _oauth_error(code: str, cause: str, **more: int) -> Response:
    return JSONResponse({"error": code, "error_description": cause, **more}, 400, _NO_STORE)


def _cookie_name(settings: Settings) -> str:
    """Use the `__Host-` prefix over HTTPS, so that a sibling subdomain cannot set the cookie."""
    return "__Host-afterword-sign-in" if _is_secure(settings) else "afterword-sign-in"


def _is_secure(settings: Settings) -> bool:
    return settings.base_url.startswith("https:")


def _cookie(call: Call) -> str | None:
    return call.request.cookies.get(_cookie_name(call.settings))


def _with_cookie(response: Response, settings: Settings, value: str) -> Response:
    name, is_secure = _cookie_name(settings), _is_secure(settings)
    seconds = int(browser_flow.FLOW_TIME.total_seconds()) if value else 0
    response.set_cookie(name, value, seconds, secure=is_secure, httponly=True, samesite="lax")
    return response


def _consent_page(client: str, destination: str, request: str, nonce: str) -> HTMLResponse:
    return _page(
        "Let it use your memory?",
        f"""<p><b>{escape(client)}</b> asks to read, change and delete your memories.</p>
        <p>The app chose that name itself, and nobody has checked it. Access goes to
        <b>{escape(destination)}</b>: go on only if
        you began this yourself, and know that address.</p>
        <form method="post">
        <input type="hidden" name="request" value="{escape(request)}">
        <input type="hidden" name="nonce" value="{escape(nonce)}">
        <button name="answer" value="yes">Continue with GitHub</button>
        <button name="answer" value="no">Cancel</button>
        </form>""",
    )


def _failure_page(cause: str, status: int) -> HTMLResponse:
    return _page("You are not signed in", f"<p>{escape(cause)}</p>", status)


def _page(title: str, body: str, status: int = 200) -> HTMLResponse:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>afterword</title><style>{_STYLE}</style>"
    )
    return HTMLResponse(f"{head}<main><h1>{title}</h1>{body}</main></html>", status, _PAGE_HEADERS)
