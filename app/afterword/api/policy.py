"""Lets one inline script or style through a Content-Security-Policy."""

import base64
import hashlib


def hash_source(inline: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(inline.encode()).digest()).decode()}'"
