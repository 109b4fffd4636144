"""Runs the user's unmodified `claude -p`, which signs in by itself.

Anthropic's terms bar a third party from collecting, storing or passing on a subscription's token.
So the program keeps the user's real home, and is never handed such a token.
"""

import json
import re

from afterword.core.completions import Completion, Question
from afterword.headless.agent import Agent, AgentFailure, RequestRefused, inherited, scratch_folder
from afterword_hooks.files import mapping, parsed

# These say where the user's sign-in is kept, and which cloud or gateway serves their Claude Code.
# Neither an API key, nor a subscription's token, nor a mark of a running session is among them.
_INHERITED = re.compile(
    r"HOME|USER|LOGNAME|USERPROFILE|(LOCAL)?APPDATA|XDG_\w+|DBUS_SESSION_BUS_ADDRESS"
    r"|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+|GIT_BASH_PATH)"
    r"|ANTHROPIC_(?!API_KEY)\w+|AWS_\w+|AZURE_\w+|GOOGLE_\w+|GCLOUD_\w+|CLOUD_ML_REGION|VERTEX_\w+"
)
_SETTINGS = {
    # Otherwise "@/etc/passwd" in a transcript would attach that file.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",
}
# Safe mode loads no hook, plugin, MCP server or CLAUDE.md. Unlike `--bare`, it keeps the sign-in.
_FLAGS = (
    *("-p", "--safe-mode", "--tools", "", "--no-session-persistence"),
    *("--effort", "low", "--output-format", "json"),
)
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_SIGNED_OUT = re.compile(r"/login|not logged in", re.IGNORECASE)
_NO_CREDIT = re.compile(r"credit balance|usage limit|hit your.{0,30}limit", re.IGNORECASE)


class ClaudeCode(Agent):
    name = "claude-code"
    label = "Claude Code"
    program = "claude"
    maker = "Anthropic"
    key_variable = "ANTHROPIC_API_KEY"
    route_variables = re.compile(r"ANTHROPIC_\w*BASE_URL|CLAUDE_CODE_USE_\w+|CLAUDE_CONFIG_DIR")
    host_variables = re.compile(r"ANTHROPIC_(API_KEY|AUTH_TOKEN|CUSTOM_HEADERS|\w*MODEL)")
    sign_in = "Run `claude auth login`."

    async def complete(self, question: Question) -> Completion:
        env = inherited(_INHERITED) | _SETTINGS
        env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(question.max_tokens)
        if self.url:
            env["ANTHROPIC_BASE_URL"] = self.url.removesuffix("/messages").removesuffix("/v1")
        # Claude Code takes a prompt that starts with a slash for one of its commands.
        is_like_command = question.prompt.lstrip().startswith("/")
        prompt = f"The text:\n{question.prompt}" if is_like_command else question.prompt
        with scratch_folder() as scratch:
            (system := scratch / "system.md").write_text(question.system, encoding="utf-8")
            arguments = [*_FLAGS, "--system-prompt-file", str(system)]
            arguments += ["--json-schema", json.dumps(question.schema)]
            arguments += [f"--model={self.model}"] if self.model else []
            return self._completion(await self._run(arguments, scratch, env, prompt))

    def _completion(self, output: str) -> Completion:
        # With its setting `verbose`, Claude Code prints a list of messages that ends in the result.
        printed = parsed(output)
        result = mapping(printed[-1] if printed and isinstance(printed, list) else printed)
        if result.get("type") != "result":
            cure = "Update it, and see whether `claude -p --safe-mode hello` works."
            raise AgentFailure(f"{self.label} ended without an answer. {cure}", began=True)
        text, usage = str(result.get("result") or ""), mapping(result.get("usage"))
        spent = sum(usage.get(name) or 0 for name in _INPUT_COUNTS), usage.get("output_tokens") or 0
        if not result.get("is_error"):
            structured = result.get("structured_output")
            return Completion(text if structured is None else json.dumps(structured), False, *spent)
        if result.get("api_error") == "max_output_tokens":
            return Completion("", True, *spent)
        if result.get("subtype") == "error_max_structured_output_retries":
            return Completion("", False, *spent)
        if result.get("stop_reason") == "refusal":
            raise RequestRefused(f"{self.label} declined to read this text.")
        if _NO_CREDIT.search(text):
            raise self._failure(429)
        if result.get("terminal_reason") in ("prompt_too_long", "blocking_limit"):
            raise self._failure(413)
        status = result.get("api_error_status")
        raise self._failure(status or (401 if _SIGNED_OUT.search(text) else None))
