import re

from afterword.text.gists import gist
from tests.support.api import turn
from tests.support.transcripts import Transcript

ACCOUNT = (
    "## Retries are in\n"
    + "- One more detail of the change.\n" * 40
    + "**Next steps**\n- Handle a 429.\n\n"
    + "Something in closing. " * 30
    + "Is that all?"
)


def worked():
    todos = [
        {"content": "Add the backoff", "status": "completed"},
        {"content": "Test the jitter", "status": "pending"},
    ]
    session = Transcript("retry").user("hi").assistant("Hello.")
    session.user("Make the webhook retry with backoff").tool("TodoWrite", {"todos": todos}, "ok")
    session.tool("Edit", {"file_path": f"{session.cwd}/src/hook.py"}, "ok")
    session.tool("Bash", {"command": "npm test"}, "Exit code 1\nno package.json", is_error=True)
    session.tool("Bash", {"command": "ls && uv run pytest -q | tail"}, "ok")
    session.tool("Bash", {"command": "git commit -am x"}, "ok").assistant(ACCOUNT)
    session.user("yes").assistant("Done.")
    return session.user("cheers").assistant("Any time.").user("what time is it?").assistant("Ten.")


async def test_the_handoff_has_the_request_the_ending_and_what_is_left_but_no_small_talk(api):
    session = worked()
    await api.post("/ingest", records=session.records)
    await api.ingest(turn(500, "hello?", "Hello."), session_id="idle", project=session.cwd)
    board = await api.board(directory=session.cwd)
    assert re.fullmatch(
        r"- e:2 User: Make the webhook retry with backoff\n"
        r"  Agent: Retries are in - One more .* … Next steps - Handle a 429\. .*\n"
        r"- e:3 User: yes\n  Agent: Done\.\n"
        r"Open todos: \[ \] Test the jitter\n"
        r"Changed files: src/hook\.py\n"
        r"Git: .* ran git commit, but no git push\.\n"
        r"\(3 more turns: `fetch` outlines the session retry\)\n",
        board[board.index("- e:") :],
    ), board
    small = await api.board(directory=session.cwd, max_tokens=450)
    assert len(small) < len(board)
    assert all(words in small for words in ("Make the webhook", "Next steps", "Test the jitter"))


async def test_after_a_compaction_the_hook_gives_the_session_its_own_work(machine, api, run):
    session = worked()
    await machine.hook("PreCompact", session)
    assert await machine.hook("SessionStart", session, source="resume") == {}
    output = await machine.hook("SessionStart", session, source="compact")
    board = output["hookSpecificOutput"]["additionalContext"]
    assert "before the compaction\n- e:2 User: Make the webhook" in board
    assert "\nCommands that worked: `uv run pytest -q`\n" in board
    assert (await run("board", "-p", "*", "--compacted", "retry")).strip() == board.strip()
    assert await run("board", "--as-of", "2020-01-01") == "The board is empty.\n"
    await api.get("/context", compacted=True, status=422)
    assert "no such session" in await run("board", "-p", "*", "--compacted", "ret", ok=False)


async def test_todos_that_the_work_went_past_say_so_and_scratch_files_come_last(api):
    session = worked().user("Now cover the jitter with a test")
    for path in (
        f"/srv/{'tree' * 30}/test_hook.py",
        "/tmp/notes.md",
        f"{session.cwd}/.context/plan.md",
    ):
        session.tool("Write", {"file_path": path}, "ok")
    await api.post("/ingest", records=session.assistant("Covered.").records)
    board = await api.board(directory=session.cwd)
    assert "Open todos: [ ] Test the jitter (not updated after e:2)\n" in board
    assert "Changed files: src/hook.py, …/test_hook.py and 2 more\n" in board


async def test_a_session_without_typed_words_says_whose_its_title_is(api):
    edit = {"changed_files": ["a.py"]}
    await api.ingest(turn(1, "[attachment: rate plan.md]", "All done.", **edit), session_id="a")
    notice = turn(2, "Continue from where you left off.", "Finished.", **edit)
    await api.ingest(notice, session_id="b")
    assert [session["title"] for session in (await api.get("/api/sessions"))["results"]] == [
        "Agent: Finished.",
        "[attachment: rate plan.md] — Agent: All done.",
    ]


def test_a_reply_in_short_has_no_markup_and_no_stump_of_a_sentence():
    table = "| Task | State |\n|---|---|\n| [a.md](/srv/shop/docs/a.md:4) | done |"
    link = "See [the PR](https://git.example/1)"
    assert gist(f"{table}\n{link}", 200) == f"Task, State. a.md, done. {link}"
    verdict = "The scan is over and it found no secret at all, so I went on with" + " more" * 40
    assert gist(f"{verdict}.", 70) == f"{verdict[:65]}…"
    assert gist(f"{verdict} of it?", 70).endswith("more of it?")


async def test_the_command_lists_sessions_and_outlines_one(api, run):
    await api.post("/ingest", records=worked().records)
    listed = await run("sessions", "--file", "hook.py", "-p", "*")
    assert (
        "5 turns  retry\n  Asked: Make the webhook retry with backoff\n  Ended: Retries" in listed
    )
    assert await run("sessions", "--since", "last week", "-p", "*") == "No sessions.\n"
    outline = await run("sessions", "retry")
    assert "  Todos: [ ] Test the jitter\n  Changed: src/hook.py\n" in outline
    assert re.findall(r"^e:\d", outline, re.MULTILINE) == [f"e:{n}" for n in range(1, 6)]
