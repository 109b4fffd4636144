"""Builds the reference page of the routes from the OpenAPI document."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from afterword.api.app import create_app
from afterword.api.guard import OPEN_PATHS
from afterword.config.settings import Settings
from afterword.db.connection import Address, Database
from afterword.inference.models import Models
from afterword.memory.filters import Filter
from afterword.recall.resources import Resources
from reference_pages.markdown import code, prose, table

Json = dict[str, Any]
_HEADER = ["Field", "Type", "Default", "Meaning"]
_FILTER = [name for name in Filter.model_fields if name not in ("user_id", "project")]


def page() -> Iterator[str]:
    document = asyncio.run(_document())
    paths, schemas = document["paths"], document["components"]["schemas"]
    yield "# Routes"
    yield (
        "[The REST API](../api.md) has the rules, and the server's `/docs` every nested field. "
        "Each route that needs a key also takes `user_id`. Fields go in the body of a POST or "
        "PUT, and otherwise in the URL."
    )
    yield "## The filter"
    shared = Filter.model_json_schema()["properties"]
    yield table(_HEADER, (_row(name, shared[name], False) for name in ("project", *_FILTER)))
    groups = defaultdict(list)
    for path, methods in paths.items():
        for method, operation in methods.items() if f"/api{path}" not in paths else ():
            groups[operation["tags"][0]].append((method, path, operation))
    for tag, operations in groups.items():
        yield f"## {tag.capitalize()}"
        for method, path, operation in operations:
            yield f"### `{method.upper()} {path}`"
            short = path.removeprefix("/api")
            notes = [prose(operation.get("description"))]
            if short != path and short in paths:
                notes.append(f"Also at `{short}`.")
            if path in OPEN_PATHS:
                notes.append("No key is needed.")
            yield from _described(notes, operation, schemas)


async def _document() -> Json:
    """Build the OpenAPI document. This is async because the unopened pool needs an event loop."""
    settings = Settings.model_construct()
    return create_app(Resources(settings, Database(Address({})), Models(settings))).openapi()


def _described(notes: list[str], operation: Json, schemas: Json) -> Iterator[str]:
    body = _schema(operation.get("requestBody", {}), schemas)
    fields, required = body.get("properties", {}), set(body.get("required", ()))
    for parameter in operation.get("parameters", ()):
        if parameter["in"] == "query":
            fields = fields | {parameter["name"]: parameter["schema"]}
            required |= {parameter["name"]} if parameter["required"] else set()
    left_out = {"user_id"}
    if fields.keys() >= set(_FILTER):
        notes.append("It takes [the filter](#the-filter).")
        left_out |= {"project", *_FILTER} - required
    if reply := _schema(operation["responses"]["200"], schemas).get("properties"):
        notes.append(f"The reply has {code(reply)}.")
    if paragraph := " ".join(notes).strip():
        yield paragraph
    if rows := [
        _row(n, schema, n in required) for n, schema in fields.items() if n not in left_out
    ]:
        yield table(_HEADER, rows)


def _schema(holder: Json, schemas: Json) -> Json:
    schema = holder.get("content", {}).get("application/json", {}).get("schema", {})
    found: Json = schemas.get(schema.get("$ref", "").rpartition("/")[2], schema)
    return found


def _row(name: str, schema: Json, is_required: bool) -> list[str]:
    value = schema.get("default")
    default = "" if value in (None, []) else code([json.dumps(value).strip('"')])
    about = schema.get("description", "")
    return [code([name]), _type(schema), "required" if is_required else default, about]


def _type(schema: Json) -> str:
    if choices := schema.get("anyOf"):
        return " or ".join(_type(choice) for choice in choices if choice.get("type") != "null")
    if "enum" in schema:
        return code(schema["enum"])
    if schema.get("type") == "array":
        return f"list of {_type(schema.get('items', {}))}"
    return str(schema.get("type", "object"))
