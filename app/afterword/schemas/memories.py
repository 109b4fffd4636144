"""Each kind of memory, as replies show it."""

from datetime import datetime
from typing import Literal
from uuid import UUID

from afterword.core.ids import Kind, number_in
from afterword.schemas.replies import Open, Reply, Skipped, left_out_if

Category = Literal["episodic", "semantic", "procedural"]
Level = Literal["L0", "L1", "L2", "L3", "L4"]
"""How far a memory has faded: full, summary, essentials, keywords, or folded into a sibling."""
Tier = Literal["working", "session", "long_term"]

_PREVIEW_CHARS = 4_000


class Record(Reply):
    """The fields that a memory has both in a list and when it is fetched."""

    id: str
    kind: Open[Kind]
    text: str
    at: datetime
    project: str | None
    session_id: str | None
    turn_id: str | None
    memory_type: str
    importance: float
    tags: list[str]
    category: Open[Category] = "episodic"
    salience: int | None = None
    """The memory's strength now, from 0 to 100."""
    level: Open[Level] | None = None
    tier: Open[Tier] | None = None
    uses: int = 0
    pinned: bool = False
    undone: bool = left_out_if(False)
    """The user rewound this turn, or rolled it back."""
    retired: bool = left_out_if(False)
    """An earlier release extracted it, and this one would not. A pin brings it back."""
    merged_into: str | None = left_out_if(None)

    @property
    def number(self) -> int:
        """The memory's key in the database, which is `id` without its kind."""
        return number_in(self.id)


class Linked(Reply):
    id: str
    weight: float
    uses: float
    """How often the two memories helped together."""
    permanent: bool


class Written(Reply):
    text: str
    by: Open[Literal["user", "llm", "extraction"]]


class Entity(Reply):
    name: str
    kind: str


class Memory(Record):
    """The fields that a fetched memory has, whatever its kind."""

    uuid: UUID
    created_at: datetime
    updated_at: datetime
    feedback: dict[str, int] = left_out_if({})
    """How often the memory was called `helpful`, `misleading` or `neutral`."""
    group_id: Open[Literal["personal", "technical"]] = "technical"
    entities: list[Entity] = left_out_if([])
    last_active_at: datetime | None = None
    """The time from which the memory fades."""
    links: list[Linked] = left_out_if([])
    """The memories that this one helped together with, the strongest first."""
    merged: list[str] = left_out_if([])
    """The memories that were merged into this one."""
    levels: dict[str, Written] = left_out_if({})
    """The level texts that the user or an LLM wrote."""

    def texts(self) -> list[str]:
        """Returns every text that the memory holds."""
        return [self.text, *self.tags, *self._level_texts()]

    def _level_texts(self) -> list[str]:
        return [written.text for written in self.levels.values()]


class EpisodePart(Reply):
    role: str
    kind: str
    """What the user pasted is a part of its own, of the kind `pasted`."""
    text: str
    final: bool = left_out_if(False)
    """This is a reply with which the agent ended its work."""


class Episode(Memory):
    user: str
    assistant: str
    parts: list[EpisodePart]
    """What was said in the turn, in order."""
    files: list[str]
    changed_files: list[str] = left_out_if([])
    """Those of `files` that the turn wrote."""
    todo: str | None = left_out_if(None)
    """The agent's list of what was done and left, an item a line."""
    origin: str = left_out_if("user")
    """What set the turn off, if not the user: a chat `channel`, or a program's `notice`."""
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
    """For a fragment, the memory that it replies to."""
    source_fragment_ids: list[str] = left_out_if([])
    """The memories that a fragment drew on."""
    page_ids: list[str] = left_out_if([])
    """The web pages that were read in this turn."""
    derived_ids: list[str] = left_out_if([])
    """The facts, timeline entries and notes that this turn supports."""
    fixed_by: list[str] = left_out_if([])
    """The turns that say how this turn's error was fixed."""
    summary_id: str | None = left_out_if(None)

    @property
    def final_reply(self) -> str:
        """The reply with which the agent ended its work, or else its last one."""
        replies = [part for part in self.parts if part.kind == "reply"]
        finals = [part for part in replies if part.final] or replies
        return finals[-1].text if finals else ""

    def texts(self) -> list[str]:
        places = filter(None, (self.branch, self.directory, self.todo))
        prose = [self.user, *(part.text for part in self.parts), *self._level_texts()]
        return [*prose, *self.commands, *self.errors, *self.files, *places]


class Revision(Reply):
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
    """The note's earlier states, oldest first."""
    supersedes: list[str]
    superseded_by: str | None
    sources: list[str] = left_out_if([])
    """The turns that the note was taken from."""

    def texts(self) -> list[str]:
        earlier = (text for old in self.revisions for text in (old.hook, old.body, *old.tags))
        return [*super().texts(), self.body, *earlier]


class WebPage(Memory):
    url: str
    title: str
    sources: list[str]
    """The turn in which the page was read."""


class Fact(Memory):
    role: str
    """Who stated the fact."""
    valid_from: datetime
    valid_to: datetime | None
    recorded_at: datetime
    retracted_at: datetime | None
    """When the server learned that the fact had ended."""
    sources: list[str]
    supersedes: list[str]
    superseded_by: str | None


class Happening(Memory):
    """An entry of the timeline."""

    precision: str
    """This is `time`, or else the `day`, `week`, `month` or `year` that starts at `at`."""
    sources: list[str]
    retellings: list[str] = left_out_if([])
    commit: str | None = left_out_if(None)
    author: str | None = left_out_if(None)
    files: list[str] = left_out_if([])

    def texts(self) -> list[str]:
        commit_details = filter(None, (self.commit, self.author))
        return [*super().texts(), *self.retellings, *self.files, *commit_details]


class Summary(Memory):
    sources: list[str]
    """The turns that the summary condenses, in order."""
    files: list[str]
    written_by: Open[Literal["llm", "extraction"]]


AnyMemory = Episode | Note | WebPage | Fact | Happening | Summary


class Fetched(Reply):
    results: list[AnyMemory]
    skipped: list[Skipped]


class Listed(Record):
    """A memory in a list, with only the start of a long text."""

    hook: str | None = None
    type: str | None = None
    url: str | None = left_out_if(None)
    truncated: bool
    """Whether `text` is only the start. `fetch` gives all of it."""
    score: float | None = None
    """Only a search with a query gives a score."""
    shown: str | None = None
    """The text at the memory's level: a summary, the essentials or keywords. It is null at L0."""

    @classmethod
    def of(cls, memory: Memory, score: float | None = None) -> "Listed":
        text = memory.text
        preview = {"text": text[:_PREVIEW_CHARS], "truncated": len(text) > _PREVIEW_CHARS}
        return cls.model_validate(dict(memory) | preview | {"score": score}, extra="ignore")


class Similar(Listed):
    similarity: float
    same: bool
    """Whether no name, number or negation differs. Similar is not the same."""
