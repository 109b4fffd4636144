import gzip
import json
import re
import stat
from contextlib import AsyncExitStack

import pytest
from markdown_it import MarkdownIt

from afterword.db.connection import Database
from afterword.lifecycle.archive import lines
from tests.support import briefings
from tests.support.api import counts, ids, turn
from tests.support.archives import exported, restored
from tests.support.conversations import holding, say
from tests.support.everything import fill, rows_of, tables, tables_in_use
from tests.support.loops import arm, listed
from tests.support.routines import NAME, PROJECT, dreamed, released, skills

NOT_EXPORTED = {
    "alembic_version": "the schema's",
    "users": "its keys are in the header",
    "tokens": "credentials, of one server",
    "llm_spend": "the server's",
    "retrievals": "a week's recalls, which only wait for feedback",
    "distil_batches": "a day's leases, of one server",
    "jobs": "queued again",
    **dict.fromkeys(["passages", "passage_terms", "passage_vectors"], "made again"),
    **dict.fromkeys(["term_counts", "passage_counts"], "made again"),
}
# These columns are left out: those that are numbered anew, or that a line holds otherwise.
IMPLIED = {"user_id", "memory_id", "id", "intention_id", "skill_id", "marks", "aims", "kind"}
IMPLIED |= {"hook_digest", "text_digest"}


@pytest.fixture
async def elsewhere(new_database, make_api, clock):
    """Gives a function that makes the API of another store."""
    async with AsyncExitStack() as stack:

        async def make():
            database = await stack.enter_async_context(Database(await new_database()))
            return make_api(database=database, clock=clock)

        yield make


async def seen(api, user="default"):
    """Returns all that the API shows of the user's memory."""
    kinds = "episode,note,web,fact,timeline,summary"
    every = ids(await api.get(f"/api/list/{user}", kinds=kinds, max_level=4, limit=1000))
    shown = {"memories": await api.post("/api/fetch", ids=every, use=False, user_id=user)}
    for path in ("facts?history=true", "intentions?status=all", "skills", "projects"):
        reply = await api.http.get(f"/api/{path}{'&' if '?' in path else '?'}user_id={user}")
        shown[path] = reply.raise_for_status().json()
    for intention in shown["intentions?status=all"]["results"]:
        intention["cues"] = [cue | {"id": None} for cue in intention["cues"]]
    recalled = await api.recall("squash walrus", user_id=user, include_diagnostics=True)
    assert any(result["diagnostics"]["lesson"] for result in recalled["results"])
    shown["recall"] = [(result["id"], round(result["score"], 2)) for result in recalled["results"]]
    return shown | {"board": await api.board(project=PROJECT, user_id=user)}


async def test_a_restored_store_is_the_same_in_every_table_and_through_every_door(timed, elsewhere):
    await fill(timed)
    await timed.sql("DELETE FROM llm_spend")
    await timed.sql("DELETE FROM distil_batches")
    assert await tables_in_use(timed) >= await tables(timed) - NOT_EXPORTED.keys()
    file, other = await exported(timed), await elsewhere()
    assert not (await restored(other, file, dry_run=True))["present"]
    assert await tables_in_use(other) == {"alembic_version"}
    reply = await restored(other, file)
    assert (reply["ids_kept"], reply["redacted"], reply["restored"]["skill"]) == (True, 0, 1)
    await other.drain()
    ours, theirs = await rows_of(timed, "default"), await rows_of(other, "default")
    for table in ours.keys() - {"retrievals"}:
        assert len(theirs[table]) == len(ours[table]), table
    assert await seen(other) == await seen(timed)
    assert (await other.get("/api/memory/n:2"))["pinned"]
    assert await dreamed(other) == await dreamed(timed), "it is not drafted a second time"
    assert counts(await other.ingest(turn(11, "the doomed turn"))) == (0, 0, 0, 1)
    assert counts(await other.ingest(turn(10, "Look the walrus up"))) == (0, 0, 1, 0)

    before = await rows_of(other, "default")
    for again in (file, await exported(other)):
        assert (await restored(other, again))["restored"] == {}
    after = await rows_of(other, "default")
    assert {table for table in after if after[table] != before[table]} <= {"turn_identities"}

    # Hashes are salted with the user, and this one has another name.
    await restored(other, file, user_id="heir")
    await other.drain()
    assert await seen(other, "heir") == await seen(timed)
    await other.ingest(turn(99_999, "Our queue is Kafka."), project="other", user_id="heir")
    await other.drain()
    [fact] = (await other.get("/api/facts", project="other", user_id="heir"))["results"]
    assert len(fact["sources"]) == 2


