"""Lets one inline script or style through a Content-Security-Policy.

The few HTML pages of a sign-in. They run no script, and cannot be framed."""

import base64
import hashlib
from html import escape

from fastapi.responses import HTMLResponse


def hash_source(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"


_STYLE = (
    ":root{color-scheme:light dark}"
    "body{font:1rem/1.5 system-ui,sans-serif;max-width:30rem;margin:15vh auto;padding:0 1.25rem}"
    "h1{font-size:1.4rem}b{overflow-wrap:anywhere}"
    "button{font:inherit;padding:.5rem 1rem;margin:.5rem .5rem 0 0;cursor:pointer}"
)
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; style-src {hash_source(_STYLE)}; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}


def consent(client: str, destination: str, request: str, nonce: str) -> HTMLResponse:
    return _page(
        "Let it use your memory?",
        f"""<p><b>{escape(client)}</b> asks to read, change and delete your memories.</p>
        <p>That name is its own word. Access goes to <b>{escape(destination)}</b>: go on only if
        you began this yourself, and know that address.</p>
        <form method="post">
        <input type="hidden" name="request" value="{escape(request)}">
        <input type="hidden" name="nonce" value="{escape(nonce)}">
        <button name="answer" value="yes">Continue with GitHub</button>
        <button name="answer" value="no">Cancel</button>
        </form>""",
    )


def failure(cause: str, status: int) -> HTMLResponse:
    return _page("You are not signed in", f"<p>{escape(cause)}</p>", status)


def _page(title: str, body: str, status: int = 200) -> HTMLResponse:
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>afterword</title><style>{_STYLE}</style>"
    )
    return HTMLResponse(f"{head}<main><h1>{title}</h1>{body}</main></html>", status, _HEADERS)
