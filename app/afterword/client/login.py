"""Gets a token from a server that signs users in through GitHub."""

import asyncio
import secrets
import socket
import time
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from afterword.client.rest import Client
from afterword.core.errors import AfterwordError, Unavailable
from afterword.schemas.oauth import CLI_CLIENT, DEVICE_GRANT, challenge_of

_SLOW_DOWN_SECONDS = 5
_BROWSER_SECONDS = 900
_EXPIRED = "The code has expired. Run `afterword login` again."


async def by_device(
    client: Client,
    show: Callable[[str, str], object],
    sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    clock: Callable[[], float] = time.monotonic,
) -> str:
    """Signs in by the device flow (RFC 8628). `show` gets the page and the code to enter."""
    started = await _post_form(client, "/auth/device", sleep, name=socket.gethostname())
    device = _require_no_error(started)
    show(device["verification_uri"], device["user_code"])
    interval, deadline = device["interval"], clock() + device["expires_in"]
    fields = {"grant_type": DEVICE_GRANT, "device_code": device["device_code"]}
    while clock() < deadline:
        await sleep(interval)
        try:
            reply = await client.form("/auth/device/token", **fields)
        except Unavailable:
            interval = 2 * interval or 1
            continue
        if "retry_after" in reply:
            await sleep(reply["retry_after"])
        elif reply.get("error") == "slow_down":
            interval = max(interval + _SLOW_DOWN_SECONDS, reply.get("interval", 0))
        elif reply.get("error") == "expired_token":
            break
        elif reply.get("error") != "authorization_pending":
            return str(_require_no_error(reply)["access_token"])
    raise AfterwordError(_EXPIRED)


async def by_browser(client: Client, public_url: str, visit: Callable[[str], object]) -> str:
    """Signs in by the code flow with PKCE, which ends on a local port (RFC 8252)."""
    state, verifier = secrets.token_urlsafe(), secrets.token_urlsafe()
    redirects: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def on_redirect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            head = await reader.readuntil(b"\r\n\r\n")
            query = dict(parse_qsl(urlsplit(head.split()[1].decode("latin-1")).query))
            is_ours = query.get("state") == state
            status = "200 OK" if is_ours else "404 Not Found"
            text = "You can close this tab, and go back to the terminal." if is_ours else ""
            writer.write(f"HTTP/1.0 {status}\r\nContent-Type: text/plain\r\n\r\n{text}".encode())
            await writer.drain()
            if is_ours:
                redirects.put_nowait(query)
        except (OSError, EOFError, IndexError, ValueError, asyncio.LimitOverrunError):
            pass
        finally:
            writer.close()

    listener = await asyncio.start_server(on_redirect, "127.0.0.1", 0)
    client_fields = {
        "client_id": CLI_CLIENT,
        "redirect_uri": f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}/",
    }
    fields = {"response_type": "code", "state": state, "code_challenge": challenge_of(verifier)}
    try:
        page = f"{public_url}/authorize?{urlencode(client_fields | fields)}"
        await asyncio.to_thread(visit, page)
        redirect = await asyncio.wait_for(redirects.get(), _BROWSER_SECONDS)
        code = _require_no_error(redirect).get("code", "")
    except TimeoutError:
        raise AfterwordError(_EXPIRED) from None
    finally:
        listener.close()
    proof = {"grant_type": "authorization_code", "code": code, "code_verifier": verifier}
    reply = await _post_form(client, "/token", asyncio.sleep, **client_fields, **proof)
    return str(_require_no_error(reply)["access_token"])


async def _post_form(
    client: Client, path: str, sleep: Callable[[float], Awaitable[None]], /, **fields: str
) -> dict[str, Any]:
    """Posts a form, and waits out the server's rate limit once."""
    reply = await client.form(path, **fields)
    if "retry_after" not in reply:
        return reply
    await sleep(reply["retry_after"])
    return await client.form(path, **fields)


def _require_no_error(reply: dict[str, Any]) -> dict[str, Any]:
    if error := reply.get("error"):
        cause = reply.get("error_description") or f"It ended with {error}."
        raise AfterwordError(f"You are not signed in. {cause}")
    return reply
