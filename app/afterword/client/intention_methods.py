"""The client's methods for intentions, which are open loops and scripts, and for their cues."""

from collections.abc import Iterable
from typing import Literal, Unpack

from afterword.client import replies
from afterword.client.arguments import ForUser, InProject, Place, When, Words
from afterword.client.rest import intention_path
from afterword.client.session import Session
from afterword.core.errors import Invalid
from afterword.schemas.intentions import CueKind, IntentionKind, IntentionStatus

Lines = Iterable[str]
"""Several texts, or one text with an item on each line."""
StatusFilter = Literal["open", "all"] | IntentionStatus
"""`open`, the default, selects the intentions that are armed or fired."""


class IntentionMethods:
    _session: Session

    async def open_loop(
        self,
        text: str,
        cues: Lines | None = None,
        *,
        directory: Place | None = None,
        expires: When | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Armed:
        """Opens a loop: unfinished work that a later session gets on a cue, such as `time:+2d`.

        If an open loop has the same text, project and directory, the cues are added to that one.
        """
        return await self._session.post(
            replies.Armed,
            "/api/intentions",
            text=text,
            cues=cues,
            directory=directory,
            expires=expires,
            **scope,
        )

    async def save_script(
        self,
        name: str,
        steps: Lines,
        cues: Lines | None = None,
        *,
        text: str | None = None,
        directory: Place | None = None,
        expires: When | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Armed:
        """Saves a named routine, or replaces the one of that name. `text` says what it is for."""
        return await self._session.post(
            replies.Armed,
            "/api/intentions",
            name=name,
            steps=steps,
            cues=cues,
            text=text,
            directory=directory,
            expires=expires,
            **scope,
        )

    async def list_intentions(
        self,
        status: StatusFilter | None = None,
        kind: IntentionKind | None = None,
        *,
        directory: Place | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Intentions:
        """Returns one page of loops and scripts: the due first, and then the most salient."""
        return await self._session.get(
            replies.Intentions,
            "/api/intentions",
            status=status,
            kind=kind,
            directory=directory,
            limit=limit,
            cursor=cursor,
            **scope,
        )

    async def get_intention(self, id: str, **scope: Unpack[ForUser]) -> replies.Intention:
        """Returns a loop or a script with its cues, or raises `NotFound`."""
        return await self._session.get(replies.Intention, intention_path(id), **scope)

    async def close_loop(
        self, id: str, commit: str | None = None, **scope: Unpack[ForUser]
    ) -> replies.Intention:
        """Closes a loop and cancels its cues. The loop stays in the archive."""
        path = intention_path(id, "close")
        return await self._session.post(replies.Intention, path, commit=commit, **scope)

    async def fire_intention(self, id: str, **scope: Unpack[ForUser]) -> replies.Intention:
        """Makes a loop or a script due until a session has received it."""
        return await self._session.post(replies.Intention, intention_path(id, "fire"), **scope)

    async def forget_intention(self, id: str, **scope: Unpack[ForUser]) -> replies.Forgotten:
        """Deletes a loop or a script for good, or raises `NotFound`."""
        return await self._session.delete(replies.Forgotten, intention_path(id), **scope)

    async def add_cues(
        self, intention_id: str, cues: Lines, **scope: Unpack[ForUser]
    ) -> replies.Intention:
        """Gives an open loop or a script more cues."""
        return await self._session.post(
            replies.Intention, "/api/cues", intention_id=intention_id, cues=cues, **scope
        )

    async def list_cues(
        self,
        intention_id: str | None = None,
        *,
        status: StatusFilter | None = None,
        kind: CueKind | None = None,
        limit: int | None = None,
        cursor: str | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Cues:
        """Returns one page of cues, each with its state. `status` is that of their intention."""
        return await self._session.get(
            replies.Cues,
            "/api/cues",
            intention_id=intention_id,
            status=status,
            kind=kind,
            limit=limit,
            cursor=cursor,
            **scope,
        )

    async def remove_cue(self, id: str, cue_id: int, **scope: Unpack[ForUser]) -> replies.Intention:
        """Removes one cue. Its loop or script stays."""
        # Any other text could name another route.
        if not str(cue_id).isdecimal():
            raise Invalid.field("cue_id", "expected the number that is a cue's `id`")
        path = intention_path(id, f"cues/{cue_id}")
        return await self._session.delete(replies.Intention, path, **scope)

    async def resolve_cues(
        self,
        *,
        session_id: str | None = None,
        directory: Place | None = None,
        branch: str | None = None,
        ids: Words | None = None,
        dry_run: bool = False,
        **scope: Unpack[InProject],
    ) -> replies.Resolved:
        """Ends what has expired, and returns what is due. It stays due without a `session_id`."""
        return await self._session.post(
            replies.Resolved,
            "/api/cues/resolve",
            session_id=session_id,
            directory=directory,
            branch=branch,
            ids=ids,
            dry_run=dry_run,
            **scope,
        )

    async def report_event(
        self,
        type: Literal["file_open", "file_edit", "branch_switch", "error", "trigger"],
        value: Place,
        *,
        session_id: str | None = None,
        directory: Place | None = None,
        exclude_ids: Words | None = None,
        as_of: When | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Fired:
        """Fires the cues that match a path, a branch or a failed command's output."""
        return await self._session.post(
            replies.Fired,
            "/api/events",
            type=type,
            value=value,
            session_id=session_id,
            directory=directory,
            exclude_ids=exclude_ids,
            as_of=as_of,
            **scope,
        )

    async def report_commit(
        self,
        commit: str,
        *,
        closes: Words | None = None,
        files: Iterable[Place] | None = None,
        **scope: Unpack[InProject],
    ) -> replies.Committed:
        """Closes the loops in `closes`, and suggests those that are about the commit's files."""
        return await self._session.post(
            replies.Committed,
            "/api/intentions/commit",
            commit=commit,
            closes=closes,
            files=files,
            **scope,
        )
