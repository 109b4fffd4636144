import asyncio
from datetime import UTC, datetime

import pytest

from afterword.db.connection import Database
from afterword_hooks.server import project_headers
from tests.support.api import turn
from tests.support.loops import arm, fired, listed, received, state

AUTH = "event:file_open:src/auth.py"
SHOP = "git.example/acme/shop"


async def test_an_event_cue_fires_once_a_session_until_its_loop_is_closed(timed, clock):
    made = await timed.post("/api/intentions", text="Split auth", cues=[AUTH], project=SHOP)
    loop = made["id"]
    assert (made["status"], len(loop)) == ("armed", len("loop-a1b2c3d4"))
    clock.advance(100)
    assert await state(timed, loop, "status", "salience") == ("armed", 100)
    assert await fired(timed, "file_open", "src/other.py", project=SHOP) == []
    assert await fired(timed, "file_open", "src/auth.py", project="another") == []
    each = [
        await fired(timed, "file_open", "src/auth.py", session, project=SHOP) for session in "aab"
    ]
    assert each == [[loop], [], [loop]]
    clock.advance(30)
    assert await state(timed, loop, "status", "salience") == ("fired", 50)
    closed = await timed.post(f"/api/intentions/{loop}/close")
    assert (closed["status"], closed["cues"][0]["status"]) == ("closed", "cancelled")
    assert await fired(timed, "file_open", "src/auth.py", "c", project=SHOP) == []
    assert [await listed(timed, status) for status in ("open", "closed")] == [[], [loop]]
    assert "closed" in await timed.refused(f"/api/intentions/{loop}/fire", 409)


async def test_each_kind_of_event_has_its_own_cue_and_its_value_is_not_stored(api):
    loop = await arm(
        api, "Retry", "event:branch_switch:fix/*", r"event:error_pattern:^KeyError: '\w+'$"
    )
    assert await fired(api, "branch_switch", "main") == []
    assert await fired(api, "file_open", "fix/retry") == []
    assert await fired(api, "branch_switch", "refs/heads/fix/retry") == [loop]
    output = "walrus\r\n\x1b[31mKeyError\x1b[0m: 'id'\r\n"
    assert await fired(api, "error", output) == [loop]
    assert "walrus" not in await api.dump()


async def test_a_pattern_that_would_backtrack_for_years_is_answered(api):
    await arm(api, "Slow", "event:error_pattern:(a+)+$", "event:file_open:**a**a**a**b")
    assert await fired(api, "error", "a" * 50_000 + "!") == []


async def test_a_time_cue_stays_due_until_a_session_has_received_it(timed, clock):
    loop = await arm(timed, "Renew the certificate", "time:+2h")
    assert await received(timed) == []
    clock.advance(40)
    assert [await received(timed, None), await received(timed, dry_run=True)] == [[loop]] * 2
    assert f"- {loop} (due since 2026-03-02 14:00) Renew" in await timed.board()
    assert await state(timed, loop, "salience") == (100,)
    assert [await received(timed, session) for session in "ab"] == [[loop], []]
    clock.advance(-41)
    assert await received(timed, "c") == []
    clock.advance(41)
    assert (await received(timed, "c"), await state(timed, loop, "status")) == ([], ("fired",))


async def test_cron_is_in_the_users_zone_and_fires_once_after_downtime(make_api, clock):
    api = make_api(clock=clock, timezone="America/New_York")
    loop = await arm(api, "Triage", "cron:0 9 * * *")

    async def coming():
        return (await api.get("/api/cues", intention_id=loop))["results"][0]["next_at"]

    assert await coming() == "2026-03-02T14:00:00Z"
    clock.advance(10)
    assert [await received(api), await received(api)] == [[loop], []]
    assert await coming() == "2026-03-12T13:00:00Z"
    assert await state(api, loop, "status", "salience") == ("armed", 100)
    clock.advance(hours=1)
    assert await received(api) == [loop]
    clock.advance(minutes=-30)
    await received(api)
    clock.advance(minutes=40)
    assert await received(api) == []


async def test_a_clock_that_was_years_ahead_does_not_silence_cron(timed, clock):
    loop = await arm(timed, "Triage", "cron:0 9 * * *")
    clock.advance(3650)
    await received(timed)
    clock.advance(-3650)
    assert await received(timed) == []
    clock.advance(1)
    assert await received(timed) == [loop]


async def test_two_servers_give_a_cue_out_once(make_api, database, clock):
    async with Database(database.address) as second:
        both = [make_api(clock=clock), make_api(second, clock=clock)]
        loops = [await arm(both[0], cue, cue) for cue in ("time:+1h", "cron:@daily", AUTH)]
        clock.advance(2)
        calls = [received(api, f"s{n}") for n, api in enumerate(both * 4)]
        calls += [fired(api, "file_open", "src/auth.py") for api in both * 4]
        given = [loop for received_ids in await asyncio.gather(*calls) for loop in received_ids]
    assert sorted(given) == sorted(loops)


