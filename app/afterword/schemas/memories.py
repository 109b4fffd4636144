"""Each kind of memory as a caller sees it."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from pydantic import BaseModel

from afterword.core.ids import Kind, number_in
from afterword.memory.importance import Category
from afterword.schemas.replies import left_out_if
from afterword.strength.decay import Level, Tier
from afterword.strength.links import Neighbour


class Record(BaseModel):
    id: str
    kind: Kind
    text: str
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    memory_type: str
    importance: float
    tags: list[str]
    category: Category = "episodic"
    salience: int | None = None
    """Its strength now, from 0 to 100."""
    level: Level | None = None
    tier: Tier | None = None
    uses: int = 0
    pinned: bool = False
    merged_into: str | None = left_out_if(None)

    @property
    def number(self) -> int:
        return number_in(self.id)


class Linked(BaseModel):
    id: str
    weight: float
    uses: float
    """How often the two helped together."""
    permanent: bool

    @classmethod
    def of(cls, near: Neighbour) -> "Linked":
        weight, uses = round(near.weight, 3), round(near.link.uses, 2)
        return cls(id=str(near.id), weight=weight, uses=uses, permanent=near.link.is_permanent)


class Written(BaseModel):
    text: str
    by: Literal["user", "llm", "extraction"]


class Entity(BaseModel):
    name: str
    kind: str


class Memory(Record):
    uuid: UUID
    created_at: datetime
    updated_at: datetime
    feedback: dict[str, int] = left_out_if({})
    """How often it was called `helpful`, `misleading` or `neutral`."""
    group_id: Literal["personal", "technical"] = "technical"
    entities: list[Entity] = left_out_if([])
    last_active_at: datetime | None = None
    """From when it fades."""
    links: list[Linked] = left_out_if([])
    """The memories that it helped together with, the strongest first."""
    merged: list[str] = left_out_if([])
    """Those that were merged into it."""
    levels: dict[str, Written] = left_out_if({})
    """The level texts that the user or an LLM wrote."""

    def texts(self) -> list[str]:
        """All that the memory says."""
        return [self.text, *self.tags, *self._level_texts()]

    def _level_texts(self) -> list[str]:
        return [written.text for written in self.levels.values()]


class EpisodePart(BaseModel):
    role: str
    kind: str
    text: str


class Episode(Memory):
    user: str
    assistant: str
    parts: list[EpisodePart]
    """What was said, in order."""
    files: list[str]
    commands: list[str]
    errors: list[str]
    branch: str | None
    directory: str | None
    parent_id: str | None
    """The `turn_id` of the turn that this one follows."""
    source: str
    parser_version: int
    previous_id: str | None
    next_id: str | None
    reply_to: str | None = left_out_if(None)
    """A fragment's anchor."""
    source_fragment_ids: list[str] = left_out_if([])
    """The memories that a fragment drew on."""
    page_ids: list[str] = left_out_if([])
    """What was read on the web in this turn."""
    derived_ids: list[str] = left_out_if([])
    """The facts, timeline entries and notes that it supports."""
    fixed_by: list[str] = left_out_if([])
    """The turns that say how its error was fixed."""
    summary_id: str | None = left_out_if(None)

    def texts(self) -> list[str]:
        places = filter(None, (self.branch, self.directory))
        said = [*(part.text for part in self.parts), *self._level_texts()]
        return [*said, *self.commands, *self.errors, *self.files, *places]


class Revision(BaseModel):
    revision: int
    type: str
    hook: str
    body: str
    memory_type: str
    tags: list[str]
    at: datetime
    replaced_at: datetime


class Note(Memory):
    hook: str
    body: str
    type: str
    revision: int
    revisions: list[Revision]
    """Its earlier states, oldest first."""
    supersedes: list[str]
    superseded_by: str | None
    sources: list[str] = left_out_if([])
    """The turns that said it."""

    def texts(self) -> list[str]:
        earlier = (text for r in self.revisions for text in (r.hook, r.body, *r.tags))
        return [*super().texts(), self.body, *earlier]


class WebPage(Memory):
    url: str
    title: str
    sources: list[str]
    """The turn in which it was read."""


class Fact(Memory):
    role: str
    """Whose words it is."""
    valid_from: datetime
    valid_to: datetime | None
    recorded_at: datetime
    retracted_at: datetime | None
    """When it was learned that it had ended."""
    sources: list[str]
    supersedes: list[str]
    superseded_by: str | None


class Happening(Memory):
    precision: str
    """`time`, or else the `day`, `week`, `month` or `year` that starts `at`."""
    sources: list[str]
    retellings: list[str] = left_out_if([])
    commit: str | None = left_out_if(None)
    author: str | None = left_out_if(None)
    files: list[str] = left_out_if([])

    def texts(self) -> list[str]:
        named = filter(None, (self.commit, self.author))
        return [*super().texts(), *self.retellings, *self.files, *named]


class Summary(Memory):
    sources: list[str]
    """The turns that it condenses, in order."""
    files: list[str]
    written_by: Literal["llm", "extraction"]


AnyMemory = Episode | Note | WebPage | Fact | Happening | Summary
