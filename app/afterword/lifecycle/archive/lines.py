"""The lines of an export file, in version 3. docs/backup.md describes the file.

An `id` is a number within the file, and a line refers only to earlier lines, but for
`superseded_by` and `merged_into`. A field is a column of `table`, unless `computed` has its SQL.
"""

from datetime import datetime
from typing import Annotated, ClassVar, Literal, Self
from uuid import UUID

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    model_validator,
)

from afterword.core.ids import Kind, loop_id
from afterword.core.json_text import storable
from afterword.facts.statements import Precision, Statement
from afterword.memory.feedback import Outcome
from afterword.memory.importance import MemoryType
from afterword.memory.note_rows import NoteType
from afterword.schemas.intentions import CueKind
from afterword.schemas.turns import Origin, PartKind
from afterword.skills import skill_rows
from afterword.text import skill_files

FORMAT, VERSION = "afterword-export", 3


def _redacted(text: str, info: ValidationInfo) -> str:
    """The context of a validation, if it has one, is the function that redacts."""
    return info.context(text) if info.context else text


def _within_reason(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:
        raise ValueError("its year is out of range")
    return moment


Word = Annotated[str, AfterValidator(storable)]
Text = Annotated[Word, AfterValidator(_redacted)]
Time = Annotated[AwareDatetime, AfterValidator(_within_reason)]
Id = Annotated[int, Field(ge=0, lt=10**18)]
Count = Annotated[int, Field(ge=0, lt=2**31 - 2**20)]
Amount = Annotated[float, Field(ge=0, le=10**12)]


class Row(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, val_json_bytes="hex")
    table: ClassVar[str] = ""
    computed: ClassVar[dict[str, str]] = {}
    """The SQL of each field that is no column. It calls the table's row `r`."""
    nested: ClassVar[dict[str, "Shape"]] = {}

    @classmethod
    def columns(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in cls.computed | cls.nested]


Shape = type[Row]


class Line(Row):
    line: ClassVar[str]
    type: str
    """This equals the `line` of the class."""

    @classmethod
    def columns(cls) -> list[str]:
        return super().columns()[1:]


class Header(Row):
    format: Literal["afterword-export"]
    version: Literal[1, 2, 3]
    release: Word
    exported_at: Time
    user_id: Word
    whole: bool
    last_id: Id
    hash_keys: Annotated[list[Annotated[bytes, Field(max_length=64)]], Field(max_length=64)]


class Project(Line):
    line = "project"
    table = "projects"
    computed = {
        "aliases": """ARRAY(
            SELECT alias FROM project_aliases
            WHERE user_id = $1 AND project_id = r.id AND alias <> r.name ORDER BY alias
        )"""
    }
    id: Annotated[Id, Field(gt=0)]
    name: Annotated[Word, Field(pattern=r"\S")]
    aliases: list[Annotated[Word, Field(pattern=r"\S")]] = []


class Episode(Row):
    table = "episodes"
    turn_id: Word
    parent_id: Word | None = None
    source: Text
    branch: Text | None = None
    directory: Text | None = None
    parts: list[tuple[PartKind, Text]]
    parser_version: Count
    read_by_llm: bool | None = None
    origin: Origin = "user"
    changed_files: list[Text] = []
    todo: Text | None = None


class Note(Row):
    table = "notes"
    computed = {"own_hook": "hook_digest IS NOT NULL"}
    revision: Count
    type: NoteType
    hook: Text
    body: Annotated[Text, Field(min_length=1)]
    own_hook: bool


class WebPage(Row):
    table = "web_pages"
    source_id: Id
    url: Annotated[Text, Field(pattern=r"(?i)^https?://")]
    title: Text
    body: Text


class Fact(Row):
    table = "facts"
    text: Text
    role: Literal["user", "assistant"]
    recorded_at: Time
    retracted_at: Time | None = None


class Happening(Row):
    table = "happenings"
    computed = {
        "role": """coalesce((
            SELECT role FROM passages WHERE user_id = $1 AND memory_id = r.memory_id LIMIT 1
        ), 'mixed')"""
    }
    text: Text
    role: Literal["user", "assistant", "mixed"]
    precision: Precision
    commit: Word | None = None
    author: Text | None = None


class Summary(Row):
    table = "summaries"
    text: Text
    by_llm: bool


class Revision(Row):
    table = "note_revisions"
    revision: Count
    type: NoteType
    hook: Text
    body: Text
    memory_type: MemoryType
    tags: list[Text] = []
    at: Time
    replaced_at: Time


class Mention(Row):
    table = "mentions"
    entity: Word
    name: Word
    kind: Word
    of_fact: bool


class LevelText(Row):
    table = "level_texts"
    level: Literal["L1", "L2", "L3"]
    text: Text
    given: bool


class Feedback(Row):
    table = "feedback"
    occasion: UUID
    outcome: Outcome
    at: Time
    credit: Amount
    named: bool
    spent: Amount
    terms: list[Count] = []
    weights: list[Amount] = []

    @model_validator(mode="after")
    def _a_weight_a_term(self) -> Self:
        if len(self.terms) != len(self.weights):
            raise ValueError("`terms` and `weights` differ in length")
        return self


BODIES: dict[Kind, Shape] = {
    "episode": Episode,
    "note": Note,
    "web": WebPage,
    "fact": Fact,
    "timeline": Happening,
    "summary": Summary,
}
"""A memory has one of these bodies, under its kind's name."""
PARTS: dict[str, Shape] = {
    "revisions": Revision,
    "mentions": Mention,
    "level_texts": LevelText,
    "feedback": Feedback,
}
"""A memory has any number of each of these."""
_OF_MEMORY = "WHERE user_id = $1 AND memory_id = r.id"


class Memory(Line):
    line = "memory"
    table = "memories"
    nested = {**{str(kind): body for kind, body in BODIES.items()}, **PARTS}
    computed = {
        "unread": f"EXISTS (SELECT FROM jobs {_OF_MEMORY} AND kind = 'extract')",
        "identities": f"ARRAY(SELECT digest FROM turn_identities {_OF_MEMORY} ORDER BY 1)",
        "former_ids": f"ARRAY(SELECT former_id FROM former_ids {_OF_MEMORY} ORDER BY 1)",
        "made_of": f"""ARRAY(
            SELECT to_json(source_id || context_ids)::text FROM statements {_OF_MEMORY}
            AND r.derived
            UNION ALL
            SELECT json_agg(source_id ORDER BY source_id)::text FROM summary_sources {_OF_MEMORY}
            HAVING count(*) > 0
        )""",
    }
    id: Annotated[Id, Field(gt=0)]
    uuid: UUID
    kind: Kind
    project_id: Id
    session_id: Word | None = None
    at: Time
    memory_type: MemoryType
    importance: Annotated[float, Field(ge=0, le=1)]
    tags: list[Text] = []
    files: list[Text] = []
    written_to: list[Text] = []
    created_at: Time
    updated_at: Time
    superseded_by: Id | None = None
    superseded_at: Time | None = None
    inferred_end: bool = False
    undone: bool = False
    overruled: bool = False
    """Version 1 lacks this field."""
    merged_into: Id | None = None
    derived: bool = False
    personal: bool = False
    active_at: Time | None = None
    pinned_at: Time | None = None
    uses: Count = 0
    helped: Amount = 0
    misled: Amount = 0
    traits: Count = 0
    chars: Count = 0
    user_chars: Count = 0
    entity_count: Count = 0
    episode: Episode | None = None
    note: Note | None = None
    web: WebPage | None = None
    fact: Fact | None = None
    timeline: Happening | None = None
    summary: Summary | None = None
    revisions: list[Revision] = []
    mentions: list[Mention] = []
    level_texts: list[LevelText] = []
    feedback: list[Feedback] = []
    unread: bool = False
    """Extraction had yet to read the memory."""
    identities: list[bytes] = []
    former_ids: list[Id] = []
    made_of: list[Annotated[list[Id], Field(min_length=1)]] = []
    """A derived memory's groups of sources. It lasts as long as one group is whole."""

    @model_validator(mode="after")
    def _has_its_body(self) -> Self:
        if [kind for kind in BODIES if getattr(self, kind)] != [self.kind]:
            raise ValueError(f"a memory of this kind has `{self.kind}`, and no other kind's")
        if self.derived not in _MAY_BE_DERIVED.get(self.kind, (False, True)):
            raise ValueError(f"`derived` is wrong for a memory of the kind {self.kind}")
        if self.episode and not self.session_id:
            raise ValueError("an episode needs `session_id`")
        if (self.superseded_by is None) != (self.superseded_at is None):
            raise ValueError("`superseded_by` and `superseded_at` go together")
        return self


_MAY_BE_DERIVED = {"episode": [False], "web": [False], "fact": [True], "summary": [True]}


class StatementLine(Line):
    line = "statement"
    table = "statements"
    source_id: Id
    context_ids: list[Id] = []
    error_id: Id | None = None
    memory_id: Id | None = None
    project_id: Id
    key: int
    by_llm: bool
    at: Time
    ended_at: Time | None = None
    recorded_at: Time
    body: Statement


class Link(Line):
    line = "link"
    table = "links"
    low_id: Id
    high_id: Id
    weight: Annotated[float, Field(ge=0, le=1)]
    at: Time
    uses: Amount


class FragmentLink(Line):
    line = "fragment_link"
    table = "fragment_links"
    memory_id: Id
    target_id: Id
    relation: Literal["anchor", "source"]


class SummarySource(Line):
    line = "summary_source"
    table = "summary_sources"
    source_id: Id
    memory_id: Id | None = None
    updated_at: Time
    importance: float


class MergedWording(Line):
    line = "merged_wording"
    table = "merged_wordings"
    memory_id: Id
    into_id: Id
    before: bytes
    after: bytes


RELATIONS: dict[type[Line], tuple[str, str]] = {
    Link: ("low_id", "high_id"),
    FragmentLink: ("memory_id", "target_id"),
    SummarySource: ("source_id", "memory_id"),
    MergedWording: ("memory_id", "into_id"),
}
"""The lines that join two memories, each with the columns that name them."""


class Cue(Row):
    table = "cues"
    computed = {
        "fired_in": """ARRAY(
            SELECT session FROM firings
            WHERE user_id = $1 AND intention_id = r.intention_id AND cue_id = r.id ORDER BY 1
        )"""
    }
    kind: CueKind
    value: Word
    live: bool
    since: Time
    due_at: Time | None = None
    fired_at: Time | None = None
    fired_in: list[bytes] = []


class Intention(Line):
    line = "intention"
    table = "intentions"
    nested = {"cues": Cue}
    id: Annotated[str, AfterValidator(loop_id)]
    uuid: UUID
    project_id: Id
    name: Text | None = None
    text: Text
    steps: list[Text] = []
    directory: Text | None = None
    created_at: Time
    expires_at: Time | None = None
    fired_at: Time | None = None
    raised_at: Time | None = None
    ending: Literal["closed", "expired"] | None = None
    ended_at: Time | None = None
    commit: Word | None = None
    cues: list[Cue] = []


class SkillText(Row):
    table = "skill_texts"
    computed = {
        "source_ids": """ARRAY(
            SELECT source_id FROM skill_sources WHERE user_id = $1 AND text_id = r.id ORDER BY 1
        )"""
    }
    accepted: bool
    text: Text
    author: skill_rows.Author
    gist: bytes | None = None
    updated_at: Time
    source_ids: list[Id] = []


class Skill(Line):
    line = "skill"
    table = "skills"
    nested = {"texts": SkillText}
    id: Id
    uuid: UUID
    project_id: Id
    name: Annotated[str, AfterValidator(skill_files.checked_name)] | None = None
    kind: skill_rows.Kind
    rejected: bool
    marks: list[bytes] = []
    settled: list[bytes] = []
    asked: list[bytes] = []
    texts: list[SkillText] = []


class Tombstones(Line):
    line = "tombstones"
    digests: list[bytes]


class End(Line):
    line = "end"
    lines: int
    """The number of lines between the header and this one."""


ORDER: list[type[Line]] = [
    Project,
    Memory,
    StatementLine,
    *RELATIONS,
    Intention,
    Skill,
    Tombstones,
    End,
]
"""The order of the kinds of line after the header."""
BY_NAME = {kind.line: kind for kind in ORDER}
