"""Runs `codex exec` with the user's sign-in, model and host, and none of their other settings.

Whatever its flags, Codex offers tools and sends the global AGENTS.md. So it gets an empty home.
"""

import json
import os
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from afterword.core.completions import Completion, Question
from afterword.headless.agent import Agent, AgentFailure, scratch_folder
from afterword_hooks.agents.codex import ADAPTER
from afterword_hooks.files import mapping, parsed

# These settings of the user's say where their text may go.
_HOST_SETTINGS = ("model_provider", "model_providers", "openai_base_url", "chatgpt_base_url")
_FEATURES_OFF = (
    *("apps", "browser_use", "computer_use", "daemon_auto_start", "goals", "hooks"),
    *("image_generation", "memories", "multi_agent", "plugins", "shell_snapshot", "shell_tool"),
    *("sleep_tool", "tool_suggest", "unbounded_connection_retries", "unified_exec", "view_image"),
)
# Codex ignores an unknown key in its config file, but would stop at one that is passed with `-c`.
_CONFIG = {
    "approval_policy": "never",
    "model_reasoning_effort": "low",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "include_environment_context": False,
    "include_permissions_instructions": False,
    "analytics": {"enabled": False},
    "agents": {"enabled": False},
    "skills": {"include_instructions": False, "bundled": {"enabled": False}},
    "tools": {"experimental_request_user_input": {"enabled": False}},
    "features": dict.fromkeys(_FEATURES_OFF, False),
}
# A model's entry in Codex's catalogue brings tools that no setting turns off.
_NO_TOOLS = {
    "shell_type": "disabled",
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "apply_patch_tool_type": None,
    "tool_mode": None,
    "multi_agent_version": None,
}
# Codex tells its API's status only in words.
_STATUS = re.compile(r"status:? (\d{3})")
_STATUS_PHRASES = {
    429: re.compile(r"usage limit|quota exceeded|rate limit", re.IGNORECASE),
    401: re.compile(r"sign in again|log in again", re.IGNORECASE),
    404: re.compile(r"model.{0,80}(not supported|does not exist)", re.IGNORECASE),
    400: re.compile(r'^\s*\{.*"error"|context window', re.DOTALL),
}


class Codex(Agent):
    name = "codex"
    label = "Codex"
    program = "codex"
    maker = "OpenAI"
    key_variable = "CODEX_API_KEY"
    route_variables = re.compile(r"CODEX_HOME")
    host_variables = re.compile(r"CODEX_API_KEY")
    sign_in = "Run `codex login`, with its credentials kept in a file."

    _catalogue: list[dict[str, Any]] | None = None

    @property
    def problem(self) -> str | None:
        try:
            has_own_host = "model_provider" in self._host()
        except AgentFailure as failure:
            return str(failure)
        if self.path and not (self.key or has_own_host or _login().exists()):
            return str(self._failure(401))
        return super().problem

    async def complete(self, question: Question) -> Completion:
        with scratch_folder() as home:
            (codex_home := home / ".codex").mkdir()
            host = self._host()
            env = _variables_of(host) | {"HOME": str(home), "CODEX_HOME": str(codex_home)}
            entry = await self._catalogue_entry(home, env)
            _configure(codex_home, question, host, entry)
            if not (self.key or self.url) and _login().exists():
                # A copy would not do: Codex renews the tokens, and the old ones then stop working.
                (codex_home / "auth.json").symlink_to(_login())
            arguments = ["exec", "--ephemeral", "--json", "--skip-git-repo-check", "--sandbox"]
            arguments += ["read-only", "--output-schema", str(codex_home / "schema.json"), "-"]
            return self._completion(await self._run(arguments, home, env, question.prompt))

    def _host(self) -> dict[str, Any]:
        """Returns the settings that choose the API: those for `url`, or else the user's."""
        if not self.url:
            return {name: value for name, value in _settings().items() if name in _HOST_SETTINGS}
        host = {"name": "afterword", "base_url": self.url}
        key = {"env_key": self.key_variable} if self.key else {}
        no_retries = {"request_max_retries": 0, "stream_max_retries": 0}
        return {"model_provider": "own", "model_providers": {"own": host | key | no_retries}}

    async def _catalogue_entry(self, home: Path, env: dict[str, str]) -> dict[str, Any]:
        try:
            if not self._catalogue:
                printed = await self._run(["debug", "models", "--bundled"], home, env)
                self._catalogue = list(json.loads(printed)["models"])
            default = min(self._catalogue, key=lambda entry: entry.get("priority", 0))
            model = self.model or _settings().get("model") or default["slug"]
            entry = next((entry for entry in self._catalogue if entry["slug"] == model), default)
            return {**entry, **_NO_TOOLS, "slug": model}
        except (ValueError, LookupError, TypeError):
            cause = f"This {self.label} cannot be run without its tools. Update it."
            raise AgentFailure(cause) from None

    def _completion(self, output: str) -> Completion:
        text = ""
        for line in output.split("\n"):
            match parsed(line):
                case {"type": "item.completed", "item": {"type": "agent_message", "text": answer}}:
                    text = str(answer)
                case {
                    "type": "turn.completed",
                    "usage": {"input_tokens": read, "output_tokens": wrote},
                }:
                    return Completion(text, input_tokens=read, output_tokens=wrote)
                case {"type": "turn.failed", "error": {"message": str(message)}}:
                    if "max_output_tokens" in message:
                        return Completion(text, truncated=True)
                    raise self._failure(_status_of(message))
        cause = f"{self.label} ended without an answer. See whether `codex exec` works."
        raise AgentFailure(cause, began=True)


def _login() -> Path:
    return ADAPTER.folder().absolute() / "auth.json"


def _settings() -> dict[str, Any]:
    """Reads the user's settings, with those of their default profile on top."""
    path = ADAPTER.folder() / "config.toml"
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise AgentFailure(f"Codex's settings cannot be read. Repair {path}.") from None
    return settings | mapping(mapping(settings.get("profiles")).get(str(settings.get("profile"))))


def _variables_of(host: dict[str, Any]) -> dict[str, str]:
    """Returns the variables with which Codex reaches this host, and no other provider's key."""
    chosen = mapping(mapping(host.get("model_providers")).get(str(host.get("model_provider"))))
    names = [chosen.get("env_key"), *mapping(chosen.get("env_http_headers")).values()]
    wanted = map(str, (*names, "CODEX_CA_CERTIFICATE"))
    return {name: os.environ[name] for name in wanted if name in os.environ}


def _configure(
    codex_home: Path, question: Question, host: dict[str, Any], entry: dict[str, Any]
) -> None:
    own = {
        "model": entry["slug"],
        "model_catalog_json": str(codex_home / "models.json"),
        "model_instructions_file": str(codex_home / "instructions.md"),
    }
    for name, text in {
        "config.toml": tomlkit.dumps(_CONFIG | host | own),
        "models.json": json.dumps({"models": [entry]}),
        "instructions.md": question.system,
        "schema.json": json.dumps(question.schema),
    }.items():
        (codex_home / name).write_text(text, encoding="utf-8")


def _status_of(message: str) -> int | None:
    if found := _STATUS.search(message):
        return int(found[1])
    statuses = (status for status, phrase in _STATUS_PHRASES.items() if phrase.search(message))
    return next(statuses, None)
