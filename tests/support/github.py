"""Stands in for GitHub: its documented OAuth endpoints, and `/user` under `/api/v3`."""

import base64
import hashlib
import json
import re
import secrets
from contextlib import contextmanager
from html import unescape
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from tests.support.web import web_server

CLIENT_ID, SECRET = "Iv1.0123456789abcdef", "the-apps-own-secret"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


class FakeGitHub:
    def __init__(self):
        self.url = ""
        self.user = {"login": "Octo-Cat", "id": 1}
        """Who is at the browser. None declines."""
        self.polls = []
        """The errors that the next polls of a device code get, or an HTTP status."""
        self.device_error = None
        self.tokens = {}
        self._codes = {}

    def settings(self, allowlist="octo-cat=first"):
        app = {"github_client_id": CLIENT_ID, "github_client_secret": SECRET}
        return app | {"github_url": self.url, "github_allowlist": allowlist}

    def answer(self, path, fields, headers):
        if path == "/api/v3/user":
            user = self.tokens.get(headers.get("Authorization", "").removeprefix("Bearer "))
            return (200, user) if user else (401, {"message": "Bad credentials"})
        if fields.get("client_id") != CLIENT_ID:
            return 404, {"error": "Not Found"}
        assert not fields.get("scope"), "the login is public, and needs none"
        if path == "/login/oauth/authorize":
            answer = {"code": self._code(fields)} if self.user else {"error": "access_denied"}
            return 302, f"{fields['redirect_uri']}?{urlencode(answer | {'state': fields['state']})}"
        if path == "/login/device/code":
            page = {"user_code": "WDJB-MJHT", "verification_uri": f"{self.url}/login/device"}
            code = {"device_code": self._code({}), "expires_in": 900, "interval": 0} | page
            return 200, {"error": self.device_error} if self.device_error else code
        is_device = fields.get("grant_type") == DEVICE_GRANT
        return self._poll(fields) if is_device else self._exchange(fields)

    def _code(self, asked):
        self._codes[code := secrets.token_hex(20)] = asked
        return code

    def _poll(self, fields):
        if fields["device_code"] not in self._codes:
            return 200, {"error": "incorrect_device_code"}
        if self.polls:
            error = self.polls.pop(0)
            more = {"interval": 12} if error == "slow_down" else {}
            return (error, {}) if isinstance(error, int) else (200, {"error": error} | more)
        del self._codes[fields["device_code"]]
        return self._token()

    def _exchange(self, fields):
        asked = self._codes.pop(fields["code"], None)
        proof = hashlib.sha256(fields["code_verifier"].encode()).digest()
        if fields.get("client_secret") != SECRET:
            return 200, {"error": "incorrect_client_credentials"}
        if not asked or base64.urlsafe_b64decode(f"{asked['code_challenge']}=") != proof:
            return 200, {"error": "bad_verification_code"}
        if asked["redirect_uri"] != fields["redirect_uri"]:
            return 200, {"error": "redirect_uri_mismatch"}
        return self._token()

    def _token(self):
        self.tokens[token := f"gho_{secrets.token_hex(18)}"] = self.user
        return 200, {"access_token": token, "scope": "", "token_type": "bearer"}


@contextmanager
def fake_github():
    fake = FakeGitHub()

    def answer(call, form):
        url = urlsplit(call.path)
        fields = dict(parse_qsl(url.query or form.decode()))
        status, body = fake.answer(url.path, fields, call.headers)
        call.send_response(status)
        if status == 302:
            call.send_header("Location", body)
            return call.end_headers()
        call.end_headers()
        as_json = "json" in call.headers.get("Accept", "") or "/api/" in url.path
        return call.wfile.write((json.dumps if as_json else urlencode)(body).encode())

    with web_server(answer) as fake.url:
        yield fake


def form_of(page, answer="yes"):
    fields = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    return {name: unescape(value) for name, value in fields} | {"answer": answer}


async def consent(url, answer="yes"):
    """Does what a user's browser would, and gives the last reply: one that leads to the client."""
    async with httpx.AsyncClient(trust_env=False) as browser:
        page = await browser.get(url, follow_redirects=True)
        reply = await browser.post(page.url, data=form_of(page, answer))
        while reply.next_request and reply.next_request.url.path.startswith(("/login/", "/auth/")):
            reply = await browser.send(reply.next_request)
        return reply


def fields_of(reply):
    return dict(parse_qsl(urlsplit(reply.headers["location"]).query))
