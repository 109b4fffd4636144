"""The hooks' entry point: `python -m afterword_hooks CLIENT [NAME=value…]`, with JSON on stdin.

It always exits 0: any other status would block or alarm the user. The pairs are settings that
the client's own environment may lack. Modules are imported late, so that most hooks return at once.
"""

from __future__ import annotations

import gc
import json
import os
import sys

from afterword_hooks import FROM_SHELL, agents
from afterword_hooks.agents.adapter import CUSTOM, FLUSH, PROMPT, SESSION_START, TOOL_CALL, TURN_END

# The `typing` module takes longer to load than a tool's hook may.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from afterword_hooks.agents.adapter import Adapter
    from afterword_hooks.files import Json

_START_SECONDS = 14.0
_CUE_SECONDS = 3.0
_RECEIPT_SECONDS = 2.0
_COMMAND_SECONDS = 25.0
_CUSTOM_SECONDS = 3.0
_BACKGROUND_SECONDS = 3_600.0


def main(arguments: list[str]) -> None:
    words = [argument for argument in arguments if "=" not in argument]
    if words == ["mcp"]:
        from afterword_hooks.bridge import Bridge

        _take_settings(arguments, agents.adapters())
        Bridge().serve()
    elif words[:1] == ["git"]:
        if all(adapter.prepare_shell() for adapter in agents.adapters()):
            _take_settings(arguments, agents.adapters())
            _for_git(words[1], words[2:])
    else:
        raw = sys.stdin.buffer.read()
        payload = json.loads(raw.decode(json.detect_encoding(raw), "replace"), strict=False)
        if words[0] not in agents.NAMES:
            return
        adapter = agents.adapter_of(words[0])
        if words[1:]:
            _in_background(adapter, payload, int(words[1]), float(words[2]))
        elif prepared := adapter.prepare(payload):
            _take_settings(arguments, [adapter])
            _dispatch(adapter, prepared)


def _take_settings(arguments: list[str], adapters: list[Adapter]) -> None:
    """The shell's variables win over the command's pairs, and a client's options over both."""
    from_shell = {
        name.upper()
        for name, value in os.environ.items()
        if value and name.upper().startswith("AFTERWORD_") and f"{name}={value}" not in arguments
    }
    for name, is_pair, value in (argument.partition("=") for argument in arguments):
        if is_pair and not os.environ.get(name):
            os.environ[name] = value
    for options in (adapter.options() for adapter in adapters):
        os.environ.update(options)
        from_shell -= options.keys()
    os.environ[FROM_SHELL] = " ".join(from_shell)


def _dispatch(adapter: Adapter, payload: Json) -> None:
    kind = adapter.kind_of(payload["hook_event_name"])
    if kind in (TURN_END, FLUSH):
        from afterword_hooks.detach import hand_over

        hand_over(adapter.name, payload)
    elif kind == TOOL_CALL:
        from afterword_hooks.cue_filter import may_match

        if may_match(adapter, payload):
            _in_foreground(adapter, payload)
    elif kind:
        _in_foreground(adapter, payload)


def _in_background(adapter: Adapter, payload: Json, size: int, wait_seconds: float) -> None:
    from afterword_hooks import background
    from afterword_hooks.config import Config
    from afterword_hooks.events import Event

    event = Event(adapter, payload)
    _within(_BACKGROUND_SECONDS, lambda: background.run(Config(), event, size, wait_seconds))


def _in_foreground(adapter: Adapter, payload: Json) -> None:
    from contextlib import suppress

    from afterword_hooks import HookError, cues, foreground
    from afterword_hooks.config import Config
    from afterword_hooks.events import Event, Reply

    event = Event(adapter, payload)
    # The last of these is printed, so each stands in for a later one that comes too late.
    replies = [Reply()]
    try:
        config = Config()
        if event.kind == SESSION_START:
            hook, seconds = foreground.session_start, _START_SECONDS
            late = HookError("It did not answer in time. Run `afterword doctor`.")
            replies.append(foreground.failure_reply(late))
        elif event.kind == PROMPT and foreground.is_command(event):
            hook, seconds = foreground.prompt_submit, _COMMAND_SECONDS
        elif event.kind == PROMPT and foreground.has_missed_start(config, event):
            hook, seconds = foreground.first_prompt, _START_SECONDS
        elif event.kind == PROMPT:
            hook, seconds = foreground.prompt_submit, foreground.prompt_seconds(config)
        elif event.kind == CUSTOM:
            hook, seconds = adapter.custom_hook, _CUSTOM_SECONDS
        else:
            hook, seconds = cues.after_tool, _CUE_SECONDS
        _within(seconds, lambda: replies.append(hook(config, event)))
    except Exception as error:
        # Telling the user once a session is enough.
        replies.append(foreground.failure_reply(error) if event.kind == SESSION_START else Reply())
    reply = replies[-1]
    if output := adapter.output(reply, event.name):
        _write(json.dumps(output))
    if reply.receipt:
        with suppress(HookError):
            _within(_RECEIPT_SECONDS, reply.receipt)


def _for_git(hook: str, arguments: list[str]) -> None:
    from afterword_hooks.git_hooks import reminders_after

    def report() -> None:
        if reminders := reminders_after(hook, arguments):
            _write(reminders)

    _within(_CUE_SECONDS, report)


def _write(line: str) -> None:
    sys.stdout.buffer.write(line.encode(errors="replace") + b"\n")
    sys.stdout.buffer.flush()


def _within(seconds: float, work: Callable[[], object]) -> None:
    """Runs the work, and stops waiting for it after that long. It then ends with the process."""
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
    # Most hooks end within milliseconds, and leave nothing worth collecting.
    gc.set_threshold(50_000)
    if sys.platform == "win32":
        # Windows would otherwise run a `git.exe` that lies in the project's folder.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    try:
        main(sys.argv[1:])
    except BaseException as error:
        import traceback

        # The message is left out, since it could quote the user's words.
        traceback.print_tb(error.__traceback__)
        print(
            f"afterword: the hook failed with {type(error).__name__}", file=sys.stderr, flush=True
        )
    finally:
        os._exit(0)


if __name__ == "__main__":
    run()
