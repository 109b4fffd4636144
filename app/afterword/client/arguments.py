"""The types of the client's arguments, and their encoding as JSON."""

import json
import os
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, Literal, TypedDict
from uuid import UUID

from afterword.core.errors import Invalid

Place = str | os.PathLike[str]
When = str | date | float
"""A `datetime`, a `date`, a Unix time, or a text such as `2026-03-02` or `yesterday`."""
Words = Iterable[str]
"""Several texts, or one with commas between its items."""
Level = int | str
"""0 to 4, or `L0` to `L4`."""
Effort = Literal["fast", "deep"]
Outcome = Literal["helpful", "misleading", "neutral"]


class ForUser(TypedDict, total=False):
    user_id: str | None


class InProject(ForUser, total=False):
    project: Place | None


class _CommonFilter(InProject, total=False):
    kinds: Words | None
    files: Place | Iterable[Place] | None
    branch: str | None
    memory_type: Words | None
    exclude_session: str | None
    as_of: When | None
    group_id: str | None
    min_importance: float | None
    max_importance: float | None
    max_level: Level | None
    min_salience: float | None
    min_recalls: int | None
    pinned: bool | None


# A forget that selects by one of the filter's fields takes that as its own argument.
class FilterButTags(_CommonFilter, total=False):
    session_id: str | None
    since: When | None
    until: When | None


class FilterButSession(_CommonFilter, total=False):
    tags: Words | None
    since: When | None
    until: When | None


class FilterButPeriod(_CommonFilter, total=False):
    tags: Words | None
    session_id: str | None


class Filter(FilterButTags, total=False):
    """The filter that recall, lists and forgetting share."""

    tags: Words | None


class Turn(TypedDict, total=False):
    id: str
    at: When
    user: str
    assistant: str
    branch: str
    directory: Place
    parent_id: str
    files: Iterable[Place]
    changed_files: Iterable[Place]
    undone: bool
    commands: Iterable[str]
    errors: Iterable[str]
    parts: Iterable[Mapping[str, str]]
    pages: Iterable[Mapping[str, str]]
    aliases: Iterable[str]


def as_json(fields: Mapping[str, object]) -> str:
    """Encodes fields with ASCII escapes, since a Python text can hold half of a surrogate pair."""
    members = []
    for name, value in fields.items():
        try:
            members.append(f"{json.dumps(name)}:{json.dumps(value, default=_jsonable)}")
        except (TypeError, ValueError) as error:
            raise Invalid.field(name, str(error)) from None
    return f"{{{','.join(members)}}}"


def _jsonable(value: Any) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    # A reply can be iterated too, but that would send its fields.
    if hasattr(value, "model_dump"):
        raise TypeError(f"give the id of a memory, not a {type(value).__name__}")
    if isinstance(value, Iterable) and not isinstance(value, bytes | bytearray):
        return list(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be sent")
