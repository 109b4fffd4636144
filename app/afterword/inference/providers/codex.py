"""The LLM provider that runs `codex exec` with the user's sign-in, and none of their settings."""

import json
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import SecretStr

from afterword.inference.circuit_breaker import Outage
from afterword.inference.protocols import Completion, Question
from afterword.inference.providers.agent_process import empty_home, failure, run_agent

_NAME = "Codex"
_SIGN_IN = "Run `codex login` with its credentials kept in a file, or set AFTERWORD_LLM_KEY."
_FEATURES_OFF = (
    *("apps", "browser_use", "computer_use", "daemon_auto_start", "goals", "hooks"),
    *("image_generation", "memories", "multi_agent", "plugins", "shell_snapshot", "shell_tool"),
    *("sleep_tool", "tool_suggest", "unbounded_connection_retries", "unified_exec", "view_image"),
)
# Codex ignores an unknown key in its config file, but would stop at one that is passed with `-c`.
_CONFIG = {
    "approval_policy": "never",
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


class Codex:
    name = "codex"

    def __init__(self, key: SecretStr | None, model: str, url: str | None, seconds: float) -> None:
        self.model: str | None = model
        self._key = key
        self._url = url
        self._seconds = seconds
        self._entry: dict[str, Any] | None = None
        self._login = Path(os.getenv("CODEX_HOME") or Path.home() / ".codex").absolute()
        self._login /= "auth.json"

    @property
    def problem(self) -> str | None:
        if not shutil.which("codex"):
            return "`codex` is not on the service's PATH."
        if not (self._key or self._url or self._login.exists()):
            return f"{_NAME} is not signed in. {_SIGN_IN}"
        return None

    async def complete(self, question: Question) -> Completion:
        if problem := self.problem:
            raise Outage(problem)
        with empty_home() as home:
            codex_home = home / ".codex"
            codex_home.mkdir()
            self._entry = self._entry or await self._catalogue_entry(home)
            self._configure(codex_home, question)
            command = ["codex", "exec", "--ephemeral", "--json", "--skip-git-repo-check"]
            schema = str(codex_home / "schema.json")
            command += ["--sandbox", "read-only", "--output-schema", schema, "-"]
            env = {"CODEX_API_KEY": self._key.get_secret_value()} if self._key else {}
            if not self._key and self._login.exists():
                # A copy would not do: Codex renews the tokens, and the old ones then stop working.
                (codex_home / "auth.json").symlink_to(self._login)
            output = await run_agent(_NAME, command, home, env, question.prompt, self._seconds)
        return _completion(output)

    async def _catalogue_entry(self, home: Path) -> dict[str, Any]:
        command = ["codex", "debug", "models", "--bundled"]
        try:
            models = json.loads(await run_agent(_NAME, command, home, {}, "", 60))["models"]
            entry = next((model for model in models if model["slug"] == self.model), models[0])
            return {**entry, **_NO_TOOLS, "slug": self.model}
        except (ValueError, LookupError, TypeError):
            raise Outage(f"This {_NAME} cannot be run without its tools. Update it.") from None

    def _configure(self, codex_home: Path, question: Question) -> None:
        config = _CONFIG | {
            "model": self.model,
            "model_catalog_json": str(codex_home / "models.json"),
            "model_instructions_file": str(codex_home / "instructions.md"),
        }
        if self._url:
            host = {"name": "afterword", "base_url": self._url}
            key = {"env_key": "CODEX_API_KEY"} if self._key else {}
            no_retries = {"request_max_retries": 0, "stream_max_retries": 0}
            config |= {"model_provider": "own", "model_providers": {"own": host | key | no_retries}}
        for name, text in {
            "config.toml": tomlkit.dumps(config),
            "models.json": json.dumps({"models": [self._entry]}),
            "instructions.md": question.system,
            "schema.json": json.dumps(question.schema),
        }.items():
            (codex_home / name).write_text(text, encoding="utf-8")


def _completion(output: str) -> Completion:
    text = ""
    for line in output.split("\n"):
        event = None
        with suppress(ValueError):
            event = json.loads(line)
        match event:
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(answer)}}:
                text = answer
            case {
                "type": "turn.completed",
                "usage": {"input_tokens": read, "output_tokens": wrote},
            }:
                return Completion(text, input_tokens=read, output_tokens=wrote)
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                if "max_output_tokens" in message:
                    return Completion(text, truncated=True)
                raise failure(_NAME, _status_of(message), _SIGN_IN)
    raise Outage(f"{_NAME} ended without an answer. See whether `codex exec` works.", began=True)


def _status_of(message: str) -> int | None:
    if found := _STATUS.search(message):
        return int(found[1])
    statuses = (status for status, phrase in _STATUS_PHRASES.items() if phrase.search(message))
    return next(statuses, None)
