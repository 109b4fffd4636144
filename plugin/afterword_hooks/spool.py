"""Keeps each session's state on disk: where its transcript is, and how much of it has been sent.

The transcript itself is the queue, so turns that could not be sent go with a later hook.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

from afterword_hooks import FROM_SHELL, agents, files
from afterword_hooks.agents.adapter import Adapter
from afterword_hooks.config import Config
from afterword_hooks.repository import project_names
from afterword_hooks.server import Server

# The server takes at most this many ids in one request.
_MOST_EXCLUDED = 1_000
_Noted = Literal["shown", "said", "edited", "turns", "started"]


class Spool:
    """One session's state, in a few files."""

    def __init__(self, config: Config, key: str) -> None:
        self._config = config
        self._file = config.state / "sessions" / f"{key}.json"
        self.metadata = files.read_json(self._file)

    @classmethod
    def of(cls, config: Config, client: str, session: str) -> Spool:
        return cls(config, files.digest(client, session))

    @classmethod
    def all(cls, config: Config) -> list[Spool]:
        """Lists every registered session, the newest first."""
        found = sorted(config.state.glob("sessions/*.json"), key=files.modified, reverse=True)
        spools = (cls(config, path.stem) for path in found)
        return [spool for spool in spools if spool.metadata.get("client") in agents.NAMES]

    @property
    def adapter(self) -> Adapter:
        return agents.adapter_of(self.metadata["client"])

    @property
    def transcript(self) -> Path | None:
        """The transcript's present place, since a client may move it."""
        if not self.metadata.get("transcript"):
            return None
        path = Path(self.metadata["transcript"])
        if path.is_file() or not path.suffix:
            return path
        return next(filter(files.modified, self.adapter.moved_transcripts(path)), path)

    @property
    def last_used(self) -> float:
        return max(files.modified(self._file), files.modified(self.sent_file))

    def project(self, folder: str, *, afresh: bool) -> list[str]:
        """Returns the folder's project names. They are kept, since a worktree may be deleted."""
        known = self.metadata.setdefault("projects", {})
        if folder and (afresh or folder not in known):
            known[folder] = project_names(Path(folder)) or known.get(folder, [])
        return list(known.get(folder, []))

    def register(
        self, client: str, session: str, transcript: Path | None, *, was_missed: bool = False
    ) -> None:
        """Notes the session's settings, which hold for it whichever session sends its turns.

        Without a transcript, nothing of it is sent. One that `was_missed` ran no hook, and is
        registered by another session, whose shell's variables do not apply to it.
        """
        headless = self._config.flag("HEADLESS", False)
        self.metadata |= {
            "client": client,
            "session": session,
            "server": Server(self._config).name,
            "token": _token_name(self._config),
            "headless": headless and not (was_missed and _is_from_shell("HEADLESS")),
        }
        if transcript:
            self.metadata["transcript"] = str(transcript)
        if self.metadata != files.read_json(self._file):
            self._config.make_home()
            files.write_json(self._file, self.metadata)

    def noted(self, kind: _Noted) -> list[str]:
        """Lists what the hooks have noted of one kind, such as the ids that were shown."""
        path = self._sibling(f".{kind}")
        return path.read_text(errors="replace").split() if path.exists() else []

    def lately_shown(self) -> list[str]:
        """Lists the ids for a request's `exclude_ids`."""
        return self.noted("shown")[-_MOST_EXCLUDED:]

    def note(self, kind: _Noted, words: Iterable[str]) -> None:
        if line := " ".join(words):
            files.append(self._sibling(f".{kind}"), line)

    def note_only(self, kind: _Noted, words: Iterable[str]) -> None:
        files.write(self._sibling(f".{kind}"), f"{' '.join(words)}\n".encode())

    def is_for(self, server: Server) -> bool:
        """Whether to send to this server. A session keeps to its own, if that has ever worked."""
        name, token = self.metadata.get("server", server.name), self.metadata.get("token")
        if name != server.name:
            return not _answered_file(self._config, name).exists()
        is_same = token in (None, _token_name(self._config))
        return is_same or not _answered_file(self._config, f"{name}.{token}").exists()

    def is_behind(self) -> bool:
        path = self.transcript
        sent = files.read_json(self.sent_file)
        stamp = path and self.adapter.stamp(path, self.metadata["session"])
        return bool(stamp) and stamp != sent.get("stamp")

    def remove(self) -> None:
        for kind in ("json", *get_args(_Noted), "sent", "lock"):
            self._sibling(f".{kind}").unlink(missing_ok=True)

    @property
    def lock(self) -> Path:
        """The file that is locked for as long as turns are on their way."""
        return self._sibling(".lock")

    @property
    def sent_file(self) -> Path:
        """The file that says how far the transcript has been sent."""
        return self._sibling(".sent")

    def takes_headless(self) -> bool:
        """Whether turns that a script ran are captured. Another session's shell has no say."""
        default = self._config.flag("HEADLESS", False) and not _is_from_shell("HEADLESS")
        return bool(self.metadata.get("headless", default))

    def note_accepted(self, server: Server) -> None:
        accepted = f"{server.name}.{_token_name(self._config)}"
        files.write(_answered_file(self._config, accepted), b"")

    def _sibling(self, suffix: str) -> Path:
        return self._file.with_suffix(suffix)


def note_answering(config: Config, server: Server) -> None:
    if not (path := _answered_file(config, server.name)).exists():
        files.write(path, b"")


def speaks_for_others(config: Config) -> bool:
    """Whether this session's server and token may be assumed for sessions that ran no hook.

    They may not if this session's shell chose them, and other sessions had others.
    """
    name = Server(config).name
    servers = {path.stem for path in config.state.glob("servers/*")}
    tokens = {path.suffix[1:] for path in config.state.glob(f"servers/{name}.*")}
    has_own_server = _is_from_shell("URL") and servers - {name}
    return not (has_own_server or (_is_from_shell("TOKEN") and tokens - {_token_name(config)}))


def _is_from_shell(name: str) -> bool:
    return f"AFTERWORD_{name}" in os.environ.get(FROM_SHELL, "").split()


def _token_name(config: Config) -> str:
    """A token from the shell may be another user's. One from a file is every session's."""
    return files.digest(config.text("TOKEN")) if _is_from_shell("TOKEN") else "shared"


def _answered_file(config: Config, server: str) -> Path:
    return config.state / "servers" / server
