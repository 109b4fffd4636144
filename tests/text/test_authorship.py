import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterword.text.authorship import Attribution, attribute

REQUEST = "The invoice total is off by one cent."
PLAN = "# Cache the rates\n\nNever keep a rate for longer than a minute."
TRAILER = "If you need specific details from before exiting plan mode, read /srv/earlier.jsonl"
REMINDER = "<system_instruction>\nKeep scratch files in .scratch.\n</system_instruction>"

WRAPPED = [
    f"{REMINDER}\n\n{REQUEST}",
    f"{REMINDER}\n<system-instruction>Rename the branch.</system-instruction>\n{REQUEST}",
    f"{REQUEST}\n\n{REMINDER}",
    f"<dockyard-brief>You are running inside Dockyard. The base branch is main.</dockyard-brief>"
    f"\n{REQUEST}",
    f"<workspace>\ncwd: /srv/ledger\nbranch: main\n</workspace>\n{REQUEST}",
    f"{REQUEST}\n<note>This note was added automatically. Answer briefly.</note>",
    f'{REQUEST}\n<context ref="file:///srv/ledger/tax.py">\nRATE = 19\n</context>',
    f"<user_info>OS: linux</user_info>\n<rules>Be brief.</rules><user_query>{REQUEST}</user_query>",
    f"<task>\n{REQUEST}\n</task>\n<environment_details>\n# Open tabs\n</environment_details>",
    f"<current_datetime>2026-03-01T10:00Z</current_datetime>\n\n{REQUEST}",
    f"# Context from my IDE setup:\n\n## File: tax.py\n\n## My request for Codex:\n{REQUEST}",
    f"{REQUEST}\n\nBased on this message, call functions.happy__change_title to name the chat.",
    f"{REQUEST}\n--- Content from referenced files ---\nRATE = 19\n--- End of content ---",
    f"[SYSTEM CONTEXT]\nThe checkout is read-only.\n[/SYSTEM CONTEXT]\n{REQUEST}",
    f"[Request interrupted by user]\n{REQUEST}",
]
NOTICES = [
    '{"task_id":"b1","tool_use_id":"t1","description":"Run the tests","task_type":"local_bash"}',
    '{"agentId": "a7", "status": "completed"}\n{"agentId": "a8", "status": "failed"}',
    '{"type":"idle_notification","from":"tester","timestamp":"2026-03-01T10:00:00Z"}',
    "<agent-notification>\n<agent-id>a7</agent-id>\n</agent-notification>",
    "<task-notification>Done.</task-notification>\nFull transcript available at: /tmp/a7.output",
    '<build-event job="nightly">The build finished with code 0.</build-event>',
    '<scheduled-task name="disk">Check the free space.</scheduled-task>',
    "<heartbeat><automation_id>daily</automation_id></heartbeat>",
    'Operation stopped by hook: Busy with "why is it slow?"\n\nTry again later.',
    "Stop hook feedback:\nThe tests have not run.",
    "Look at the queue. If nothing needs attention, reply HEARTBEAT_OK.",
    "[cron:5f1c2a90 digest] Summarise the open issues.",
    "[watchdog] The session has been idle for ten minutes.",
    "# Autonomous loop tick\n\nRun the check.",
    "Continue from where you left off.",
    REMINDER,
]
CHANNELS = [
    f'<channel source="plugin:telegram" chat_id="1" user="ana">\n{REQUEST}\n</channel>',
    f'<slack-message from="ana">{REQUEST}</slack-message>',
    f"[Telegram Ana id:7 2026-03-01 10:00 UTC] {REQUEST}\n[message_id: 12]",
    f'Sender (untrusted metadata):\n```json\n{{"name": "Ana"}}\n```\n\n{REQUEST}',
]
PERSONAL = [
    "",
    f"  {REQUEST}\n",
    "<context>You are working in a monorepo. The base branch is dev.</context><task>Fix it.</task>",
    "<project_context>You are working in our monorepo. The base branch is dev.</project_context>",
    "<instructions>Never use mocks. Ask the user before deleting.</instructions>\nWrite the tests.",
    "<environment>macOS 15, Node 22</environment>\nThe build hangs.",
    "<system_prompt>You are running inside a kiosk.</system_prompt>\nMake this shorter.",
    "<Logs>\nexit code 1\n</Logs>\nThe release fails.",
    "<div><p>The user has attached these files.</p></div>",
    "<channel><title>News</title></channel>",
    "<order_status><id>7</id><state>paid</state></order_status>",
    "Strip every <system-reminder>note</system-reminder>",
    f"Where does this come from:\n{REMINDER}",
    f"{REMINDER}\nWhy is system_instruction in my transcript?",
    f"Add this as a fixture.\n```\n{REMINDER}\n```",
    '{"order_id": 7, "status": "failed"}',
    '{"task_id": "7", "status": "failed"}',
    '{"task_id":"b1","tool_use_id":"t1"} is stored as my prompt',
    "Operation stopped by hook: busy\n\nwhy do I get this?",
    "[cron] move the nightly job, it has never finished in time",
    "[cron] backup finished\n[cron] upload failed",
    "<heartbeat>30</heartbeat>\nSet this to ten.",
    "heartbeat: add one to the worker",
    "Implement the following plan:\n1. Add the column.\n2. Never drop the old one.",
    "continue",
]