async def test_the_format_has_every_column(api):
    shapes = [*lines.ORDER, *(s for line in lines.ORDER for s in line.nested.values())]
    columns = {shape.table: shape.columns() for shape in shapes if shape.table}
    computed = " ".join(sql for shape in shapes for sql in shape.computed.values())
    for table, names in await api.sql(
        """
        SELECT table_name, array_agg(column_name::text) FROM information_schema.columns
        WHERE table_schema = 'public' GROUP BY 1
        """
    ):
        if table in columns:
            assert set(names) - IMPLIED <= set(columns[table]), table
        else:
            assert table in NOT_EXPORTED or f"FROM {table}" in computed, table


async def test_a_file_of_version_1_opens(api, request):
    """The fixture is never written again."""
    file = request.path.with_name("version_1.jsonl").read_bytes()
    reply = await restored(api, file)
    assert sum(reply["restored"].values()) == file.count(b'"uuid":')
    assert "Valkey" in (await api.best("which cache do we use"))["text"]
    assert counts(await api.ingest(turn(11, "the doomed turn"))) == (0, 0, 0, 1)


async def test_a_file_of_version_2_opens(api, request):
    """The fixture is never written again."""
    await restored(api, request.path.with_name("version_2.jsonl").read_bytes())
    rule, *others = await briefings.items(api)
    assert (rule["text"], rule["confirmations"], len(others)) == (briefings.RULE, 2, 3)


async def test_triggers_are_restored(api, elsewhere):
    await briefings.briefed(api)
    other = await elsewhere()
    await restored(other, await exported(api))
    assert (await briefings.items(other))[0]["triggers"] == [briefings.TRIGGER]