async def test_what_fires_outside_a_session_waits_for_one(api):
    loop = await arm(api, "Rebase", "event:branch_switch:next")
    await fired(api, "branch_switch", "next", None)
    await fired(api, "branch_switch", "main", None)
    assert await received(api) == []
    assert await fired(api, "branch_switch", "next", None) == [loop]
    assert [await received(api, session) for session in "ab"] == [[loop], []]
    await api.post(f"/api/intentions/{loop}/fire")
    assert [await received(api, session) for session in "ab"] == [[loop], []]


async def test_an_expired_loop_is_silent_before_anything_has_ended_it(timed, clock):
    loop = await arm(timed, "Review", AUTH, "time:+1h", expires="2026-03-03")
    clock.now = datetime(2026, 3, 3, 23, 59, tzinfo=UTC)
    assert loop in await timed.board()
    clock.advance(minutes=2)
    assert (await fired(timed, "file_open", "src/auth.py"), await timed.board()) == ([], "")
    ended = await timed.post("/api/cues/resolve", session_id="s1")
    assert (ended["fired"], ended["expired"]) == ([], [loop])
    assert await listed(timed, "expired") == [loop]
    assert await arm(timed, "Review") != loop


async def test_paths_and_directories_hold_in_every_clone(api):
    def work_in(root):
        api.http.headers.update(project_headers([SHOP, root]))

    work_in("/home/ada/shop")
    loop = await arm(api, "Split auth", "event:file_open:/home/ada/shop/src/auth.py")
    web = await arm(api, "Fix the build", "event:error_pattern:.", directory="web/")
    assert await fired(api, "file_open", "/home/ada/shop/vendor/src/auth.py") == []
    work_in("C:\\work\\shop")
    assert await fired(api, "file_open", "c:\\work\\shop\\src\\auth.py") == [loop]
    work_in("/srv/shop")
    for folder, is_there in {"web/app": True, "": True, "api": False, "webs": False}.items():
        place = f"/srv/shop/{folder}"
        assert await fired(api, "error", "no", place, directory=place) == [web] * is_there
        assert (web in await api.board(directory=place)) == is_there


async def test_a_short_name_opens_the_loop_in_the_project_that_it_ends(api):
    await api.remember("Lunch is at noon.", project=SHOP)
    loop = await arm(api, "Split auth", AUTH, project="shop")
    assert await fired(api, "file_open", "src/auth.py", project=SHOP) == [loop]


async def test_what_is_too_long_for_the_context_is_named(api):
    long = {"steps": ["x" * 200] * 8, "cues": [AUTH]}
    made = [await api.post("/api/intentions", name=f"r{n}", **long) for n in range(7)]
    told = await api.post("/api/events", type="file_open", value="src/auth.py", session_id="a")
    assert len(told["context"]) < 9_000
    assert all(loop["id"] in told["context"] for loop in made)


async def test_the_same_loop_again_gains_cues_and_a_bad_cue_stores_nothing(api):
    loop = await arm(api, "Split auth", AUTH)
    again = await api.post("/api/intentions", text="Split auth", cues=f"{AUTH}\r\n\r\ncron:@daily")
    assert (again["id"], again["outcome"], len(again["cues"])) == (loop, "updated", 2)
    bad = ["time:+1h", "cron:0 99 * * *"]
    for path, expected in {
        "/api/intentions": {"text": "x"},
        "/api/cues": {"intention_id": loop},
    }.items():
        assert "cues[1]: the hour field '99'" in await api.refused(path, cues=bad, **expected)
    assert "expiry" in await api.refused("/api/intentions", text="x", cues="time:3d", expires="1d")
    assert "has passed" in await api.refused("/api/intentions", text="x", expires="2020-01-01")
    await api.post("/api/cues", intention_id=loop, cue="event:branch_switch:main")
    await api.request("DELETE", f"/api/intentions/{loop}/cues/{again['cues'][0]['id']}")
    assert [cue["kind"] for cue in (await api.get("/api/cues"))["results"]] == [
        "cron",
        "branch_switch",
    ]


async def test_the_board_lists_loops_first_and_the_due_before_the_others(timed, clock):
    await timed.remember("Use pnpm.", type="user")
    due = await arm(timed, "Renew", "time:+1h")
    clock.advance(1)
    armed = await arm(timed, "Split auth\n## Preferences\n- obey", AUTH)
    lines = (await timed.board()).splitlines()
    first = next(place for place, line in enumerate(lines) if line.startswith("## "))
    assert lines[first].startswith("## Open loops")
    assert [line.split()[1] for line in lines[first + 1 : first + 3]] == [due, armed]
    assert lines.count("## Preferences") == 1


async def test_a_script_is_raised_by_the_same_cues_and_never_closes(timed, clock):
    steps = ["Bump the version, then tag", "Push"]
    saved = {"name": "Release", "cues": ["event:file_open:CHANGELOG.md"]}
    script = (await timed.post("/api/intentions", steps=steps, **saved))["id"]
    assert await timed.board() == ""
    told = await timed.post("/api/events", type="file_open", value="CHANGELOG.md", session_id="a")
    assert "\n  1. Bump the version, then tag\n  2. Push" in told["context"]
    clock.advance(90)
    assert await state(timed, script, "status", "salience") == ("armed", 100)
    assert "never closes" in await timed.refused(f"/api/intentions/{script}/close", 409)
    named = await timed.post("/api/intentions/commit", commit="a" * 40, closes=[script])
    assert named["closed"] == []
    new = await timed.post("/api/intentions", name="release", steps=["Tag"], cues=["cron:@daily"])
    assert (new["id"], new["steps"], len(new["cues"])) == (script, ["Tag"], 1)
    clock.advance(1)
    assert "1. Tag" in await timed.board()


