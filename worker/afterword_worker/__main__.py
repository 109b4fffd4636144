"""The worker's process: `python -m afterword_worker`."""

import os
import signal
import sys
import threading

from afterword.config.settings import load_settings
from afterword.core.errors import AfterwordError
from afterword.core.logs import start_logging
from afterword.core.processes import loading, run_until_signalled

# An import must not slow the user's recalls, or their editor.
_NICENESS = 10


def _stop_when_stdin_closes() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> int:
    # On Linux each thread has its own priority, so this comes before any import that starts one.
    os.nice(_NICENESS)
    with loading():
        from afterword.core import traces
        from afterword_worker.metrics import serve_metrics
        from afterword_worker.poller import work

    if started_by_server := "--until-stdin-closes" in sys.argv:
        threading.Thread(target=_stop_when_stdin_closes, daemon=True).start()
    try:
        settings = load_settings()
        start_logging("worker", settings.log_level, settings.log_format)
        serve_metrics(settings, started_by_server=started_by_server)
        with traces.exporting(settings.trace_collector, "worker"):
            run_until_signalled(work(settings))
    except AfterwordError as error:
        print(f"afterword worker: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
