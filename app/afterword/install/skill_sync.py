"""Keeps the accepted skills and the client's folder of skills alike, in both directions.

For each skill it remembers both sides' digests as of the last sync. They can differ, since the
server has the text without its secrets.
"""

import json
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from afterword.client.rest import Client
from afterword.core.errors import AfterwordError, Unavailable
from afterword.install.agents import clients
from afterword.text import skill_files
from afterword.text.redaction import redact
from afterword.text.skill_files import digest_of, may_run_code, normalised
from afterword_hooks import files

Side = Literal["local", "server"]
Action = Literal[
    "unchanged",
    "installed",
    "updated",
    "uploaded",
    "removed",
    "rejected",
    "released",
    "local_only",
    "conflict",
    "skipped",
]
_MOST_PAGES = 100
_FILE = "SKILL.md"
_SERVER_COPY = "SKILL.server.md"


class Base(NamedTuple):
    """The digests of a skill's two texts as of the last sync."""

    local: str
    server: str


@dataclass(frozen=True)
class SyncOptions:
    only: Collection[str] = ()
    upload: Collection[str] = ()
    """The user's own skills that the server is to have too."""
    prefer: Side | None = None
    allow_code: bool = False
    dry_run: bool = False
    reinstall: bool = False
    """Whether a deleted file is written again, where it would otherwise reject its skill."""
    former: str | None = None
    """The former name of the skill in `only`. Its file goes, if it was installed."""


class SyncResult(NamedTuple):
    name: str
    action: Action
    detail: str | None = None


class SkillFolder:
    """The client's folder of personal skills. No method leaves it, or destroys a text."""

    def __init__(self) -> None:
        home = next(client.adapter.folder() for client in clients().values() if client.takes_skills)
        self.root = home / "skills"
        # Kept skills lie outside the root, where the client would load them.
        self.kept = home / "afterword-kept-skills"

    def names(self) -> list[str]:
        entries = self.root.iterdir() if self.root.is_dir() else ()
        return sorted(entry.name for entry in entries if (entry / _FILE).is_file())

    def path(self, name: str, file: str = _FILE) -> Path:
        """Returns a skill's file. It raises for a link, or for a name that differs only in case."""
        try:
            folder = self.root / skill_files.checked_name(name)
        except ValueError as error:
            raise AfterwordError(str(error)) from None
        for path in (folder, folder / file):
            # Resolving also finds Windows's junctions.
            if path.is_symlink() or path.resolve().parent != path.parent.resolve():
                raise AfterwordError(f"{path} is a link, and is not followed")
            # On a file system that ignores case, these would be one file.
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
            return skill_files.normalised(content.decode(json.detect_encoding(content)))
        except UnicodeDecodeError:
            raise AfterwordError(f"{path} is not UTF-8; save it as such") from None

    def write(self, name: str, text: str) -> Path:
        """A file that has CRLF keeps it."""
        path = self.path(name)
        has_crlf = path.exists() and b"\r\n" in path.read_bytes()
        files.write(path, _encoded(text.replace("\n", "\r\n") if has_crlf else text), 0o644)
        return path

    def write_server_copy(self, name: str, text: str) -> Path:
        files.write(path := self.path(name, _SERVER_COPY), _encoded(text))
        return path

    def drop_server_copy(self, name: str) -> None:
        self.path(name, _SERVER_COPY).unlink(missing_ok=True)

    def keep(self, name: str, text: str) -> Path:
        files.write(path := self._place_for(name) / _FILE, _encoded(text))
        return path

    def move_aside(self, name: str) -> Path:
        """Moves a skill's whole folder, with its scripts and notes, to the kept skills."""
        return Path(shutil.move(self.path(name).parent, self._place_for(name)))

    def _place_for(self, name: str) -> Path:
        self.kept.mkdir(mode=0o700, parents=True, exist_ok=True)
        stem = f"{skill_files.checked_name(name)}.{datetime.now(UTC):%Y-%m-%d}"
        places = (self.kept / f"{stem}.{number}" for number in count(1))
        return next(place for place in places if not (place.exists() or place.is_symlink()))


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def action_for(local: str | None, server: str | None, base: Base | None) -> Action:
    if local is None:
        # An edit outweighs a deletion on the other side.
        is_deleted = base and server is not None and base.server == digest_of(server)
        return "rejected" if is_deleted else "unchanged" if server is None else "installed"
    is_edited = base is None or base.local != digest_of(local)
    if server is None:
        return "local_only" if base is None else "released" if is_edited else "removed"
    has_moved = base is None or base.server != digest_of(server)
    redacted = normalised(redact(local))
    if not (is_edited or has_moved) or server in (local, redacted):
        return "unchanged"
    if not has_moved:
        return "uploaded"
    # The server's text would put `[redacted]` where the file has a secret.
    return "conflict" if is_edited or redacted != local else "updated"


