"""Made-up requests and damaged transcripts get no 500. FUZZ_EXAMPLES makes the runs longer."""

import asyncio
import copy
import json
import os
import subprocess
import sys

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.everything import fill
from tests.support.rollouts import Rollout
from tests.support.transcripts import three_turns

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "3"))
ANY_TEXT = st.text(st.characters() | st.sampled_from("\x00\ud83d\ufeff\r"), max_size=20)
ODD = st.sampled_from(["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "x" * 3000, 1e308])
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT | ODD,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(ANY_TEXT, inner, max_size=3),
    max_leaves=4,
)


async def test_schemathesis_finds_no_server_error(api, served, tmp_path):
    await fill(api)
    # These rows let a route with an id get past looking it up.
    (tmp_path / "schemathesis.toml").write_text(
        '[[operations]]\ninclude-path-regex = "^/api/memory/"\nexclude-method = "DELETE"\n'
        'parameters = { id = "n:2" }\n'
        '[[operations]]\ninclude-path-regex = "/forget/"\n'
        'headers = { X-Afterword-Project = "other" }\n'
    )
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json"]
    command += ["--checks=not_a_server_error", "--phases=fuzzing", "--mode=all", "--seed=1"]
    command += [f"--max-examples={EXAMPLES}", "--suppress-health-check=all", "--no-color"]
    # The routes without `/api` have the same handlers.
    command += ["--exclude-path-regex=^/(forget|recall|ingest|context)", "--request-timeout=120"]
    done = await asyncio.to_thread(
        subprocess.run,
        command,
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "*"},
        capture_output=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()[-6000:]
    assert len(served.paths) > 60 * EXAMPLES


def transcripts():
    claude = three_turns()
    claude.tool("Bash", {"command": "make"}, "Exit code 2\nE_77", is_error=True)
    claude.tool("WebFetch", {"url": "https://example.com", "prompt": "?"}, "A page.")
    claude.queued("And this.")
    found = [claude.records]
    for paginated in (True, False):
        codex = Rollout(paginated=paginated)
        codex.ask("Fix it.")
        codex.shell("make", "E_77", code=2)
        codex.patch("a.py")
        codex.answer("Done.")
        found.append(codex.records)
    messages = (("user", "<user_query>Fix it.</user_query>"), ("assistant", "Done."))
    return [
        *found,
        [{"role": r, "message": {"content": [{"type": "text", "text": t}]}} for r, t in messages],
    ]


def places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places(value[key])


def damaged(records, data):
    """Some values are replaced or gone, and a line may be torn."""
    records = copy.deepcopy(records)
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(records))
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = data.draw(ANY_JSON)
        if isinstance(holder, dict) and data.draw(st.integers(0, 4)) == 0:
            del holder[key]
    lines = list(map(json.dumps, records))
    torn = data.draw(st.integers(0, 4 * len(lines)))
    return "\n".join(line[: len(line) // 2] if n == torn else line for n, line in enumerate(lines))


async def test_a_damaged_transcript_or_export_is_taken_or_refused(api, request):
    export = (request.path.parents[1] / "lifecycle" / "version_1.jsonl").read_text("utf-8")
    files = [("/ingest", records) for records in transcripts()]
    files.append(("/api/restore", list(map(json.loads, export.splitlines()))))
    loop, statuses = asyncio.get_running_loop(), []

    async def send(path, text):
        user = {"user_id": f"user-{len(statuses)}"}
        reply = await api.http.post(path, content=text, params=user)
        assert reply.status_code in (200, 400, 413, 422), reply.text
        for read in ("/context", "/api/export", "/api/intentions", "/api/facts", "/api/skills"):
            assert (await api.http.get(read, params=user)).status_code == 200, read
        return reply.status_code

    @settings(max_examples=25 * EXAMPLES, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(range(len(files))), st.data())
    def check(which, data):
        path, records = files[which]
        sent = asyncio.run_coroutine_threadsafe(send(path, damaged(records, data)), loop)
        statuses.append(sent.result())

    await asyncio.to_thread(check)
    assert {200, 422} <= set(statuses)