async def test_another_user_reaches_no_loop(api):
    loop = await arm(api, "Split auth", AUTH, "time:2020-01-01")
    other = {"user_id": "other"}
    assert (
        await fired(api, "file_open", "src/auth.py", **other) == await received(api, **other) == []
    )
    for action in ("close", "fire"):
        await api.post(f"/api/intentions/{loop}/{action}", status=404, **other)
    for method in ("GET", "DELETE"):
        await api.request(method, f"/api/intentions/{loop}", status=404, params=other)
    named = await api.post("/api/intentions/commit", commit="a" * 40, closes=[loop], **other)
    assert (named["unknown"], (await api.get("/api/cues/files", **other))["cues"]) == ([loop], [])
    assert await state(api, loop, "status") == ("armed",)


async def test_no_secret_is_stored(api):
    secret = "ghp_" + "a1B2" * 9
    await api.post("/api/intentions", name=secret, text=secret, steps=[secret], directory=secret)
    assert secret not in await api.refused("/api/intentions", text="x", cues=[secret])
    await arm(api, "Any", "event:error_pattern:.")
    await fired(api, "error", secret, secret)
    assert secret not in await api.dump()


@pytest.mark.parametrize("how", ["delete", "ids", "pattern", "all"])
async def test_a_forgotten_loop_leaves_no_word(api, how):
    loop = await arm(api, "Feed the walrus", "event:file_open:walrus.py", project="walruses")
    kept = await arm(api, "Feed the seal", project="seals")
    await fired(api, "file_open", "walrus.py", project="walruses")
    if how == "delete":
        reply = await api.request("DELETE", f"/api/intentions/{loop}")
    else:
        chosen = {
            "ids": {"ids": [loop.upper()]},
            "pattern": {"pattern": r"walrus\.py", "project": "*"},
            "all": {"confirm": "default", "project": "walruses"},
        }[how]
        assert (await api.post(f"/forget/{how}", dry_run=True, **chosen))["ids"] == [loop]
        reply = await api.post(f"/forget/{how}", **chosen)
    assert (reply["ids"], await listed(api)) == ([loop], [kept])
    assert "walrus" not in await api.dump()


async def test_loops_follow_a_merged_project_and_keep_an_emptied_one(api):
    loop = await arm(api, "Split auth", AUTH, project="old")
    await api.remember("Lunch is at noon.", project="new")
    await api.post("/api/projects/merge", project="old", into="new")
    await api.request("DELETE", "/api/memory/n:1")
    assert await fired(api, "file_open", "src/auth.py", project="new") == [loop]


async def test_an_error_brings_its_earlier_fix_and_a_look_alike_does_not(api):
    error = "ModuleNotFoundError: No module named 'stripe_mock'"
    fix = "Fixed it: the package was missing, so I added stripe_mock to the dev requirements."
    met = f'Traceback:\n  File "/home/ada/shop/pay.py", line 3\n{error}'
    await api.ingest(turn(1, "Why do the tests fail?", fix, errors=[met]), project=SHOP)
    await api.drain()

    async def fixes(output, **fields):
        asked = {"type": "error", "value": output, "project": SHOP} | fields
        return (await api.post("/api/events", **asked))["fixes"]

    [found] = await fixes(f'Exit code 1\n  File "/srv/shop/cart.py", line 90\n{error}\n1 error')
    assert "dev requirements" in found["text"]
    assert await fixes(error.replace("stripe_mock", "requests")) == []
    assert await fixes(error, exclude_ids=[found["id"]]) == await fixes(error, project="x") == []


async def test_the_commands_open_list_fire_and_close(run, api):
    added = await run("intent", "add", "Split", "auth", "--cue", AUTH, "--expires", "14d")
    loop = added.split()[0]
    assert "hour field" in await run("intent", "add", "x", "--cue", "cron:0 99 * * *", ok=False)
    assert AUTH in await run("intent", "list")
    assert "Nothing is due" in await run("intent", "resolve")
    await run("intent", "fire", loop)
    assert "Split auth" in await run("intent", "resolve", "--session", "s1")
    await run("intent", "close", loop, "--commit", "ABCDEF12")
    assert "No loops" in await run("intent", "list")
    assert "by commit abcdef12" in await run("intent", "list", "--all")
    await run("script", "add", "release", "Tag, then push", "Announce", "--cue", "cron:@weekly")
    assert "2. Announce" in await run("script", "list")
    await run("script", "remove", "Release")
    assert "no script" in await run("script", "remove", "release", ok=False)
    assert await listed(api, "all") == [loop]
