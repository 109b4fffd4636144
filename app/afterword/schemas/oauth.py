"""The OAuth names and the PKCE challenge that the server and `afterword login` share."""

import base64
import hashlib

CLI_CLIENT = "afterword-cli"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


def challenge_of(verifier: str) -> str:
    """Returns the PKCE challenge for a verifier, by RFC 7636's method S256."""
    digest = hashlib.sha256(verifier.encode()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
