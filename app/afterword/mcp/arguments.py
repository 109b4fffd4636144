"""The argument types and the annotations that the MCP tools share."""

import json
from typing import Annotated, Any

from mcp.types import ToolAnnotations
from pydantic import BeforeValidator, Field

from afterword.schemas.requests import Listed, as_items

LIMIT = 10

READS = ToolAnnotations(read_only_hint=True, destructive_hint=False, open_world_hint=False)
ADDS = ToolAnnotations(
    read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=False
)
ADDS_EACH_TIME = ADDS.model_copy(update={"idempotent_hint": False})
DESTROYS = ADDS.model_copy(update={"destructive_hint": True})


def _as_text(value: Any) -> Any:
    """Some clients parse a text that looks like JSON, and send null for what they leave out."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


# Clients differ on unions, so an omitted text or list is an empty one, never null.
Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], Listed, BeforeValidator(lambda value: value or [])]
Query = Annotated[Text, Field(description="A question, or an exact name, path or error code.")]
Project = Annotated[Text, Field(description="Omit for the current one. `*` is every project.")]
Time = Annotated[Text, Field(description="An ISO 8601 date or time.")]
When = Annotated[
    Text, Field(description="A date or time, or words such as yesterday, Monday or last week.")
]
Cursor = Annotated[Text, Field(description="From `left_out`, for the next page.")]
Group = Annotated[Text, Field(description="personal or technical. Omit for both.")]
Ids = Annotated[Texts, Field(description="Ids such as e:12 or n:7.")]
Outcome = Annotated[Text, Field(description="helpful, misleading or neutral.")]
Cues = Annotated[
    list[Text],
    BeforeValidator(lambda value: as_items(value or [])),
    Field(
        description="When it comes back: event:file_open:src/auth.py (from the project's root), "
        "event:branch_switch:main, event:error_pattern:<regex>, time:<ISO 8601, or +2h>, "
        "cron:0 9 * * 1."
    ),
]
TrackingId = Annotated[Text, Field(description="Of the search that it is about, if not the last.")]
Limit = Annotated[int, BeforeValidator(lambda value: LIMIT if value is None else value)]
Offset = Annotated[
    int,
    Field(ge=0, description="Where to go on in a long text or session."),
    BeforeValidator(lambda value: value or 0),
]
NONE: list[str] = []
