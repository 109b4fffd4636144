"""The base of every request, and the field types that requests share."""

import difflib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from afterword.core import limits
from afterword.core.errors import Fault, Invalid
from afterword.core.json_text import storable
from afterword.core.times import parse_time
from afterword.schemas.replies import Skipped

_MOST_FAULTS = 10


class Strict(BaseModel):
    """A request in which null means omitted, and an unknown field is an error with a hint."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if unknown := [name for name in data if name not in cls.model_fields]:
            raise ValidationError.from_exception_data(
                cls.__name__, [cls._unknown(name) for name in unknown[:_MOST_FAULTS]]
            )
        return {name: value for name, value in data.items() if value is not None}

    @classmethod
    def _unknown(cls, name: str) -> InitErrorDetails:
        name = name[:60]
        near = difflib.get_close_matches(name.lower(), cls.model_fields, n=1)
        hint = f"did you mean {near[0]!r}?" if near else f"use {', '.join(cls.model_fields)}"
        error = PydanticCustomError("unknown_field", "unknown field; {hint}", {"hint": hint})
        return InitErrorDetails(type=error, loc=(name,), input=None)


def faults_of(errors: Iterable[Mapping[str, Any]]) -> list[Fault]:
    """Turns Pydantic's errors into faults, without the input, which may hold a secret."""
    faults = []
    for error in list(errors)[:_MOST_FAULTS]:
        path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error["loc"])
        cause = error["msg"].removeprefix("Value error, ")
        if error["type"] in ("model_type", "model_attributes_type"):
            cause = "expected a JSON object"
        faults.append(Fault(path.lstrip("."), storable(cause[0].lower() + cause[1:])))
    return faults


Item = TypeVar("Item", bound=BaseModel)


def each_valid(
    model: type[Item], items: Sequence[Any], field: str, *, may_be_none: bool = False
) -> tuple[dict[int, Item], list[Skipped]]:
    """Validates a batch item by item, so that a bad one costs only itself.

    A batch with nothing valid in it is an error, unless `may_be_none`.
    """
    valid: dict[int, Item] = {}
    skipped = []
    for index, item in enumerate(items):
        try:
            valid[index] = model.model_validate(item)
        except ValidationError as error:
            reason = "; ".join(map(str, faults_of(error.errors())))
            given = item.get("id") if isinstance(item, dict) else None
            name = given[: limits.NAME_CHARS] if isinstance(given, str) else None
            skipped.append(Skipped(index=index, id=name, reason=reason))
    if skipped and not (valid or may_be_none):
        reported = skipped[:_MOST_FAULTS]
        raise Invalid([Fault(f"{field}[{skip.index}]", skip.reason) for skip in reported])
    return valid, skipped


def any_case(choices: Any) -> BeforeValidator:
    """Lets a `Literal` of strings be written in any letter case."""
    spellings = {choice.lower(): choice for choice in get_args(choices)}
    return BeforeValidator(
        lambda value: (
            spellings.get(value.strip().lower(), value) if isinstance(value, str) else value
        )
    )


def _as_list(value: Any) -> Any:
    """Takes a list, that list's JSON text, or a text with commas."""
    if isinstance(value, int):
        return [value]
    if not isinstance(value, str):
        return value
    if value.lstrip().startswith("["):
        try:
            return [storable(item) if isinstance(item, str) else item for item in json.loads(value)]
        except (ValueError, RecursionError):
            pass
    return [item for item in value.split(",") if item.strip()]


def as_items(value: Any) -> Any:
    """Reads a list whose items may hold commas, so a text is split at line ends."""
    if not isinstance(value, str):
        return value
    with suppress(ValueError, RecursionError):
        if value.lstrip().startswith("[") and isinstance(json.loads(value), list):
            return _as_list(value)
    return [line for line in value.splitlines() if line.strip()]


def _as_text(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) and not isinstance(value, bool) else value


def _require_text(text: str) -> str:
    if not text.strip(" \t\r\n\ufeff\u200b\u00a0\u3000") or text.isspace():
        raise ValueError("must not be empty")
    return text


def _time_text(text: str) -> str:
    parse_time(text, UTC)
    return text


def _datetime_as_text(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else _as_text(value)


def _not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Listed = BeforeValidator(_as_list)
NotEmpty = AfterValidator(_require_text)
Name = Annotated[
    str,
    StringConstraints(strip_whitespace=True, max_length=limits.NAME_CHARS),
    BeforeValidator(_as_text),
    NotEmpty,
]
PathText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=limits.PATH_CHARS), NotEmpty
]
Commit = Annotated[
    str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^[0-9a-fA-F]{7,64}$")
]
Tags = Annotated[list[Name], Field(max_length=limits.LIST_ITEMS), Listed]
Number = BeforeValidator(_not_boolean)
# A time stays text until the operation, which knows the server's time zone, reads it.
TimeText = Annotated[str, BeforeValidator(_datetime_as_text), AfterValidator(_time_text)]


class UserRequest(Strict):
    user_id: Name | None = None
    """The tenant. If it is omitted, it is the token's user, or else `default`."""


class ProjectRequest(UserRequest):
    project: PathText | None = None
    """The project's name, git remote or absolute path. `*` means every project."""