class Sync:
    def __init__(self, client: Client, store: str, user_id: str, options: SyncOptions) -> None:
        """`store` tells one server from another, whose skills were never here to be deleted."""
        self._client, self._user_id, self._options = client, user_id, options
        self.folder = SkillFolder()
        # The state lies in the folder, so a wiped folder is filled again and rejects nothing.
        self._state = self.folder.root / f".afterword-{files.digest(store, user_id)}.json"
        self._bases: dict[str, Base] = {}

    async def run(self) -> list[SyncResult]:
        if self._options.dry_run:
            return await self._run()
        with files.locked(self.folder.root.parent / ".afterword-skills.lock"):
            return await self._run()

    async def _run(self) -> list[SyncResult]:
        accepted, installed, options = await self._accepted(), self.folder.names(), self._options
        self._bases = {
            name: Base(*pair)
            for name, pair in files.read_json(self._state).items()
            if isinstance(pair, list) and len(pair) == 2
        }
        names = {*accepted, *self._bases, *installed}
        if unknown := sorted({*options.only} - names) + sorted({*options.upload} - {*installed}):
            raise AfterwordError(
                f"{unknown[0]} is neither accepted nor in {self.folder.root}. Check its name."
            )
        results = []
        chosen = {
            *options.only,
            *options.upload,
            *(name for name in self._bases if name == options.former),
        }
        for name in sorted(chosen if options.only else names):
            if name not in (*accepted, *self._bases, *options.upload):
                results.append(SyncResult(name, "local_only"))
                continue
            try:
                results.append(await self._sync(name, accepted.get(name)))
            except Unavailable:
                raise
            except (AfterwordError, OSError) as error:
                results.append(SyncResult(name, "skipped", str(error)))
        return results

    async def _sync(self, name: str, server: str | None) -> SyncResult:
        local, options = self.folder.read(name), self._options
        action = planned = action_for(local, server, self._bases.get(name))
        if action == "conflict" and options.prefer:
            action = "uploaded" if options.prefer == "local" else "updated"
        elif action in ("local_only", "released") and name in options.upload:
            action = "uploaded"
        elif action == "rejected" and options.reinstall:
            action = "installed"
        brings_code = action in ("installed", "updated") and may_run_code(server or "")
        if brings_code and not options.allow_code:
            raise AfterwordError(
                f"it can run commands or grant tools. Read it with `afterword skills show {name}`, "
                "then sync it with --allow-code"
            )
        if options.dry_run:
            return SyncResult(name, action)
        detail = None
        if planned == "conflict" and action != planned:
            detail = self.folder.keep(name, (server if action == "uploaded" else local) or "")
        if action == "conflict":
            return SyncResult(name, action, str(self.folder.write_server_copy(name, server or "")))
        if action in ("installed", "updated") and server is not None:
            path, local = self.folder.write(name, server), server
            detail = detail or (path if action == "installed" else None)
        elif action == "uploaded" and local is not None:
            server = await self._upload(name, local, server)
        elif action == "removed":
            detail = self.folder.move_aside(name)
        elif action == "rejected":
            await self._client.post(f"/api/skills/{name}/reject", whole=True, user_id=self._user_id)
        self._remember(name, local, server)
        return SyncResult(name, action, str(detail) if detail else None)

    def _remember(self, name: str, local: str | None, server: str | None) -> None:
        before = dict(self._bases)
        if local is None or server is None:
            self._bases.pop(name, None)
        else:
            self._bases[name] = Base(digest_of(local), digest_of(server))
            self.folder.drop_server_copy(name)
        if self._bases != before:
            files.write_json(self._state, self._bases)

    async def _upload(self, name: str, local: str, server: str | None) -> str:
        """Uploads a text without its secrets, and returns it as the server stored it."""
        sent = {"text": redact(local), "user_id": self._user_id}
        if server is None:
            reply = await self._client.post("/api/skills", name=name, **sent)
        else:
            reply = await self._client.put(f"/api/skills/{name}", digest=digest_of(server), **sent)
        return _text_of(reply)

    async def _accepted(self) -> dict[str, str]:
        accepted, cursor = {}, None
        for _ in range(_MOST_PAGES):
            page = await self._client.get(
                "/api/skills", status="accepted", limit=1000, cursor=cursor, user_id=self._user_id
            )
            if not isinstance(page.get("results"), list):
                break
            for skill in page["results"]:
                text = _text_of(skill)
                accepted[str(skill.get("name"))] = text
            if not (cursor := page.get("cursor")):
                return accepted
        raise AfterwordError("The server's list of skills cannot be read. Check AFTERWORD_URL.")


def _text_of(skill: Any) -> str:
    try:
        return normalised(skill["accepted"]["text"])
    except (TypeError, KeyError, AttributeError):
        raise AfterwordError("The server sent a skill without a text. Update afterword.") from None
