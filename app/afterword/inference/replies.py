"""The schema that a language model is given, and the reading of what it sends back."""

import json
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

Reply = TypeVar("Reply", bound=BaseModel)

# Anthropic refuses a schema with other keywords, such as `maxLength`. Validation still has them.
_ENFORCED = ("type", "enum", "const", "description", "$ref")
_THINKING = re.compile(r"\A.*?</think(?:ing)?>", re.DOTALL)
_MOST_FAULTS = 3
_MOST_STARTS = 20


class Unreadable(Exception):
    """Its message says what is wrong with a reply, and quotes none of it."""


def strict(schema: dict[str, Any]) -> dict[str, Any]:
    """The subset that providers enforce: every field is required, and no other is allowed."""
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}
    own = {key: schema[key] for key in _ENFORCED if key in schema}
    for key in ("$defs", "properties"):
        if key in schema:
            own[key] = {name: strict(part) for name, part in schema[key].items()}
    if "properties" in own:
        own |= {"required": list(own["properties"]), "additionalProperties": False}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        own["anyOf"] = [strict(choice) for choice in choices]
    if schema.get("type") == "array":
        own["items"] = strict(schema.get("items", {}))
    return own


def read(text: str, reply: type[Reply]) -> Reply:
    """The JSON object in `text`, which may be fenced, or follow a greeting or some thoughts."""
    if not text.lstrip().startswith("{"):
        text = _THINKING.sub("", text)
    found = _first_object(text)
    try:
        return reply.model_validate_json(found)
    except ValidationError as error:
        # A key that the model made up is its own text, and so may be a user's.
        known = json.dumps(reply.model_json_schema())
        faults = [
            ".".join(str(p) if isinstance(p, int) or f'"{p}"' in known else "?" for p in f["loc"])
            + f": {f['type']}"
            for f in error.errors()[:_MOST_FAULTS]
        ]
        raise Unreadable(f"did not fit the schema ({'; '.join(faults)})") from None


def _first_object(text: str) -> str:
    # An object within a broken one must not pass for the whole, so only prose is skipped.
    start = text.find("{")
    for _ in range(_MOST_STARTS):
        if start < 0:
            break
        try:
            value, _ = json.JSONDecoder(strict=False).raw_decode(text, start)
            return json.dumps(value)
        except (ValueError, RecursionError):
            if text[start + 1 :].lstrip().startswith('"'):
                break
            start = text.find("{", start + 1)
    raise Unreadable("was not JSON" if text.strip() else "was empty")
