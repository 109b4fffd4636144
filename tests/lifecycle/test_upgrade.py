"""A store and an export that the release a57e779 made open whole, and are put right."""

import asyncio
import gzip
import json
import subprocess
from pathlib import Path

import pytest

from afterword.db import schema
from afterword.db.connection import Database
from afterword.db.embedded import programs_folder
from tests.support import released
from tests.support.api import counts, turn
from tests.support.archives import restored
from tests.support.conversations import holding, notes
from tests.support.released import ENTRY, FORGOTTEN, KEPT, MIRRORED, MISREAD, NOTE, SECRETS, ZOO


def made_by_the_release(name):
    return gzip.decompress((Path(__file__).parent / "released" / f"{name}.gz").read_bytes())


@pytest.fixture(params=["store", "export"])
async def upgraded(request, new_database, make_api, settings, clock):
    address = await new_database("template0")
    if request.param == "store":
        where = address.arguments
        command = [programs_folder(settings) / "bin" / "psql", "-v", "ON_ERROR_STOP=1", "-h"]
        command += [where["host"][0], "-p", str(where["port"]), "-U", where["user"]]
        await asyncio.to_thread(
            subprocess.run,
            [*command, where["database"]],
            input=made_by_the_release("store.sql"),
            capture_output=True,
            check=True,
        )
    assert await schema.migrate(address)
    async with Database(address) as database:
        api = make_api(database=database, clock=clock)
        if request.param == "export":
            await restored(api, made_by_the_release("export.jsonl"))
        await api.drain()
        assert await api.sql("SELECT kind, error FROM jobs") == []
        yield api


def only_fields_of(old, new):
    """A later release may add fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: only_fields_of(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(only_fields_of, old, new))
    return new


async def test_it_opens_whole_and_loses_only_its_secrets(upgraded):
    before = json.loads(made_by_the_release("shown.json"))
    assert only_fields_of(before, await released.shown(upgraded)) == before
    assert (await upgraded.best("squash walrus"))["id"] == "n:2"
    dump = (await upgraded.dump()).lower()
    assert [secret for secret in SECRETS if secret.lower()[-12:] in dump] == []
    pinned = await upgraded.listed(kinds="fact", pinned=True, **ZOO)
    assert [m["text"] for m in pinned] == ["We use Databricks with [redacted] for the warehouse."]
    found = await upgraded.best("sqlcmd narwhal", **ZOO)
    assert found["text"] == "Run sqlcmd -S db -U sa -P [redacted] for the narwhal"


async def test_a_resend_doubles_nothing_and_brings_nothing_back(upgraded):
    api = upgraded
    before = await api.episodes(), (await api.get("/api/status"))["memories"]
    for session in ("kept", "a fork"):
        assert counts(await api.ingest(*KEPT, session_id=session, **ZOO)) == (0, 0, 4, 0)
    for session in ("forgotten", "another fork"):
        assert counts(await api.ingest(*FORGOTTEN, session_id=session, **ZOO)) == (0, 0, 0, 4)
    for session in ("misread", "its fork"):
        assert counts(await api.ingest(*MISREAD, session_id=session, **ZOO)) == (0, 0, 3, 1)
    for path, body in (("remember", NOTE), ("remember", MIRRORED), ("timeline", ENTRY)):
        assert (await api.post(f"/api/{path}", **body))["outcome"] == "unchanged"
    await restored(api, made_by_the_release("export.jsonl"))
    await api.drain()
    assert (await api.episodes(), (await api.get("/api/status"))["memories"]) == before
    assert not any("Kafka" in text for text in await holding(api, **ZOO))

    grown = KEPT[1] | {"errors": [*KEPT[1]["errors"], "E_NEW"]}
    assert counts(await api.ingest(grown, session_id="kept", **ZOO)) == (0, 1, 0, 0)
    [stored] = [episode for episode in await api.episodes() if episode["turn_id"] == "t102"]
    assert (len(stored["parts"]), len(stored["errors"])) == (2, 2)


async def test_its_edits_and_pins_hold(upgraded):
    assert "The flaky test is test_login." in await notes(upgraded, **ZOO)
    assert not any("Sundays" in text for text in await holding(upgraded, **ZOO))
    await upgraded.post("/forget/ids", ids=[await released.holding(upgraded, "note", "wiped")])
    await upgraded.drain()
    assert not any("Sundays" in m["text"] for m in await upgraded.listed(kinds="note,fact", **ZOO))


async def test_its_turns_are_relabelled_and_what_came_of_a_programs_words_goes(upgraded):
    assert "attic" in made_by_the_release("store.sql").decode()
    misread = [turn for turn in await upgraded.episodes() if turn["session_id"] == "misread"]
    assert [turn["user"] for turn in misread] == ["Always feed the otters first.", "", "Count them"]
    assert misread[1]["parts"][0]["kind"] == "plan"
    assert "Always feed the otters first." in await notes(upgraded, **ZOO)
    assert not any("Memcached" in text for text in await holding(upgraded, **ZOO))
    dump = await upgraded.dump()
    assert [word for word in ("attic", "Parallax", "okapis", "by hook") if word in dump] == []


async def test_importing_again_applies_the_rules_that_an_upgrade_does_not(api):
    said = turn(1, "I ran npm publish --otp 493817 for the walrus", "It is out.")
    await api.ingest(said | {"user": "placeholder"}, parser_version=1)
    # The released rules left this code in, and the surest of today's do too.
    await api.sql(
        "UPDATE episodes SET parts = jsonb_set(parts, '{0,1}', to_jsonb($1::text))", said["user"]
    )
    assert counts(await api.ingest(said, parser_version=3)) == (0, 1, 0, 0)
    assert await api.prompts() == ["I ran npm publish --otp [redacted] for the walrus"]
