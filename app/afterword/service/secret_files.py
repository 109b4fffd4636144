"""Makes the secrets that are generated on the first run and kept in a file."""

import os
import secrets
import stat
import sys
from pathlib import Path


def make_secret(path: Path, mode: int = 0o600) -> bool:
    """Writes a random secret unless the file has one, and returns whether it did."""
    if path.exists() and path.read_bytes().strip():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "w") as file:
        file.write(f"{secrets.token_hex(24)}\n")
    return True


def make_private_secret(path: Path) -> None:
    """Makes a secret, and replaces one that other accounts could read or write."""
    if path.exists() and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        path.unlink()
    make_secret(path)


if __name__ == "__main__":
    # Compose makes its database password here. Postgres reads the file as another user.
    make_secret(Path(sys.argv[1]), mode=0o644)
