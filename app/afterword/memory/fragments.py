"""Saves and lists fragments: single messages from an agent without hooks. None is ever changed."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import uuid4

from pydantic import BaseModel, BeforeValidator, Field

from afterword.capture.turns import Part, Turn, redacted, tidy
from afterword.core import limits
from afterword.core.errors import Invalid
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.memory import feedback, identities, lists, records
from afterword.memory.episodes import store_turns
from afterword.schemas.memories import Episode
from afterword.schemas.replies import Page, Skipped, left_out_if
from afterword.schemas.requests import Listed, Name, NotEmpty, ProjectRequest, any_case
from afterword.text.secrets.rules_0008 import redact_0008

Actor = Literal["user", "agent"]
_OTHER_NAMES = {"assistant": "agent", "human": "user"}
_PREVIEW_CHARS = 1_000


def _usual_name(value: Any) -> Any:
    return _OTHER_NAMES.get(value.strip().lower(), value) if isinstance(value, str) else value


class NewFragment(ProjectRequest):
    content: Annotated[str, NotEmpty]
    actor: Annotated[Actor, any_case(Actor), BeforeValidator(_usual_name)]
    reply_to: Name | None = None
    """The id of what it answers or follows. An edit has the same one as its original."""
    source_fragment_ids: Annotated[list[Name], Field(max_length=limits.LIST_ITEMS), Listed] = []
    """The memories that it drew on."""
    session_id: Name | None = None
    """Omitted, it is that of `reply_to`, or else a new one."""
    source: Name = "mcp"
    branch: Name | None = None


class SavedFragment(BaseModel):
    id: str | None
    outcome: Literal["created", "suppressed"]
    """An agent's answer is `suppressed` if it gave the same one to the same target before."""
    skipped: list[Skipped] = left_out_if([])
    """Cited ids that name no memory."""


class Recent(BaseModel):
    id: str
    actor: Literal["user", "agent", "both"]
    text: str
    truncated: bool
    at: datetime
    session_id: str | None
    reply_to: str | None


async def save(database: Database, scope: Scope, new: NewFragment) -> SavedFragment:
    user_id, name = scope.user_id, uuid4().hex
    part = Part("prompt" if new.actor == "user" else "reply", new.content)
    turn = Turn(name, name, scope.now, new.source, [part], branch=new.branch)
    turn = await asyncio.to_thread(redacted, turn)
    async with database.writing(user_id) as db:
        anchor = await records.get(db, user_id, new.reply_to, "reply_to") if new.reply_to else None
        if anchor and anchor.kind != "episode":
            raise Invalid.field("reply_to", f"{anchor.id} is no fragment or turn")
        cited, skipped = await records.existing(db, user_id, new.source_fragment_ids)
        turn.session_id = new.session_id or (anchor and anchor.session_id) or name
        turn.parent_id = anchor.turn_id if anchor else None
        key, former_names = await identities.hash_key(db, user_id), []
        if new.actor == "agent":
            target = anchor.id if anchor else await _last_asked(db, user_id, turn.session_id)
            turn.aliases = [_answer_name(target, turn.parts[0].text)]
            alias = _answer_name(target, tidy(new.content, redact_0008))
            former_names.append(identities.named(key, "alias", alias))
        names = identities.identities_of(turn, key) + former_names
        if earlier := await identities.known(db, user_id, names):
            episode_id = next(iter(earlier.values()))
            repeated = str(MemoryId("episode", episode_id)) if episode_id else None
            return SavedFragment(id=repeated, outcome="suppressed", skipped=skipped)
        await store_turns(db, scope, [turn])
        episode_id = (await identities.known(db, user_id, names))[names[0]] or 0
        anchors = [MemoryId.parse(anchor.id)] if anchor else []
        await _link(db, user_id, episode_id, "anchor", anchors)
        await _link(db, user_id, episode_id, "source", cited)
        await feedback.cite(db, scope, [source.number for source in cited])
    return SavedFragment(
        id=str(MemoryId("episode", episode_id)), outcome="created", skipped=skipped
    )


async def recent(db: Connection, scope: Scope, request: lists.ListRequest) -> Page[Recent]:
    """Lists fragments and turns, newest first."""
    page = await lists.full_page(db, scope, request.model_copy(update={"kinds": ["episode"]}))
    results = [_recent(memory) for memory in page.results if isinstance(memory, Episode)]
    return Page(results=results, cursor=page.cursor, hint=page.hint)


def _answer_name(target: str, answer: str) -> str:
    return f"answer:{target}:{' '.join(answer.split())}"


def _recent(episode: Episode) -> Recent:
    is_turn = bool(episode.user and episode.assistant)
    text = episode.text if is_turn else episode.user or episode.assistant
    return Recent(
        id=episode.id,
        actor="both" if is_turn else "user" if episode.user else "agent",
        text=text[:_PREVIEW_CHARS],
        truncated=len(text) > _PREVIEW_CHARS,
        at=episode.at,
        session_id=episode.session_id,
        reply_to=episode.reply_to,
    )


async def _last_asked(db: Connection, user_id: str, session_id: str) -> str:
    """Finds the turn that an answer without `reply_to` is taken to answer."""
    episode_id = await db.fetchval(
        """
        SELECT max(id) FROM memories
        WHERE user_id = $1 AND session_id = $2 AND kind = 'episode' AND user_chars > 0
        """,
        *(user_id, session_id),
    )
    return str(MemoryId("episode", episode_id)) if episode_id else session_id


async def _link(
    db: Connection, user_id: str, fragment_id: int, relation: str, targets: Sequence[MemoryId]
) -> None:
    await db.execute(
        """
        INSERT INTO fragment_links (user_id, memory_id, relation, target_id)
        SELECT $1, $2, $3, unnest($4::bigint[])
        """,
        *(user_id, fragment_id, relation, [target.number for target in targets]),
    )
