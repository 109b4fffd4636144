"""Encrypts and signs the state of a sign-in, so that the client can carry it.

A stranger can thus make the server store nothing, and any of several servers can take the next
step.
"""

import base64
import hmac
import json
from datetime import datetime, timedelta
from typing import Any

from cryptography.fernet import Fernet, InvalidToken

from afterword.auth.github import client_secret
from afterword.config.settings import Settings


class Seal:
    def __init__(self, settings: Settings, purpose: str, lifetime: timedelta | None) -> None:
        """What is sealed for one purpose opens for no other."""
        self._key = hmac.digest(client_secret(settings).encode(), purpose.encode(), "sha256")
        self._fernet = Fernet(base64.urlsafe_b64encode(self._key))
        self._seconds = lifetime and int(lifetime.total_seconds())

    def close(self, value: Any, now: datetime) -> str:
        plain = json.dumps(value, separators=(",", ":")).encode()
        return self._fernet.encrypt_at_time(plain, int(now.timestamp())).decode().rstrip("=")

    def open(self, sealed: str, now: datetime) -> Any:
        """Returns the sealed value, or None if it is forged or too old."""
        padded = sealed + "=" * (-len(sealed) % 4)
        try:
            if self._seconds:
                moment = int(now.timestamp())
                return json.loads(self._fernet.decrypt_at_time(padded, self._seconds, moment))
            return json.loads(self._fernet.decrypt(padded))
        except (InvalidToken, ValueError):
            return None

    def secret_for(self, text: str) -> str:
        return hmac.digest(self._key, f"secret {text}".encode(), "sha256").hex()
