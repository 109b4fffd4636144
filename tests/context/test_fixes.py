"""Errors that were met before."""

import pytest

from afterword.capture.turns import Part
from afterword.extraction.english.remedies import remedy_in
from afterword.text.error_lines import telling_lines
from tests.support.api import turn

LACKING = "Exit code 1\nerror: Cannot find module '@shop/core' from '/home/ada/shop/src/pay.ts'"
BUILT = [
    ("command", "bun test"),
    ("error", LACKING),
    ("command", "ls node_modules"),
    ("reply", "The workspace needs a build first."),
    ("command", "cd /home/ada/shop && bun run build 2>&1 | tail -5"),
    ("command", "git push"),
]


def keys(output):
    return [line.key for line in telling_lines(output)]


def test_an_error_is_its_line_without_what_varies():
    first = "web:test: 10:02:11 fatal: cannot lock '/srv/a/.git/index.lock' after 30ms (pid 7)"
    again = "Exit code 128\n\x1b[31m23:59:00 fatal: cannot lock '/b/index.lock' after 2s (pid 81)"
    assert keys(first) == keys(again) == ["fatal cannot lock index lock after"]
    generic = (
        'Exit code 1\nerror: script "test" exited with code 1\nFound 3 errors.\n(fail) it is not'
    )
    assert keys(f"{generic}\ncat: a.py: No such file or directory") == []


@pytest.mark.parametrize(
    ("after", "steps"),
    [
        (
            [("command", "NODE_PATH=lib bun test")],
            ["`NODE_PATH=lib bun test` (with `NODE_PATH=lib`)"],
        ),
        ([("command", "bun install"), ("error", "Exit code 1")], None),
        ([("command", "bun install"), ("reply", "It still breaks.")], None),
        ([("reply", "That is unrelated."), ("command", "bun run build")], None),
        (
            [("reply", "The missing module is a pre-existing failure, because it is not built.")],
            None,
        ),
        ([("command", "rm -rf node_modules && bun install")], None),
        ([("command", "bun test src/other")], None),
    ],
)
def test_only_a_command_that_got_past_the_error_is_a_remedy(after, steps):
    [line] = telling_lines(LACKING)
    remedy = remedy_in([Part(*part) for part in (*BUILT[:2], *after)], line)
    assert (remedy and remedy.steps) == steps


def test_a_misused_command_is_mended_and_a_complaint_about_code_is_not():
    def remedy(output):
        said = "The linter requires that a returned error is checked."
        parts = [("command", "wrap bun run test"), ("error", output), ("command", "bun run test")]
        return remedy_in([Part(*p) for p in (*parts, ("reply", said))], *telling_lines(output))

    assert remedy("error: unknown subcommand 'bun'").steps == ["`bun run test` (without `wrap`)"]
    assert remedy("pay.go:12:3: the returned error is not checked") is None


def test_a_command_that_keeps_the_refused_option_is_no_remedy():
    output = "error: unexpected argument '-C' found"
    parts = [("command", "git -C /a push"), ("error", output), ("command", "git -C /a push -u")]
    assert remedy_in([Part(*part) for part in parts], *telling_lines(output)) is None
    mended = [Part(*part) for part in (*parts, ("command", "git push /a"))]
    assert remedy_in(mended, *telling_lines(output)).steps[0].startswith("`git push /a`")


def test_a_folder_is_blamed_only_if_the_error_is_in_it_again():
    said = "Those failures come from `build/old/`, which the runner reads too."
    met = LACKING.replace("src", "build/old")
    parts = [Part(*part) for part in (BUILT[0], ("error", met), ("reply", said))]
    assert remedy_in(parts, *telling_lines(met)).remark == said
    assert remedy_in(parts, *telling_lines(LACKING)) is None


async def fixes(api, output, **fields):
    return (await api.post("/api/events", type="error", value=output, **fields))["fixes"]


async def test_an_earlier_turn_gives_what_worked_and_counts_as_recurring(api, run):
    parts = [{"kind": kind, "text": text} for kind, text in BUILT]
    met = turn(1, "Run the tests", parts=parts)
    await api.ingest(met, session_id="first")
    again = LACKING.replace("/home/ada/shop/src/pay.ts", "/srv/clone/cart.ts")

    [fix] = await fixes(api, again, session_id="second")
    assert fix["text"].endswith("a build first.” It got past it by running `bun run build`.")
    assert await fixes(api, again.replace("core", "mail")) == await fixes(api, "Exit code 1") == []
    assert await fixes(api, again, session_id="first") == []
    assert await fixes(api, again, as_of=turn(0, "")["at"]) == []

    assert (await api.get("/api/errors"))["results"] == []
    await api.ingest(turn(2, "And here?", errors=[again]), session_id="second")
    assert "2 sessions, last in e:2  error: Cannot find module" in await run("stats")
    assert "sessions" not in (await fixes(api, again))[0]["text"]
    await api.ingest(turn(3, "And now?", errors=[again]), session_id="third")
    assert "At least 3 sessions have met it" in (await fixes(api, again))[0]["text"]


