"""Holds the client's arguments and replies against the server's OpenAPI document."""

import inspect
from collections import defaultdict
from typing import get_args, get_type_hints

import pytest
from pydantic import TypeAdapter

from afterword import AsyncMemory, Memory
from afterword.client.arguments import Turn

ROUTES = {
    "remember": "post /api/remember",
    "edit": "put /api/memory/{id}",
    "ingest": "post /ingest",
    "recall": "post /recall",
    "list_memories": "get /api/list/{user_id}",
    "get_memory": "get /api/memory/{id}",
    "fetch": "post /api/fetch",
    "sessions": "get /api/sessions",
    "outline": "get /api/sessions/outline",
    "similar": "post /api/memory/{id}/similar",
    "reinforce": "post /api/reinforce",
    "pin": "post /api/memory/{id}/pin",
    "merge": "post /api/memory/{id}/merge",
    "unmerge": "post /api/memory/{id}/unmerge",
    "consolidate": "post /api/consolidate",
    "decay": "post /api/decay",
    "board": "get /context",
    "brief": "get /api/brief",
    "file_history": "get /api/files/history",
    "brief_items": "get /api/brief/items",
    "brief_for_files": "post /api/brief/files",
    "context_summary": "post /api/context_summary",
    "brain_state": "get /api/brain/{user_id}",
    "get_stats": "get /api/users/{user_id}/stats",
    "distil_next": "post /api/distil/next",
    "distil": "post /api/distil",
    "distil_release": "post /api/distil/release",
    "status": "get /api/status",
    "forget": "post /forget/ids",
    "forget_by_age": "post /forget/age",
    "forget_by_importance": "post /forget/importance",
    "forget_by_pattern": "post /forget/pattern",
    "forget_by_tags": "post /forget/tags",
    "forget_by_date": "post /forget/date",
    "forget_session": "post /forget/session",
    "forget_all": "post /forget/all",
    "open_loop": "post /api/intentions",
    "save_script": "post /api/intentions",
    "list_intentions": "get /api/intentions",
    "get_intention": "get /api/intentions/{id}",
    "close_loop": "post /api/intentions/{id}/close",
    "fire_intention": "post /api/intentions/{id}/fire",
    "forget_intention": "delete /api/intentions/{id}",
    "add_cues": "post /api/cues",
    "list_cues": "get /api/cues",
    "remove_cue": "delete /api/intentions/{id}/cues/{cue_id}",
    "resolve_cues": "post /api/cues/resolve",
    "report_event": "post /api/events",
    "report_commit": "post /api/intentions/commit",
}
LEFT_OUT = {
    # The route declares these with its filter, and refuses them.
    "forget_by_date": {"since", "until"},
    # These make a script, which has a method of its own.
    "open_loop": {"name", "steps"},
    # `cues` takes a single cue too.
    "add_cues": {"cue"},
    # Only the hooks and the importer state the version of their parser.
    "ingest": {"parser_version"},
}


@pytest.fixture(scope="module")
def document(server):
    return server.http.get("/openapi.json").json()


def operation(document, name):
    verb, path = ROUTES[name].split()
    return document["paths"][path][verb]


def choices(schema, root):
    """Returns the schemas that a value may have, with references followed."""
    if "$ref" in schema:
        target = root
        for step in schema["$ref"].split("/")[1:]:
            target = target[step]
        return choices(target, root)
    if "anyOf" in schema:
        return [inner for choice in schema["anyOf"] for inner in choices(choice, root)]
    return [schema]


def shape(schema, root):
    """Returns the JSON types at each path in a value, and the paths that a value may lack."""
    types, optional = defaultdict(set), set()

    def walk(schema, path):
        found = choices(schema, root)
        objects = [choice for choice in found if "properties" in choice]
        for choice in found:
            types[path].add((choice.get("type"), choice.get("format")))
            for name, inner in choice.get("properties", {}).items():
                if any(name not in other.get("required", []) for other in objects):
                    optional.add(f"{path}.{name}")
                walk(inner, f"{path}.{name}")
            for key in ("items", "additionalProperties"):
                if isinstance(choice.get(key), dict):
                    walk(choice[key], f"{path}[]")

    walk(schema, "")
    return types, optional


def arguments(method):
    hints = get_type_hints(method)
    del hints["return"]
    [scope] = get_args(hints.pop("scope"))
    return {*hints, *get_type_hints(scope)}


def test_both_clients_have_the_same_methods_and_each_has_a_route():
    for client in (Memory, AsyncMemory):
        assert {name for name in dir(client) if name[0] != "_"} == {*ROUTES, "flush", "close"}
    for name in (*ROUTES, "__init__"):
        blocking, awaited = (getattr(client, name) for client in (Memory, AsyncMemory))
        assert inspect.signature(blocking) == inspect.signature(awaited)


@pytest.mark.parametrize("name", ROUTES)
def test_a_method_takes_the_fields_of_its_route(document, name):
    route = operation(document, name)
    fields = {parameter["name"] for parameter in route.get("parameters", [])}
    if "requestBody" in route:
        body = route["requestBody"]["content"]["application/json"]["schema"]
        fields |= {
            field for choice in choices(body, document) for field in choice.get("properties", [])
        }
    assert arguments(getattr(AsyncMemory, name)) == fields - LEFT_OUT.get(name, set())


def test_a_turn_has_the_fields_of_the_servers(document):
    declared = document["components"]["schemas"]["NewTurn"]["properties"]
    assert set(get_type_hints(Turn)) == set(declared)


@pytest.mark.parametrize("name", sorted(set(ROUTES) - {"board", "brief"}))
def test_a_reply_has_the_fields_and_types_of_its_route(document, name):
    sent = operation(document, name)["responses"]["200"]["content"]["application/json"]["schema"]
    read = TypeAdapter(get_type_hints(getattr(AsyncMemory, name))["return"]).json_schema()
    (theirs, may_lack), (ours, has_default) = shape(sent, document), shape(read, read)
    assert set(ours) == set(theirs)
    assert {path: types for path, types in theirs.items() if not types <= ours[path]} == {}
    assert may_lack <= has_default
