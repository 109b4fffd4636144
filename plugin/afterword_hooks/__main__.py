"""`python -m afterword_hooks CLIENT [NAME=value…]`, with the hook's input on standard input.

It always exits 0: any other status would block or alarm the user. The pairs are settings that
the client's own environment may lack. Modules are imported late, since Stop must return at once.
"""

from __future__ import annotations

import json
import os
import sys

from afterword_hooks import FROM_SHELL

# Not from `typing`, which takes longer to load than a tool's hook may.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CLIENTS = ("claude-code", "codex", "cursor")
_SHIPPING_EVENTS = ("Stop", "PreCompact", "SessionEnd")
_TOOL_EVENTS = ("PostToolUse", "PostToolUseFailure")
_START_SECONDS = 14.0
_CUE_SECONDS = 3.0
_RECEIPT_SECONDS = 2.0
_COMMAND_SECONDS = 25.0
_PROMPT_SECONDS = 1.5
_CURSOR_SECONDS = 3.0
_BACKGROUND_SECONDS = 3_600.0
# What the plugin offers for its URL. It stands for this machine's own service, wherever that is.
_DEFAULT_URL = "http://127.0.0.1:8765"


def main(arguments: list[str]) -> None:
    words = [argument for argument in arguments if "=" not in argument]
    if words == ["mcp"]:
        from afterword_hooks.bridge import Bridge

        _take_settings(arguments)
        return Bridge().serve()
    if words[:1] == ["git"]:
        # An agent's shell has the environment of Codex's daemon too.
        thread = os.environ.get("CODEX_THREAD_ID")
        if thread and not _adopt_codex_settings({"session_id": thread, "cwd": os.getcwd()}):
            return None
        _take_settings(arguments)
        return _for_git(words[1], words[2:])
    raw = sys.stdin.buffer.read()
    given = json.loads(raw.decode(json.detect_encoding(raw), "replace"), strict=False)
    if words[0] not in _CLIENTS:
        return None
    if words[1:]:
        return _in_background(words[0], given, int(words[1]), float(words[2]))
    if words[0] == "codex" and not _adopt_codex_settings(given):
        return None
    _take_settings(arguments)
    if given["hook_event_name"] in _SHIPPING_EVENTS and words[0] != "cursor":
        from afterword_hooks.detach import hand_over

        hand_over(words[0], given)
        return None
    if given["hook_event_name"] in _TOOL_EVENTS:
        from afterword_hooks.cue_filter import may_match

        # Cursor runs Claude Code's hooks too.
        if "cursor_version" in given or not may_match(words[0], given):
            return None
    return _in_foreground(words[0], given)


def _adopt_codex_settings(given: dict[str, object]) -> bool:
    from afterword_hooks.agents.codex.daemon import adopt_settings

    return adopt_settings(given)


def _take_settings(arguments: list[str]) -> None:
    """The shell's variables win over the wiring's pairs, and the plugin's options over both."""
    from_shell = {
        name.upper()
        for name, value in os.environ.items()
        if value and name.upper().startswith("AFTERWORD_") and f"{name}={value}" not in arguments
    }
    for name, is_pair, value in (argument.partition("=") for argument in arguments):
        if is_pair and not os.environ.get(name):
            os.environ[name] = value
    for name in ("URL", "TOKEN"):
        value = os.environ.get(f"CLAUDE_PLUGIN_OPTION_{name}", "").strip()
        if value.rstrip("/") not in ("", _DEFAULT_URL) and not value.startswith("${"):
            os.environ[f"AFTERWORD_{name}"] = value
            from_shell.discard(f"AFTERWORD_{name}")
    os.environ[FROM_SHELL] = " ".join(from_shell)


def _in_background(client: str, given: dict[str, object], size: int, wait: float) -> None:
    from afterword_hooks import background
    from afterword_hooks.config import Config
    from afterword_hooks.events import Event

    _within(_BACKGROUND_SECONDS, lambda: background.run(Config(), Event(client, given), size, wait))


def _in_foreground(client: str, given: dict[str, object]) -> None:
    from contextlib import suppress

    from afterword_hooks import HookError, cues, foreground
    from afterword_hooks.config import Config
    from afterword_hooks.events import Event, Speech

    event = Event(client, given)
    said = [Speech()]
    is_start = event.name.lower() == "sessionstart"
    try:
        config = Config()
        if is_start:
            hook, seconds = foreground.session_start, _START_SECONDS
            said = [
                foreground.broken(HookError("It did not answer in time. Run `afterword doctor`."))
            ]
        elif client == "cursor":
            hook, seconds = foreground.cursor_event, _CURSOR_SECONDS
        elif event.name in _TOOL_EVENTS:
            hook, seconds = cues.after_tool, _CUE_SECONDS
        elif event.name == "UserPromptSubmit":
            hook = foreground.prompt_submit
            seconds = config.number("PROMPT_RECALL_SECONDS", _PROMPT_SECONDS)
            seconds = _COMMAND_SECONDS if foreground.is_command(event) else seconds
        else:
            return
        _within(seconds, lambda: said.append(hook(config, event)))
    except Exception as error:
        # Once a session is enough.
        said.append(foreground.broken(error) if is_start else Speech())
    speech = said[-1]
    if output := speech.output(client, event.name):
        _write(json.dumps(output))
    if speech.receipt:
        with suppress(HookError):
            _within(_RECEIPT_SECONDS, speech.receipt)


def _for_git(hook: str, arguments: list[str]) -> None:
    from afterword_hooks.git_hooks import said_after

    def report() -> None:
        if said := said_after(hook, arguments):
            _write(said)

    _within(_CUE_SECONDS, report)


def _write(line: str) -> None:
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def _within(seconds: float, work: Callable[[], object]) -> None:
    """Gives up on the work after that long. It ends with the process."""
    import threading

    errors: list[Exception] = []

    def attempt() -> None:
        try:
            work()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=attempt, daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        raise errors[0]


def run() -> None:
    try:
        main(sys.argv[1:])
    except BaseException as error:
        import traceback

        # Without the message, which could quote the user's words.
        traceback.print_tb(error.__traceback__)
        print(
            f"afterword: the hook failed with {type(error).__name__}", file=sys.stderr, flush=True
        )
    finally:
        os._exit(0)


if __name__ == "__main__":
    run()