async def test_a_damaged_file_is_refused_whole(api, request):
    file = request.path.with_name("version_1.jsonl").read_bytes()
    rows = file.splitlines(keepends=True)
    for damaged, cause in (
        *((file[:size], "cut off") for size in (len(rows[0]), len(file) // 2, -len(rows[-1]), -5)),
        *((file[:size], "cut off") for size in (0, 9, 60)),
        (gzip.compress(file), "gzipped"),
        (b'{"type": "user", "message": {}}', "use `import`"),
        (file.replace(b'"version":1', b'"version":4'), "newer afterword"),
        (b"".join(rows[:-2] + rows[-1:]), "lines were written"),
        (file + file, "one file at a time"),
        (
            file.replace(b'"memory_type":"Decision"', b'"memory_type":"Wish"'),
            r"line \d+: memory_type",
        ),
        (file.replace(b'"name":"shop-cut-release"', b'"name":"../x"'), "no skill's name"),
        (file.replace(b'"project_id":1', b'"project_id":77'), "the project 77"),
        (file.replace(b'"0 9 * * 1"', b'"never"'), "cron cue"),
        (b"".join([*rows[:4], rows[3], *rows[5:]]), "two memories"),
        (file.replace(b"Walrus", b"\xff"), "not UTF-8"),
    ):
        assert re.search(cause, (await restored(api, damaged, 422))["detail"]), cause
        assert await tables_in_use(api) == {"alembic_version"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_a_file_as_windows_saves_it(api, request, encoding):
    text = request.path.with_name("version_1.jsonl").read_text("utf-8")
    resaved = [json.dumps(json.loads(line), sort_keys=True) for line in text.splitlines()]
    reply = await restored(api, "\r\n\r\n".join(resaved).encode(encoding))
    assert reply["restored"]["episode"] == text.count('"kind":"episode"')


async def test_two_stores_become_one_and_what_was_forgotten_stays_so(timed, elsewhere, clock):
    laptop, server = timed, await elsewhere()
    for api in (laptop, server):
        await say(api, 1, "Our cache is Redis.", project="shop")
        await say(api, 2, "The password hint is walrus.", project="shop")
        await api.remember("Use tabs.", project="shop")
    await server.post("/forget/pattern", pattern="walrus")
    await say(laptop, 3, "An echidna is here.")
    await laptop.post("/forget/pattern", pattern="echidna")
    await say(server, 9, "We switched the cache to Valkey.", project="shop")
    await say(laptop, 5, "We switched the cache to Memcached.", project="shop")
    port, loop = await laptop.remember("Port 80"), await arm(laptop, "Split auth")

    reply = await restored(server, await exported(laptop))
    assert (reply["restored"]["episode"], reply["ids_kept"], reply["forgotten"]) == (1, False, 1)
    assert "walrus" not in await server.dump()
    assert len(await server.listed(kinds="note")) == 2
    assert await holding(server) == ["We switched the cache to Valkey."]
    assert len(await holding(server, history=True)) == 3
    await server.ingest({"id": "d3", "user": "An echidna is here."}, session_id="s3")
    assert "echidna" not in await server.dump()

    clock.advance(1)
    await laptop.request("PUT", f"/api/memory/{port}", content="Port 81")
    await laptop.post(f"/api/intentions/{loop}/close")
    await say(laptop, 5, "We switched the cache to Memcached.", "Done.", project="shop")
    assert (await restored(server, file := await exported(laptop)))["updated"] == 3
    note = await server.get(f"/api/memory/{(await server.best('port'))['id']}")
    assert (note["body"], note["revisions"][0]["body"]) == ("Port 81", "Port 80")
    assert await listed(server) == []

    await server.post("/forget/all", confirm="default")
    assert (await restored(server, file))["restored"] == {}
    assert (await restored(server, file, include_forgotten=True))["forgotten"] == 0
    assert await server.texts() == await laptop.texts()
    assert counts(await server.ingest((await resent(laptop)), session_id="s1shop")) == (0, 0, 1, 0)


async def resent(api):
    first = (await api.episodes())[0]
    return {"id": first["turn_id"], "at": first["at"], "user": first["user"]}


async def test_a_project_travels_alone_and_under_a_new_name(timed, elsewhere):
    await released(timed)
    await timed.post("/api/dream")
    await timed.remember("A private thought.")
    await say(timed, 1, "Our cache is Redis.", project=PROJECT)
    await say(timed, 2, "We switched the cache to Valkey.", project=PROJECT)
    await say(timed, 3, "Our private queue is Kafka.", project="private")
    await arm(timed, "A private loop", project="private")
    file, other = await exported(timed, project=PROJECT), await elsewhere()
    assert b"private" not in file
    assert "Did you mean" in (await timed.get("/api/export", project="shopp", status=404))["detail"]
    await restored(other, file, project="Example.com/new/name")
    [project] = (await other.get("/api/projects"))["results"]
    assert (project["name"], project["aliases"]) == ("example.com/new/name", [])
    assert await holding(other, project="name") == ["We switched the cache to Valkey."]
    assert [skill["name"] for skill in await skills(other)] == [NAME]

    whole = await exported(timed)
    assert "use `rename`" in (await restored(other, whole, 422, project="x"))["detail"]
    assert "it has" in (await restored(other, whole, 422, rename="nope=x"))["detail"]
    await restored(other, whole, rename=["private=mine", "shop=example.com/new/name"])
    assert await holding(other, project="mine") == ["Our private queue is Kafka."]

    early = await exported(timed, until="2026-03-03")
    assert b"Valkey" not in early
    await restored(other, early, user_id="past")
    assert await holding(other, user_id="past") == ["Our cache is Redis."]


async def test_a_secret_in_a_file_is_not_stored_and_nor_is_what_came_of_it(api, elsewhere):
    await say(api, 1, "Our cache is Redis. The deploy bot is PLACEHOLDER.")
    await api.ingest(turn(2, "Our queue is Kafka."))
    secret, other = "ghp_" + "a1B2" * 9, await elsewhere()
    file = re.sub(b"(?i)PLACEHOLDER", secret.encode(), await exported(api))
    assert (await restored(other, file))["redacted"] == 1
    assert secret.lower() not in (await other.dump()).lower()
    await other.drain()
    assert {"Our cache is Redis.", "Our queue is Kafka."} <= set(await holding(other))


async def test_the_pages_show_what_holds_and_keep_text_as_text(api):
    markup = "# Big <script>x</script> [a](https://b.example) ![c](d) `e` *f* _g_ a_b\n\n---\n1. h"
    await api.remember(markup, memory_type="Decision", project="shop", at="2026-03-01")
    await say(api, 1, "Our cache is Redis. Always squash commits before merging.", project="shop")
    await say(api, 5, "Yesterday we switched the cache to Valkey.", project="shop")
    await api.remember("Wears hats.")
    first, page = (await api.get("/api/export/pages"))["results"]
    assert (first["project"], page["project"], "hats" in page["markdown"]) == (None, "shop", False)
    html = MarkdownIt().render(page["markdown"])
    assert re.findall("<h2>(.*)</h2>", html) == ["Decisions", "Conventions", "Timeline"]
    assert set(re.findall(r"<(\w+)", html)) == {"h1", "h2", "p", "ul", "li", "strong", "br"}
    assert "[a](https://b.example) ![c](d) `e` *f* _g_ a_b" in html
    assert ("Valkey" in html, "Redis" in html) == (True, False)
    whole = await exported(api, format="Markdown")
    assert whole.decode() == f"{first['markdown']}\n{page['markdown']}"


async def test_the_commands(run, api, tmp_path):
    await api.remember("Use tabs.", project="a.example/shop")
    await api.remember("Wears hats.", project="a.example-shop")
    assert "Wrote 4 lines" in await run("export", "all.jsonl.gz")
    path = tmp_path / "all.jsonl.gz"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert b"Use tabs." in gzip.decompress(path.read_bytes())
    assert "Nothing was written" in await run("export", "all.jsonl.gz", ok=False)
    assert "No one project" in await run("export", "none", "--project", "nope", ok=False)
    output = await run("restore", "all.jsonl.gz", "--user", "heir", "--rename", "shop=new")
    assert "Restored 2 notes." in output
    assert len(await api.listed("heir", project="new")) == 1
    assert "Here already: 2." in await run("restore", "all.jsonl.gz")
    path.write_bytes(path.read_bytes()[:-40])
    assert "cut off" in await run("restore", "all.jsonl.gz", ok=False)
    assert "Wrote 2 pages" in await run("export", "--markdown", "pages")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["all.jsonl.gz", "pages"]
    assert len(list((tmp_path / "pages").iterdir())) == 2
    assert "Nothing was written" in await run("export", "--markdown", "pages", ok=False)
    assert "is a file" in await run("export", "--markdown", "all.jsonl.gz", ok=False)
    assert "Check `--user`" in await run("export", "empty.jsonl", "--user", "nobody", "--json")
    file = await exported(api)
    path.write_bytes(gzip.compress(file[:99]) + gzip.compress(file[99:]))
    assert "Here already: 2." in await run("restore", "all.jsonl.gz")
