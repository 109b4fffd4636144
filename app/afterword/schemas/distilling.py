"""The replies of distilling: a batch to read, and what became of the items that were found."""

from typing import Any, Literal

from pydantic import Field

from afterword.schemas.replies import Open, Reply, left_out_if

ItemKind = Literal["rule", "decision", "fact", "pitfall", "happening"]
ItemOutcome = Literal["stored", "repeated"]
TriggerKind = Literal["prompt", "edit", "command"]


class Trigger(Reply, frozen=True):
    """A moment at which an item is given unasked."""

    on: Open[TriggerKind]
    all: tuple[str, ...]
    """The prompt, edit or command must have each of these."""
    none: tuple[str, ...] = ()


class Estimate(Reply):
    """About what it takes to read all the unread turns."""

    turns: int
    calls: int
    input_tokens: int


class Batch(Reply, serialize_by_alias=True):
    batch_id: str | None
    """Null if nothing was leased."""
    instructions: str
    """The reader's system prompt."""
    input: str
    """What is known so far, and a digest of each turn, under their ids."""
    reply_schema: dict[str, Any] = Field(alias="schema")
    """The JSON schema of the reader's reply."""
    turns: int
    remaining: int
    """How many turns are neither read nor leased."""
    estimate: Estimate | None = left_out_if(None)
    hint: str | None = left_out_if(None)


class Accepted(Reply):
    index: int
    id: str
    outcome: Open[ItemOutcome]


class Rejected(Reply):
    index: int
    cause: str


class Distilled(Reply):
    stored: int
    repeated: int
    """These items were known, and added their evidence."""
    replaced: int
    """How many known items the new ones ended."""
    results: list[Accepted]
    rejected: list[Rejected]


class Released(Reply):
    turns: int
    """How many turns were given back."""