@pytest.mark.parametrize("text", WRAPPED)
def test_a_programs_wrapper_is_cut_off(text):
    assert attribute(text) == Attribution(REQUEST, "", False)


@pytest.mark.parametrize("text", NOTICES)
def test_a_notice_is_nobodys(text):
    assert attribute(text) == Attribution("", "", False)


@pytest.mark.parametrize("text", CHANNELS)
def test_a_chat_message_is_unwrapped_and_marked(text):
    assert attribute(text) == Attribution(REQUEST, "", True)


@pytest.mark.parametrize("text", PERSONAL)
def test_a_persons_text_stays_exactly_as_it_is(text):
    assert attribute(text) == Attribution(text, "", False)


def test_a_structured_prompt_inside_a_wrapper_keeps_its_tags():
    prompt = "<context>A shop.</context>\n<task>Fix the total.</task>"
    assert attribute(f"{REMINDER}\n{prompt}").typed == prompt


@pytest.mark.parametrize(
    "text",
    [
        f"Implement the following plan:\n\n{PLAN}\n\n\n{TRAILER}",
        f"{REMINDER}\nImplement the following plan:\n\n{PLAN}",
        f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}",
        f"A previous agent produced the plan below to accomplish the task.\n\n{PLAN}",
        f"Execute the approved plan below:\n\n{PLAN}",
    ],
)
def test_a_handed_over_plan_is_the_assistants(text):
    assert attribute(text) == Attribution("", PLAN, False)


def test_feedback_on_a_plan_is_the_users():
    text = (
        f"Implement the following plan:\n\n{PLAN}\n\n{TRAILER}\n\nUser feedback on this plan: Go."
    )
    assert attribute(text) == Attribution("Go.", PLAN, False)


@given(
    st.lists(st.sampled_from(WRAPPED + NOTICES + CHANNELS + PERSONAL) | st.text(), max_size=4),
    st.sampled_from(["", " ", "\n", "\n\n"]),
)
def test_attributing_twice_changes_nothing(pieces, separator):
    typed = attribute(separator.join(pieces)).typed
    assert attribute(typed).typed == typed


@pytest.mark.parametrize("unit", ["<a>", "<a ", '{"a":', "[Request interrupted by user]"])
def test_endless_nesting_is_left_alone(unit):
    assert attribute(unit * 5000).typed == unit * 5000


def test_a_file_that_is_handed_over_without_a_word_is_the_request():
    files = "The user has attached these files.\n- /tmp/in/plan 2.md\n- C:\\in\\ci.log"
    attached = f"{REMINDER}\n<system_instruction>\n{files}\n</system_instruction>\n"
    assert attribute(attached).typed == "[attachment: plan 2.md, ci.log]"
    assert attribute(attached + REQUEST).typed == REQUEST