async def test_a_trap_that_quotes_the_error_hands_it_to_the_note_that_replaces_it(api):
    text = 'If git says "failed to write commit object", restart the signing agent.'
    old = await api.remember(text, tags=["pitfall"])
    error = "Exit code 128\nfatal: failed to write commit object to disk"
    assert [fix["id"] for fix in await fixes(api, error)] == [old]
    new = await api.remember("Unlock the vault instead.", supersedes=old)
    assert [fix["id"] for fix in await fixes(api, error)] == [new]


async def test_a_rule_counts_only_if_it_quotes_the_error_and_a_placeholder_stands_for_a_hash(api):
    error = "Exit code 128\nfatal: unable to open pack 4be91c07d2aa"
    await api.remember("A fatal fault leaves us unable to open a pack.", tags=["rule"])
    rule = 'Fetch by `make sync`, or git says "unable to open pack <hash>".'
    quoting = await api.remember(rule, tags=["rule"])
    assert [fix["id"] for fix in await fixes(api, error)] == [quoting]


async def test_a_trap_is_not_brought_by_words_that_any_trap_has(api):
    trap = await api.remember(
        "All builds fail with an error if the disk is full.", tags=["pitfall"]
    )
    assert await fixes(api, "Exit code 1\nerror: all failed") == []
    assert [fix["id"] for fix in await fixes(api, "error: disk is full")] == [trap]


async def test_a_short_quote_counts_if_it_is_all_that_the_line_says(api):
    note = await api.remember('On "unknown subcommand bun", run it without the wrapper.')
    assert [fix["id"] for fix in await fixes(api, "error: unknown subcommand 'bun'")] == [note]
    assert await fixes(api, "error: unknown subcommand bun in the walrus manifest") == []


async def test_a_command_that_the_user_gave_is_the_fix(api):
    error = "Exit code 128\nfatal: unable to open pack 4be91c07d2aa"
    said = [
        ("command", "git commit -m x"),
        ("error", error),
        ("aside", "try git repack -ad, it is the old bug"),
        ("command", "git repack -ad"),
    ]
    parts = [{"kind": kind, "text": text} for kind, text in said]
    await api.ingest(turn(1, "Commit it", parts=parts), session_id="first")
    [fix] = await fixes(api, error, session_id="second")
    assert "the user said “try git repack" in fix["text"]
    assert fix["text"].endswith("The agent got past it by running `git repack -ad`.")


@pytest.mark.parametrize(
    ("prompt", "ran", "is_fix"),
    [
        ("you can check it all with `bun run gate`, which loads the keys", ["bun run gate"], True),
        ("now do `bun run gate`", ["bun run gate"], False),
        ("you can open it with `gh pr create`", ["gh pr create"], False),
        ("you can check it all with `bun run gate`", ["bun run gate", "Exit code 1"], False),
    ],
)
async def test_the_users_next_prompt_may_give_the_fix(api, prompt, ran, is_fix):
    error = "Exit code 1\nerror: Missing WALRUS_URL or WALRUS_HOST"
    excuse = "The WALRUS_URL errors are from missing variables on this host, which is expected."

    def parts(*pairs):
        return [{"kind": kind, "text": text} for kind, text in pairs]

    met = parts(("command", "bun run e2e"), ("error", error), ("final", excuse))
    told = parts(("reply", "On it."), *zip(("command", "error"), ran, strict=False))
    await api.ingest(turn(1, "Test it", parts=met), turn(2, prompt, parts=told), session_id="first")
    found = [fix["text"] for fix in await fixes(api, error, session_id="second")]
    assert [text.endswith("by running `bun run gate`.") for text in found] == [True] * is_fix
    assert await fixes(api, error, session_id="second", as_of=turn(1, "")["at"]) == []


async def test_the_statistics_say_how_many_recurring_errors_they_leave_out(api, run):
    errors = [f"Exit code 1\nfatal: the walrus_{name} pack is corrupt" for name in "abcdefghijkl"]
    for number in (1, 2):
        await api.ingest(turn(number, f"Try {number}", errors=errors), session_id=f"s{number}")
    assert len((await api.get("/api/errors"))["results"]) == 12
    printed = await run("stats")
    assert (printed.count("2 sessions, last"), "\n2 more, which" in printed) == (10, True)
