"""Keeps the accepted skills and Claude Code's folder alike, in both directions.

For each skill it remembers both sides' digests as of the last sync. They are two, since the server
has the text without its secrets.


Claude Code's folder of personal skills. Nothing here leaves it, or destroys a text."""

import shutil
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

from afterword.client.rest import Client
from afterword.core.errors import AfterwordError, Unavailable
from afterword.text import skill_files
from afterword.text.redaction import redact
from afterword.text.skill_files import digest_of, may_run_code, normalised
from afterword_hooks import files, places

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


class Base(NamedTuple):
    local: str
    server: str


@dataclass(frozen=True)
class SyncOptions:
    only: Collection[str] = ()
    upload: Collection[str] = ()
    """Skills of the user's own that the server is to have too."""
    prefer: Side | None = None
    allow_code: bool = False
    dry_run: bool = False
    reinstall: bool = False
    """A file that was deleted is written again, and rejects nothing."""
    former: str | None = None
    """The name that the only one had. Its file goes, if it was installed."""


class SyncResult(NamedTuple):
    name: str
    action: Action
    detail: str | None = None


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
    def __init__(self, client: Client, store: str, user_id: str, choices: SyncOptions) -> None:
        """`store` tells one server from another, whose skills were never here to be deleted."""
        self._client, self._user_id, self._choices = client, user_id, choices
        self.folder = SkillFolder()
        # In the folder, so that a folder that is wiped is filled again, and rejects nothing.
        self._state = self.folder.root / f".afterword-{files.digest(store, user_id)}.json"
        self._bases: dict[str, Base] = {}

    async def run(self) -> list[SyncResult]:
        if self._choices.dry_run:
            return await self._run()
        with files.locked(self.folder.root.parent / ".afterword-skills.lock"):
            return await self._run()

    async def _run(self) -> list[SyncResult]:
        accepted, own, choices = await self._accepted(), self.folder.names(), self._choices
        self._bases = {
            name: Base(*pair)
            for name, pair in files.read_json(self._state).items()
            if isinstance(pair, list) and len(pair) == 2
        }
        names = {*accepted, *self._bases, *own}
        if unknown := sorted({*choices.only} - names) + sorted({*choices.upload} - {*own}):
            raise AfterwordError(
                f"{unknown[0]} is neither accepted nor in {self.folder.root}. Check its name."
            )
        results = []
        chosen = {*choices.only, *choices.upload, *(n for n in self._bases if n == choices.former)}
        for name in sorted(chosen if choices.only else names):
            if name not in (*accepted, *self._bases, *choices.upload):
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
        local, choices = self.folder.read(name), self._choices
        action = found = action_for(local, server, self._bases.get(name))
        if action == "conflict" and choices.prefer:
            action = "uploaded" if choices.prefer == "local" else "updated"
        elif action in ("local_only", "released") and name in choices.upload:
            action = "uploaded"
        elif action == "rejected" and choices.reinstall:
            action = "installed"
        brings_code = action in ("installed", "updated") and may_run_code(server or "")
        if brings_code and not choices.allow_code:
            raise AfterwordError(
                f"it can run commands or grant tools. Read it with `afterword skills show {name}`, "
                "then sync it with --allow-code"
            )
        if choices.dry_run:
            return SyncResult(name, action)
        detail = None
        if found == "conflict" and action != found:
            detail = self.folder.keep(name, (server if action == "uploaded" else local) or "")
        if action == "conflict":
            return SyncResult(name, action, str(self.folder.show_theirs(name, server or "")))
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
            self.folder.drop_theirs(name)
        if self._bases != before:
            files.write_json(self._state, self._bases)

    async def _upload(self, name: str, local: str, server: str | None) -> str:
        """The text as the server stored it. Secrets are taken out before they leave the machine."""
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
