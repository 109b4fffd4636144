"""Connects Codex: the hooks for the user, and the MCP server and AGENTS.md for this repository."""

from pathlib import Path
from typing import Any

from afterword.install.agents.client import Client
from afterword.install.edits import Edits, read_json, read_toml, text_of
from afterword.install.wiring import (
    SECRETS,
    SERVER_NAME,
    InstallOptions,
    Registration,
    grouped,
    set_hooks,
    set_server,
)
from afterword.mcp.instructions import CAPTURE_ROUTINE, RECALL_ROUTINE
from afterword_hooks.agents.codex import ADAPTER
from afterword_hooks.files import mapping
from afterword_hooks.repository import git, is_remote, main_names, plain_name, project_names

# Each event has a timeout in seconds. PostToolUse comes after a failed command too.
_EVENTS = {
    "SessionStart": 20,
    "UserPromptSubmit": 30,
    "Stop": 10,
    "PreCompact": 10,
    "SessionEnd": 3,
    "PostToolUse": 10,
}
_MATCHERS = {"PostToolUse": "Bash|apply_patch"}
_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")


class Codex(Client):
    name = ADAPTER.name
    takes_capture = True

    def install(self, edits: Edits, options: InstallOptions) -> list[str]:
        root, steps = _root(options.folder), []
        project = [
            plain_name(name) if is_remote(name) else name
            for name in main_names(project_names(options.folder))[:1]
        ]
        entry = options.mcp(*(["--project", *project] if root else []))
        # Codex passes a server only the variables that are named.
        entry |= {"env_vars": list(SECRETS), "startup_timeout_sec": 30}
        set_server(edits, _config(root), entry)
        routine = CAPTURE_ROUTINE if options.capture else RECALL_ROUTINE
        paths = [(root or ADAPTER.folder()) / name for name in _INSTRUCTIONS]
        # An override hides the file beside it.
        effective = paths[0] if text_of(paths[0]).strip() else paths[1]
        for path in paths:
            content = f"## Memory (the `{SERVER_NAME}` MCP server)\n\n{routine}"
            edits.block(path, content if path == effective else None)
        if not options.capture:
            with edits.json(ADAPTER.folder() / "hooks.json") as hooks:
                set_hooks(hooks, grouped(options.hook(self.name), _EVENTS, _MATCHERS))
            steps.append("Trust the hooks when Codex asks, or in /hooks. Until then, none runs.")
        if root and not _is_trusted(root):
            steps.append(f"Trust {root} when Codex asks. Until then, it has no memory tools there.")
        if root:
            steps.append(
                f"The tools are pinned to {project[0]}; run this in each repository that should "
                "have them. Do not commit .codex/config.toml: it names this machine's Python."
            )
        return steps

    def uninstall(self, edits: Edits, options: InstallOptions) -> list[str]:
        for root in dict.fromkeys((_root(options.folder), None)):
            set_server(edits, _config(root), None)
            for name in _INSTRUCTIONS:
                edits.block((root or ADAPTER.folder()) / name, None)
        with edits.json(ADAPTER.folder() / "hooks.json") as hooks:
            set_hooks(hooks, {})
        return [
            "The hooks served every repository, so Codex is no longer captured in any. To leave "
            "out only this one, install again and run `afterword project ignore`.",
            "Any other repository keeps its memory tools until you run this there.",
        ]

    def registration(self, folder: Path) -> Registration:
        root, registration = _root(folder), Registration()
        global_servers, local_servers = (
            mapping(read_toml(_config(place)).get("mcp_servers")) for place in (None, root)
        )
        registration.note_server(global_servers | local_servers)
        if "--capture" in mapping((global_servers | local_servers).get(SERVER_NAME)).get(
            "args", []
        ):
            return registration
        registration.note_hooks(read_json(ADAPTER.folder() / "hooks.json").get("hooks"), _EVENTS)
        trusted = mapping(_user_setting("hooks").get("state"))
        if registration.parts["hooks"] and not any("hooks.json:stop:" in name for name in trusted):
            registration.fault = "Its hooks do not run until you trust them, in Codex's /hooks."
        elif root and SERVER_NAME in local_servers and not _is_trusted(root):
            registration.fault = f"It has no memory tools here until you trust {root} in Codex."
        return registration


def _root(folder: Path) -> Path | None:
    return next(map(Path, git(folder, "rev-parse", "--show-toplevel")), None)


def _config(root: Path | None) -> Path:
    return (root / ".codex" if root else ADAPTER.folder()) / "config.toml"


def _user_setting(name: str) -> dict[str, Any]:
    return mapping(read_toml(_config(None)).get(name))


def _is_trusted(root: Path) -> bool:
    """A worktree has the trust of its repository."""
    projects = _user_setting("projects")
    names = (str(root), *project_names(root)[-1:])
    return any(mapping(projects.get(name)).get("trust_level") == "trusted" for name in names)


CLIENT = Codex()
