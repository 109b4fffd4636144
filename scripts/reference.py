"""Writes the reference for settings, routes and commands, and `.env.example`, from the code."""

import argparse
import sys
from pathlib import Path

from reference_pages import commands, routes, settings

ROOT = Path(__file__).parents[1]
_WRITTEN = "<!-- Written by scripts/reference.py. Change the code, and run that. -->"


def files() -> dict[Path, str]:
    pages = {"settings": settings.page(), "routes": routes.page(), "commands": commands.page()}
    written = {
        ROOT / "docs" / "reference" / f"{name}.md": "\n\n".join([_WRITTEN, *blocks]) + "\n"
        for name, blocks in pages.items()
    }
    return written | {ROOT / ".env.example": "\n".join(settings.example()) + "\n"}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a file is stale")
    only_checks = parser.parse_args().check
    stale = {
        path: text
        for path, text in files().items()
        if not path.exists() or path.read_text("utf-8") != text
    }
    for path, text in stale.items():
        if only_checks:
            print(f"{path.relative_to(ROOT)} is stale. Run scripts/reference.py.", file=sys.stderr)
        else:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, "utf-8")
    return int(only_checks and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
