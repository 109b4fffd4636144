"""`Memory`, the blocking client, which runs the async methods in the caller's thread."""

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, cast

from afterword.client.arguments import Place
from afterword.client.connection import BlockingConnections
from afterword.client.methods import Methods
from afterword.client.session import Session

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _run(call: Coroutine[Any, Any, Result]) -> Result:
    """Runs a method without an event loop. That works as `BlockingConnections` never suspend."""
    try:
        call.send(None)
    except StopIteration as done:
        return cast(Result, done.value)
    call.close()
    raise RuntimeError("a method of the client waited for something other than its connections")


def _blocking(
    method: Callable[Concatenate[Methods, Arguments], Coroutine[Any, Any, Result]],
) -> Callable[Concatenate["Memory", Arguments], Result]:
    def call(self: "Memory", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return _run(method(self._methods, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call


class Memory:
    """A client of the server at `url`, of the store in `storage_path`, or else of the local server.

    `user_id` and `project` hold for every call that names none. `timeout` is the seconds that one
    reply may take. Threads can share it.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        api_key: str | None = None,
        user_id: str | None = None,
        project: Place | None = None,
        storage_path: Place | None = None,
        timeout: float | None = 300,
    ) -> None:
        self._session = Session(
            BlockingConnections(), url, api_key, user_id, project, storage_path, timeout
        )
        self._methods = Methods(self._session)
        _run(self._session.start())

    def close(self) -> None:
        """Closes the connections, and lets go of a store's server."""
        _run(self._session.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    remember = _blocking(Methods.remember)
    edit = _blocking(Methods.edit)
    ingest = _blocking(Methods.ingest)
    recall = _blocking(Methods.recall)
    list_memories = _blocking(Methods.list_memories)
    get_memory = _blocking(Methods.get_memory)
    fetch = _blocking(Methods.fetch)
    sessions = _blocking(Methods.sessions)
    outline = _blocking(Methods.outline)
    similar = _blocking(Methods.similar)
    reinforce = _blocking(Methods.reinforce)
    pin = _blocking(Methods.pin)
    merge = _blocking(Methods.merge)
    unmerge = _blocking(Methods.unmerge)
    consolidate = _blocking(Methods.consolidate)
    decay = _blocking(Methods.decay)
    board = _blocking(Methods.board)
    brief = _blocking(Methods.brief)
    brief_items = _blocking(Methods.brief_items)
    brief_for_files = _blocking(Methods.brief_for_files)
    context_summary = _blocking(Methods.context_summary)
    brain_state = _blocking(Methods.brain_state)
    distil_next = _blocking(Methods.distil_next)
    distil = _blocking(Methods.distil)
    distil_release = _blocking(Methods.distil_release)
    file_history = _blocking(Methods.file_history)
    get_stats = _blocking(Methods.get_stats)
    status = _blocking(Methods.status)
    flush = _blocking(Methods.flush)
    forget = _blocking(Methods.forget)
    forget_by_age = _blocking(Methods.forget_by_age)
    forget_by_importance = _blocking(Methods.forget_by_importance)
    forget_by_pattern = _blocking(Methods.forget_by_pattern)
    forget_by_tags = _blocking(Methods.forget_by_tags)
    forget_by_date = _blocking(Methods.forget_by_date)
    forget_session = _blocking(Methods.forget_session)
    forget_all = _blocking(Methods.forget_all)
    open_loop = _blocking(Methods.open_loop)
    save_script = _blocking(Methods.save_script)
    list_intentions = _blocking(Methods.list_intentions)
    get_intention = _blocking(Methods.get_intention)
    close_loop = _blocking(Methods.close_loop)
    fire_intention = _blocking(Methods.fire_intention)
    forget_intention = _blocking(Methods.forget_intention)
    add_cues = _blocking(Methods.add_cues)
    list_cues = _blocking(Methods.list_cues)
    remove_cue = _blocking(Methods.remove_cue)
    resolve_cues = _blocking(Methods.resolve_cues)
    report_event = _blocking(Methods.report_event)
    report_commit = _blocking(Methods.report_commit)
