"""Keeps the accepted skills and Claude Code's folder alike, in both directions.

For each skill it remembers both sides' digests as of the last sync. They are two, since the server
has the text without its secrets.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from afterword.client.rest import Client
from afterword.core.errors import AfterwordError, Unavailable
from afterword.install.skill_folder import SkillFolder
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


class Base(NamedTuple):
    local: str
    server: str


@dataclass(frozen=True)
class Choices:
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


class Synced(NamedTuple):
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
    def __init__(self, client: Client, store: str, user_id: str, choices: Choices) -> None:
        """`store` tells one server from another, whose skills were never here to be deleted."""
        self._client, self._user_id, self._choices = client, user_id, choices
        self.folder = SkillFolder()
        # In the folder, so that a folder that is wiped is filled again, and rejects nothing.
        self._state = self.folder.root / f".afterword-{files.digest(store, user_id)}.json"
        self._bases: dict[str, Base] = {}

    async def run(self) -> list[Synced]:
        if self._choices.dry_run:
            return await self._run()
        with files.locked(self.folder.root.parent / ".afterword-skills.lock"):
            return await self._run()

    async def _run(self) -> list[Synced]:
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
                results.append(Synced(name, "local_only"))
                continue
            try:
                results.append(await self._sync(name, accepted.get(name)))
            except Unavailable:
                raise
            except (AfterwordError, OSError) as error:
                results.append(Synced(name, "skipped", str(error)))
        return results

    async def _sync(self, name: str, server: str | None) -> Synced:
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
            return Synced(name, action)
        detail = None
        if found == "conflict" and action != found:
            detail = self.folder.keep(name, (server if action == "uploaded" else local) or "")
        if action == "conflict":
            return Synced(name, action, str(self.folder.show_theirs(name, server or "")))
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
        return Synced(name, action, str(detail) if detail else None)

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
