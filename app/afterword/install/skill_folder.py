"""Claude Code's folder of personal skills. Nothing here leaves it, or destroys a text."""

import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

from afterword.core.errors import AfterwordError
from afterword.text import skill_files
from afterword_hooks import files, places

_FILE = "SKILL.md"
_THEIRS = "SKILL.server.md"


class SkillFolder:
    def __init__(self) -> None:
        self.root = places.claude_folder() / "skills"
        # Outside the root, where Claude Code would load them.
        self.kept = places.claude_folder() / "afterword-kept-skills"

    def names(self) -> list[str]:
        entries = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(entry.name for entry in entries if (entry / _FILE).is_file())

    def path(self, name: str, file: str = _FILE) -> Path:
        """Raises unless it is a plain file, or would be, in a plain folder of exactly this name."""
        try:
            folder = self.root / skill_files.checked_name(name)
        except ValueError as error:
            raise AfterwordError(str(error)) from None
        for path in (folder, folder / file):
            # Resolving also finds Windows's junctions.
            if path.is_symlink() or path.resolve().parent != path.parent.resolve():
                raise AfterwordError(f"{path} is a link, and is not followed")
            # Where case does not count, these would be one.
            for other in path.parent.iterdir() if path.parent.is_dir() else ():
                if other.name != path.name and other.name.casefold() == path.name.casefold():
                    raise AfterwordError(f"{other} differs from {path.name} only in case")
        if (folder.exists() and not folder.is_dir()) or (path.exists() and not path.is_file()):
            raise AfterwordError(f"something else is in the place of {path}")
        return path

    def read(self, name: str) -> str | None:
        if not (path := self.path(name)).exists():
            return None
        content = path.read_bytes()
        try:
            is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
            return skill_files.normalised(content.decode("utf-16" if is_wide else "utf-8"))
        except UnicodeDecodeError:
            raise AfterwordError(f"{path} is not UTF-8; save it as such") from None

    def write(self, name: str, text: str) -> Path:
        """A file that has CRLF keeps it."""
        path = self.path(name)
        has_crlf = path.exists() and b"\r\n" in path.read_bytes()
        files.write(path, _encoded(text.replace("\n", "\r\n") if has_crlf else text), 0o644)
        return path

    def show_theirs(self, name: str, text: str) -> Path:
        files.write(path := self.path(name, _THEIRS), _encoded(text))
        return path

    def drop_theirs(self, name: str) -> None:
        self.path(name, _THEIRS).unlink(missing_ok=True)

    def keep(self, name: str, text: str) -> Path:
        files.write(path := self._place_for(name) / _FILE, _encoded(text))
        return path

    def move_aside(self, name: str) -> Path:
        """With the scripts and notes that are beside it."""
        return Path(shutil.move(self.path(name).parent, self._place_for(name)))

    def _place_for(self, name: str) -> Path:
        self.kept.mkdir(mode=0o700, parents=True, exist_ok=True)
        stem = f"{skill_files.checked_name(name)}.{datetime.now(UTC):%Y-%m-%d}"
        places = (self.kept / f"{stem}.{number}" for number in count(1))
        return next(place for place in places if not (place.exists() or place.is_symlink()))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
