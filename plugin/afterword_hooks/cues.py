"""Reports an agent's tool calls to the server, and returns the reminders and fixes they raise."""

from __future__ import annotations

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from afterword_hooks import HookError, cue_filter, files
from afterword_hooks.admission import admit
from afterword_hooks.config import Config
from afterword_hooks.events import Event, Reply
from afterword_hooks.files import Json, string
from afterword_hooks.patterns import LOOP_ID
from afterword_hooks.repository import branch_of, checkout_of
from afterword_hooks.rules import load_rules
from afterword_hooks.server import NotListening, Server
from afterword_hooks.spool import Spool
from afterword_hooks.triggers import triggered

_DUE = re.compile(rf"^- ({LOOP_ID}) \(due ", re.MULTILINE)
_MOST_FILES = 5
_MOST_NOTES = 3
_ERROR_CHARS = 20_000
_PATIENCE_SECONDS = 1.0


def project_at(spool: Spool, folder: str) -> list[str]:
    """Returns the project's names and the top of this checkout, where its cues' paths start."""
    names = spool.project(folder, afresh=False)
    tops = (checkout_of(folder), checkout_of(os.path.realpath(folder))) if names else (folder,)
    return list(dict.fromkeys([*names, *filter(None, tops)]))


def after_tool(config: Config, event: Event) -> Reply:
    server = Server(config, _PATIENCE_SECONDS)
    try:
        watched = watched_files(config, server)
    except NotListening:
        return Reply()
    named = cue_filter.paths_of(event.payload)
    cued = cue_filter.cued(named, watched.get("cues"))
    edited = cue_filter.edited(event.payload, named, watched.get("edits"))
    paths = list(dict.fromkeys([*cued, *edited]))
    error = event.adapter.command_error(event.payload)
    notes = triggered(event.payload, watched.get("triggers"))
    if not ((paths or error or notes) and (spool := admit(config, event))):
        return Reply()
    # A subagent counts as a session of its own, since its parent does not see what it is told.
    session = "/".join(filter(None, (event.session, string(event.payload, "agent_id"))))
    origin = {"session_id": session[-256:], "directory": event.folder or None}
    rules, contexts = load_rules(), list[str]()

    def report(project: list[str], kind: str, value: str) -> None:
        # An agent that has just gone against a note needs it, although the board had it.
        shown = spool.lately_shown() if session == event.session and kind != "trigger" else []
        reply = server.post(
            "/api/events", project, type=kind, value=value, exclude_ids=shown, **origin
        )
        given = [*reply["fixes"], *reply.get("notes", ())]
        spool.note("shown", (memory["id"] for memory in given if session == event.session))
        contexts.append(reply["context"])

    def report_in_place(path: str, kind: str, value: str) -> bool:
        """Reports to the file's own project, and says whether the user's rules let it."""
        top = path and checkout_of(path)
        folder = top if top and top != checkout_of(event.folder) else event.folder
        project = project_at(spool, folder)
        if rules.ignores([path] if path else named) or rules.refusal(folder, project):
            return False
        report(project, kind, value)
        return True

    def mark_of(subject: str) -> str:
        return hashlib.sha256(f"{session}\n{subject}".encode(errors="replace")).hexdigest()[:16]

    reported = spool.noted("edited")
    for note in [note for note in notes if mark_of(note) not in reported][:_MOST_NOTES]:
        if report_in_place(notes[note], "trigger", note):
            spool.note("edited", [mark_of(note)])
    for path in paths[:_MOST_FILES]:
        if path in edited and mark_of(path) not in reported:
            if report_in_place(path, "file_edit", path):
                spool.note("edited", [mark_of(path)])
        elif path in cued:
            report_in_place(path, "file_open", path)
    if error:
        half = _ERROR_CHARS // 2
        value = f"{error[:half]}\n{error[half:][-half:]}".strip()
        report(project_at(spool, event.folder), "error", value)
    return Reply("\n\n".join(filter(None, contexts)))


def due(server: Server, spool: Spool, event: Event) -> str:
    """Returns the reminders that are due, or nothing if the server is too old to have cues."""
    with suppress(HookError):
        project, receiver = project_at(spool, event.folder), _receiver(event)
        return str(server.post("/api/cues/resolve", project, dry_run=True, **receiver)["context"])
    return ""


def receipt(server: Server, spool: Spool, event: Event, context: str) -> Callable[[], object]:
    """Returns the call that marks these reminders as delivered. Until it runs, they stay due."""
    project, ids = project_at(spool, event.folder), _DUE.findall(context)
    return lambda: server.post("/api/cues/resolve", project, ids=ids, **_receiver(event))


def _receiver(event: Event) -> dict[str, object]:
    branch = branch_of(Path(event.folder)) if event.folder else None
    return {"session_id": event.session, "directory": event.folder or None, "branch": branch}


def watched_files(config: Config, server: Server) -> Json:
    """Fetches and caches the files to report. A server that fails is left alone for a while."""
    path, cache = Path(cue_filter.cues_file(config)), {"url": server.url, "at": time.time()}
    config.make_home()
    try:
        reply = files.parse_json(server.get("/api/cues/files"))
    except NotListening:
        files.write_json(path, cache)
        raise
    except HookError:
        files.write_json(path, cache | {"unanswered": True})
        raise
    files.write_json(path, cache | reply)
    return reply
