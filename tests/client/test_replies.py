"""The reply models, which serve both the server and a client that may be older than it."""

import pickle

import pytest
from pydantic import BaseModel

from afterword.client import replies
from afterword.client.replies import Recalled
from afterword.service.demo import TRANSCRIPT


def undeclared_fields(value):
    if isinstance(value, BaseModel):
        return [*(value.model_extra or {}), *undeclared_fields(vars(value))]
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    return [name for item in inner for name in undeclared_fields(item)]


def test_a_newer_servers_fields_and_choices_are_kept(server, memory, request):
    memory.remember("alpacas")
    reply = server.post("/recall", query="alpacas", user_id=request.node.name)
    reply["results"][0] |= {"kind": "dream", "mood": "calm"}
    [hit] = Recalled.model_validate(reply)
    assert (hit.kind, hit.mood) == ("dream", "calm")


def test_a_memory_of_a_new_kind_is_read_whole(memory):
    sent = memory.get_memory(memory.remember("alpacas").id).model_dump(mode="json")
    sent |= {"kind": "dream", "level": "L9", "tier": "attic", "category": "lucid", "mood": "calm"}
    [whole] = replies.Fetched.model_validate({"results": [sent], "skipped": []})
    assert (whole.kind, whole.level, whole.mood, whole.parts) == ("dream", "L9", "calm", [])
    assert whole.model_dump(mode="json") == sent


def test_a_new_outcome_or_status_is_kept(memory):
    assert replies.Remembered.model_validate({"id": "n:1", "outcome": "queued"}).outcome == "queued"
    sent = memory.open_loop("Shear the alpacas", "time:+2d").model_dump(mode="json")
    sent["cues"][0] |= {"kind": "sunrise", "latitude": 52}
    loop = replies.Armed.model_validate(sent | {"status": "snoozed", "outcome": "queued"})
    assert (loop.status, loop.cues[0].kind, loop.cues[0].latitude) == ("snoozed", "sunrise", 52)


@pytest.mark.parametrize("name", sorted(set(replies.__all__) - {"Item"}))
def test_no_reply_refuses_a_new_field_or_choice(name):
    model = getattr(replies, name)
    model.model_rebuild()
    assert model.model_config["extra"] == "allow"
    assert "'type': 'literal'" not in repr(model.__pydantic_core_schema__)


def test_a_dump_has_the_empty_fields_that_the_server_leaves_out(server, memory, request):
    memory.remember("alpacas")
    [sent] = server.post("/recall", query="alpacas", user_id=request.node.name)["results"]
    found = memory.recall("alpacas")
    assert "url" not in sent
    assert found.model_dump()["results"][0]["url"] is None
    assert '"url":null' in found.model_dump_json()
    assert pickle.loads(pickle.dumps(found)) == found


def test_the_server_sends_no_undeclared_field(memory):
    """A model that is built from a wider row keeps its other columns, unless told not to."""
    memory.ingest(records=TRANSCRIPT)
    fact = {"user": "I moved to Lisbon in March 2020. We use Postgres 16.", "assistant": "Noted."}
    memory.ingest([fact], session_id="s1")
    note = memory.remember("Port 80")
    memory.edit(note.id, "Port 81")
    memory.open_loop("Shear the alpacas", "time:+2d")
    memory.flush()
    listed = memory.list_memories(kinds="episode,note,web,fact,timeline,summary")
    assert {"episode", "note", "fact"} <= {item.kind for item in listed}
    received = [
        listed,
        *(memory.get_memory(item.id) for item in listed),
        memory.recall("port", include_diagnostics=True),
        memory.similar(note.id, 0),
        memory.context_summary(),
        memory.brain_state(),
        memory.decay(dry_run=True),
        memory.list_intentions(),
        memory.status(),
        memory.forget_all(dry_run=True),
    ]
    assert undeclared_fields(received) == []
