"""Codex: hooks for the user, and the MCP server and AGENTS.md for this repository."""

from pathlib import Path
from typing import Any

from afterword.install.agents import claude_code
from afterword.install.edits import Edits, read_json, read_toml, text_of
from afterword.install.wiring import (
    SECRETS,
    SERVER_NAME,
    Client,
    InstallOptions,
    Registration,
    grouped,
    set_hooks,
    set_server,
)
from afterword.mcp.instructions import CAPTURE_ROUTINE, RECALL_ROUTINE
from afterword_hooks.files import mapping
from afterword_hooks.places import codex_folder
from afterword_hooks.repository import git, is_remote, plain_name, project_names

# Its PostToolUse comes after a failed command too.
EVENTS = {
    name: seconds for name, seconds in claude_code.EVENTS.items() if name != "PostToolUseFailure"
}
_MATCHERS = {"PostToolUse": "Bash|apply_patch"}
_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md")


class Codex(Client):
    name = "codex"
    takes_capture = True

    def install(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        root, steps = _root(wanted.folder), []
        project = [plain_name(n) if is_remote(n) else n for n in project_names(wanted.folder)[:1]]
        entry = wanted.mcp(*(["--project", *project] if root else []))
        # Codex passes a server only the variables that are named.
        entry |= {"env_vars": list(SECRETS), "startup_timeout_sec": 30}
        set_server(edits, _config(root), entry)
        routine = CAPTURE_ROUTINE if wanted.capture else RECALL_ROUTINE
        paths = [(root or codex_folder()) / name for name in _INSTRUCTIONS]
        # An override hides the file beside it.
        read = paths[0] if text_of(paths[0]).strip() else paths[1]
        for path in paths:
            content = f"## Memory (the `{SERVER_NAME}` MCP server)\n\n{routine}"
            edits.block(path, content if path == read else None)
        if not wanted.capture:
            with edits.json(codex_folder() / "hooks.json") as hooks:
                set_hooks(hooks, grouped(wanted.hook(self.name), EVENTS, _MATCHERS))
            steps.append("Trust the hooks when Codex asks, or in /hooks. Until then, none runs.")
        if root and not _is_trusted(root):
            steps.append(f"Trust {root} when Codex asks. Until then, it has no memory tools there.")
        if root:
            steps.append(
                f"The tools are pinned to {project[0]}; run this in each repository that should "
                "have them. Do not commit .codex/config.toml: it names this machine's Python."
            )
        return steps

    def uninstall(self, edits: Edits, wanted: InstallOptions) -> list[str]:
        for root in dict.fromkeys((_root(wanted.folder), None)):
            set_server(edits, _config(root), None)
            for name in _INSTRUCTIONS:
                edits.block((root or codex_folder()) / name, None)
        with edits.json(codex_folder() / "hooks.json") as hooks:
            set_hooks(hooks, {})
        return [
            "The hooks served every repository, so Codex is no longer captured in any. To leave "
            "out only this one, install again and run `afterword project ignore`.",
            "Any other repository keeps its memory tools until you run this there.",
        ]

    def registration(self, folder: Path) -> Registration:
        root, found = _root(folder), Registration()
        own, local = (mapping(read_toml(_config(r)).get("mcp_servers")) for r in (None, root))
        found.note_server(own | local)
        if "--capture" in mapping((own | local).get(SERVER_NAME)).get("args", []):
            return found
        found.note_hooks(read_json(codex_folder() / "hooks.json").get("hooks"), EVENTS)
        trusted = mapping(_user_setting("hooks").get("state"))
        if found.parts["hooks"] and not any("hooks.json:stop:" in name for name in trusted):
            found.fault = "Its hooks do not run until you trust them, in Codex's /hooks."
        elif root and SERVER_NAME in local and not _is_trusted(root):
            found.fault = f"It has no memory tools here until you trust {root} in Codex."
        return found

    def is_present(self) -> bool:
        return codex_folder().exists()


def _root(folder: Path) -> Path | None:
    return next(map(Path, git(folder, "rev-parse", "--show-toplevel")), None)


def _config(root: Path | None) -> Path:
    return (root / ".codex" if root else codex_folder()) / "config.toml"


def _user_setting(name: str) -> dict[str, Any]:
    return mapping(read_toml(_config(None)).get(name))


def _is_trusted(root: Path) -> bool:
    """A worktree has the trust of its repository."""
    projects = _user_setting("projects")
    names = (str(root), *project_names(root)[-1:])
    return any(mapping(projects.get(name)).get("trust_level") == "trusted" for name in names)
