"""The less direct ways in which a file of an ignored folder reaches a turn, in each client."""

import json

import pytest

from afterword_hooks.agents import reader_for
from afterword_hooks.repository import Projects
from afterword_hooks.rules import Rules
from afterword_hooks.shipper import Gate, Shipper
from afterword_hooks.transcripts.lines import lines_of, read_stretches
from tests.support.chats import CopilotEvents, GeminiChat, OpenCodeSession
from tests.support.machine import save
from tests.support.rollouts import Rollout
from tests.support.transcripts import Transcript

READ = "cat secret/pay.txt"
TYPED = "cat ../secret/pay.txt"


@pytest.fixture
def shop(tmp_path):
    save(tmp_path / "Bob's work/secret/pay.txt", "Confidential.")
    return save(tmp_path / "Bob's work/shop/notes.md", "Harmless.").parent


def sent(chat):
    """Lists the prompts that are sent by a hook after each record, which goes on from the last."""
    head = [{"info": chat.info}] if isinstance(chat, OpenCodeSession) else []
    records, prompts, offset = head + chat.records, [], 0
    for count in range(1, len(records) + 1):
        reader = reader_for(records)(None, "session")
        shipper = Shipper(None, Gate(Rules(ignore=["secret"]), Projects()))
        stretches = read_stretches(reader, lines_of(records[:count]), offset)
        for batch in shipper.batches(reader, stretches):
            offset = batch.offset
            prompts += [turn["parts"][0]["text"] for turn in batch.body.get("turns", [])]
    return list(dict.fromkeys(prompts))


def refusals(records):
    reader, gate = reader_for(records)(None, "session"), Gate(Rules(ignore=["secret"]), Projects())
    return [gate.refusal(reader, turn) for turn in read_stretches(reader, lines_of(records))]


@pytest.mark.parametrize(("command", "refusal"), [(READ, "ignored"), ("cat shop/notes.md", None)])
def test_a_commands_words_are_looked_for_in_its_own_folder(shop, command, refusal):
    work = str(shop.parent)
    gemini = GeminiChat(folder=shop).context().user("go")
    gemini.call("run_shell_command", {"command": command, "dir_path": ".."})
    opencode = OpenCodeSession(folder=shop).user("go")
    opencode.call("bash", {"command": command, "workdir": work})
    copilot = CopilotEvents(folder=shop).user("go").add("session.context_changed", cwd=work)
    copilot.call("bash", {"command": command})
    call = {"name": "exec_command", "arguments": json.dumps({"cmd": command, "workdir": work})}
    codex = Rollout(cwd=str(shop)).ask("go").add("response_item", {"type": "function_call"} | call)
    claude = Transcript(cwd=shop).user("go")
    claude.cwd = work
    claude.tool("Bash", {"command": command}, "x")
    use = {"type": "tool_use", "input": {"command": command, "working_directory": work}}
    cursor = [
        {"role": "user", "cwd": str(shop), "message": {"content": "go"}},
        {"role": "assistant", "message": {"content": [use]}},
    ]
    opencode.records.insert(0, {"info": opencode.info})
    each = [cursor, *(chat.records for chat in (gemini, opencode, copilot, codex, claude))]
    assert list(map(refusals, each)) == [[refusal]] * 6


def test_an_attached_file_that_is_no_text_counts(shop):
    image = str(shop.parent / "secret/pay.png")
    gemini = GeminiChat(folder=shop).context()
    for prompt in ("sum up @secret/pay.pdf.", 'see @"my files/secret/a.png"', "ask @secret"):
        gemini.user(prompt).reply("Done.")
    assert refusals(gemini.records) == ["ignored", "ignored", None]
    opencode = OpenCodeSession(folder=shop).user({"type": "file", "source": {"path": image}})
    codex = Rollout().event("user_message", message="see", local_images=[image])
    codex.item("UserMessage", content=[{"type": "local_image", "path": image}])
    assert refusals([{"info": opencode.info}, *opencode.records]) == ["ignored"]
    assert refusals(codex.records) == ["ignored"] * 2


def in_gemini(shop):
    chat = GeminiChat(folder=shop).context()
    text = f"I ran the following shell command:\n```sh\n{TYPED}\n```\n"
    return chat, lambda prompt: chat.user(prompt).reply("Done."), lambda: chat.user(text)


def in_copilot(shop):
    chat = CopilotEvents(folder=shop)
    return (
        chat,
        lambda prompt: chat.user(prompt).reply("Done."),
        lambda: chat.add("tool.user_requested", arguments={"command": TYPED}),
    )


def in_opencode(shop):
    chat = OpenCodeSession(folder=shop)

    def run():
        text = "The following tool was executed by the user"
        chat.user({"type": "text", "text": text, "synthetic": True})
        chat.call("bash", {"command": TYPED})
        chat.records[-1]["info"]["parentID"] = chat.records[-2]["info"]["id"]

    return chat, lambda prompt: chat.user(prompt).reply("Done."), run


def in_codex(shop):
    chat = Rollout(cwd=str(shop))
    text = f"<user_shell_command>\n<command>\n{TYPED}\n</command>\n</user_shell_command>"
    return chat, lambda prompt: chat.ask(prompt).answer("Done."), lambda: chat.message("user", text)


def in_claude_code(shop):
    chat = Transcript(cwd=shop)
    text = f"<bash-input>{TYPED}</bash-input>"
    return chat, lambda prompt: chat.user(prompt).assistant("Done."), lambda: chat.user(text)


@pytest.mark.parametrize("client", [in_gemini, in_copilot, in_opencode, in_codex, in_claude_code])
def test_the_users_own_command_keeps_out_the_turn_that_sees_its_output(shop, client):
    chat, ask, run = client(shop)
    for prompt in ("!", "sees it", "before", "!", "sees it too", "!", "and again", "after"):
        run() if prompt == "!" else ask(prompt)
    assert sent(chat) == ["before", "after"]
    if client in (in_gemini, in_copilot):
        assert refusals(chat.records) == ["ignored", None, "ignored", "ignored", None]
