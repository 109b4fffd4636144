"""Tells a person's words from a program's, in a text that was recorded as the user's.

Whatever is dropped here is lost for good, so a text stays whole unless it shows a sure sign of a
program. The signs are in the text alone, because a stored turn may have no transcript any more.
"""

import json
import re
from typing import NamedTuple

_MAX_LAYERS = 24
"""A text with more wrappers than this is no tool's work. The limit keeps the time linear."""
_SAMPLE_CHARS = 2000
"""How much of a block is read for signs of its author."""


class Attribution(NamedTuple):
    typed: str
    """What a person wrote or pasted. It is empty for a notice that is nobody's."""
    plan: str
    """An assistant's plan that was handed to a new session."""
    by_channel: bool
    """Whether `typed` came through a chat channel, where other people can write too."""


def attribute(text: str) -> Attribution:
    """Split `text` into a person's words and an assistant's plan, and drop what a program added."""
    typed, plan, by_channel = text, "", False
    for _ in range(_MAX_LAYERS):
        inner = _peel(typed.strip())
        if inner is None:
            return Attribution(typed, plan, by_channel and bool(typed))
        by_channel = by_channel or inner.by_channel
        typed, plan = inner.typed.strip(), "\n\n".join(filter(None, (plan, inner.plan)))
    return Attribution(text, "", False)


def _peel(text: str) -> Attribution | None:
    """What lies inside the outermost wrapper of `text`, or None if it has no wrapper."""
    if _is_notice(text) or _is_queue_entry(text):
        return _typed("")
    return _peel_tags(text) or _peel_plan(text) or _peel_bridge(text) or _peel_preamble(text)


def _typed(text: str, *, by_channel: bool = False) -> Attribution:
    return Attribution(text, "", by_channel)


# Notices.

_NOTICE = re.compile(
    r"Operation stopped by hook(?::|\Z)"
    r"|(?:Stop|Subagent\w+|(?:Pre|Post)[A-Z]\w+|UserPromptSubmit|Session[A-Z]\w+|TaskCompleted"
    r"|TeammateIdle)(?::\S{1,80})? (?:hook (?:feedback|(?:blocking )?error|success|additional"
    r" context|stopped continuation)(?::| from)|operation blocked by hook)"
    r"|This session is being continued from a previous conversation"
    r"|Another language model started to solve this problem"
    r"|Another Claude session sent a message"
    r"|Base directory for this skill: "
    r"|Unknown (?:skill|slash command): \S+\Z"
    r"|(?:Continue from where you left off|System: Please continue|Tool loaded)\.\Z"
    r"|Continue if you have next steps, or stop and ask"
    r"|Continue working toward the active thread goal"
    r"|Your (?:previous )?response was (?:cut off|interrupted) because it exceeded"
    r"|Output token limit hit\. Resume"
    r"|I hit my usage limit while you were working"
    r"|This is the \w+ (?:CLI|Code)\. We are setting up the context"
    r"|This is an automated (?:run|message|reminder|check|wake-?up|continuation)\b"
    r"|Read HEARTBEAT\.md if it exists"
    r"|A (?:scheduled (?:reminder|task|job)|cron job) (?:has been triggered|has fired|fired)"
    r"|A new session was started via /"
    r"|Pre-compaction memory flush\."
    r"|# (?:Autonomous loop (?:check|tick)|/loop tick)\b"
    r"|# AGENTS\.md instructions(?: for [^\n]+)?\n+<INSTRUCTIONS>(?s:.*)</INSTRUCTIONS>\Z"
    r"|Automation: [^\n]+\nAutomation ID: "
    r"|Background (?:command|task|agent) \"[^\n]{1,300}\" (?:completed|failed|was stopped)[^\n]*\Z"
    r"|Agent \"[^\n]{1,300}\" completed\Z"
    r"|\[ERROR\] You did not use a tool in your previous response"
    r"|\[Image: (?:source: |original \d)[^\]\n]*\]\Z"
    r"|(?i:\[(?:cron:[\w-]{6}|subagent (?:hand-back|context)|\w+ heartbeat\b|heartbeat poll"
    r"|system (?:notification|event|message|directive|reminder [-:])|task resumption"
    r"|auto(?:matic)?[- ]?(?:continu|resum)|automated (?:message|notice|reminder)"
    r"|scheduled (?:wake|task|run|reminder|check)|background (?:task|agent|job) (?:compl|fail|fin))"
    r"[^\]\n]{0,200}\])"
)
# A person may open a request with such a label too, so its text must also report an event.
_LABELLED_EVENT = re.compile(
    r"(?:\[(?:system|cron|heartbeat|scheduler?|scheduled|auto|automated|automation|watchdog|timer"
    r"|wake-?up|orchestrator|harness|notification|background|loop)\b[^\]\n]{0,120}\]"
    r"|heartbeat(?: check| tick| poll)?:|scheduled (?:wake-?up|check-in)\b[^:\n]{0,40}:)"
    r"(?:\s*\Z|(?!(?s:.{0,400})\b(?:fix|add|make|change|move|should|never|always|why)\b)"
    r"(?s:.{0,400})\b(?:completed|finished|fired|triggered|elapsed|exited|restarted|resumed?"
    r"|continue|idle|tick|woke|wake|no (?:action|reply|new)|pending|the user"
    r"|(?:nothing|anything) (?:needs|to do))\b)",
    re.IGNORECASE,
)
_HEARTBEAT_REPLY = re.compile(
    r"\bIf (?:nothing|all|there is no)\b[^\n]{0,80}(?:reply|respond|answer)[^\n]{0,20}HEARTBEAT_OK"
)
_PERSONAL_REMARK = re.compile(
    r"\b(?:why|what|how|where|who|can (?:you|we)|could you|any idea|is (?:this|that))\b.*\?$"
    r"|^(?:why|fix (?:this|that|it)|please fix|i (?:keep|get|got|see|don't))\b",
    re.IGNORECASE,
)


def _is_notice(text: str) -> bool:
    """Whether all of `text` is a harness's message, and not one that a person asks about."""
    is_heartbeat = "\n\n" not in text and text.endswith(("HEARTBEAT_OK", "HEARTBEAT_OK."))
    if is_heartbeat and _HEARTBEAT_REPLY.search(text) and not _FIRST_PERSON.search(text):
        return True
    if not (_NOTICE.match(text) or _is_labelled_event(text)):
        return False
    return not _PERSONAL_REMARK.search(text.rpartition("\n")[2][-300:])


def _is_labelled_event(text: str) -> bool:
    # Several labelled lines are a pasted log.
    return bool(_LABELLED_EVENT.match(text)) and not ("\n[" in text or _FIRST_PERSON.search(text))


_AGENT_ID = re.compile(r"(?:tooluse|(?:sub)?agent|teammate|shell|bash|backgroundtask)id")
_WORK_ID = re.compile(r"(?:task|job|run|session|thread|call|worker|cron|schedule|automation)id")
_ENVELOPE_KEY = re.compile(
    r"\w*(?:id|type|kind|status|state|event|description|summary|timestamp|at|outputfile|exitcode)"
    r"|from|source|reason|label|title|name|command|result|duration\w*"
)
_EVENT_TYPE = re.compile(
    r"(?:idle|task|agent|subagent)[_.-]?(?:notification|completed?|finished|assignment)"
    r"|heartbeat|(?:scheduled_)?wake_?up|shutdown_(?:request|approved)"
)


def _is_queue_entry(text: str) -> bool:
    """Whether each line is a JSON object that only identifies some work of an agent's."""
    return text.startswith("{") and all(map(_is_queue_line, filter(None, text.split("\n"))))


def _is_queue_line(line: str) -> bool:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(entry, dict):
        return False
    keys = {re.sub(r"[_-]", "", key.lower()) for key in entry}
    if {"taskid", "tooluseid"} <= keys:
        return True
    if not all(_ENVELOPE_KEY.fullmatch(key) or key == "idlereason" for key in keys):
        return False
    if any(isinstance(value, dict | list) for value in entry.values()):
        return False
    if any(map(_AGENT_ID.fullmatch, keys)) or _EVENT_TYPE.fullmatch(str(entry.get("type"))):
        return True
    # An application's own jobs have ids too, so the entry must also speak of an agent's tools.
    return any(map(_WORK_ID.fullmatch, keys)) and bool(
        re.search(r"agent|bash|shell|background|tool|task_?type|call_?id", line, re.IGNORECASE)
    )


# Tag blocks.


class _Block(NamedTuple):
    tag: str
    """The tag's name as written."""
    name: str
    """The tag's name in snake case."""
    attributes: str
    body: str
    start: int
    end: int


_OPENING = re.compile(
    r"(?P<fence>```)|<(?P<tag>[A-Za-z][\w:.-]{0,60})(?P<attributes>\s[^<>]{0,1000})?>"
)
_HARNESS_NAME = re.compile(
    r"(?:\w+_)?(?:system|harness|orchestrator|ide|hook)_(?:instructions?|reminders?|notices?"
    r"|notifications?|context|preamble|directives?|injection)"
    r"|(?:\w+_)?(?:task|agent|subagent|teammate|background|bash|shell|job|monitor|worker)"
    r"_(?:notification|notice)s?"
    r"|(?:teammate|agent|peer|cross_session)_message"
    r"|(?:\w+_)?(?:injected|internal|ambient|browser)_context"
    r"|(?:local_command|ide)_\w+|bash_std(?:out|err)|(?:user_prompt_submit|session_start|stop)_hook"
    r"|environment_(?:context|details)|(?:editor|session|goal)_context|current_datetime"
    r"|(?:reminder|skills|permissions|apps|plugins)_instructions|recommended_plugins|hook_prompt"
    r"|turn_aborted|user_shell_command|collaboration_mode|open_and_recently_viewed_files"
    r"|relevant_memories|sql_tables|happy_system|additional_metadata"
    r"|scheduled_(?:task|wake_?up|run|prompt)|cron_(?:trigger|fire|tick|event|wake_?up)"
    r"|auto_?(?:continue|continuation|resume)"
)
# These names are a program's beside a tagged request, but a person might use them elsewhere.
_COMPANION_NAME = re.compile(
    r"timestamp|user_info|git_status|additional_data|attached_files|project_layout|reminder"
    r"|workspace_info|environment_info|attachments"
)
# People structure their own prompts with these names, so the content must prove more.
_PERSONAL_NAME = re.compile(
    r"(?:\w+_)?(?:task|goal|objective|role|persona|prompt|example|log|error|output|input|code|doc"
    r"|document|file|spec|requirement|constraint|question|format|issue|ticket|review|plan|query"
    r"|request|step|story|transcript|snippet)s?"
)
_MARKUP_NAME = re.compile(r"html|head|body|div|span|p|pre|section|details|script|template|svg|ul")
_HOST_WORD = re.compile(
    r"(?:^|_)(?:system|harness|orchestrator|host|runtime|workspace|worktree|session|sandbox|agent"
    r"|editor|platform|runner|preamble|env|environment|metadata|reminder|injected)(?:_|$)"
)
_SURE_SIGN = re.compile(
    r"\b(?:this (?:block|message|context|note|reminder|section) (?:is|was) (?:auto\w*[- ])?"
    r"(?:generated|supplied|injected|added|inserted|attached) (?:automatically|by)"
    r"|this (?:block|message|context|note|reminder) (?:is|was) automatically"
    r"|not (?:part of the user's (?:request|message)|(?:written|typed|sent) by the user)"
    r"|(?:do not|don't|never) (?:mention|reveal|repeat) (?:this|these)[\w ]{0,25} to the user"
    r"|the user (?:cannot|can't|does not|doesn't) see this"
    r"|the user (?:has )?(?:attached|opened|selected) (?:the|these) (?:following |files?|lines))",
    re.IGNORECASE,
)
_SIGNS = tuple(
    re.compile(sign, re.IGNORECASE | re.MULTILINE)
    for sign in (
        r"\b(?:you(?: are|'re)|(?:this|the) (?:agent|session|assistant|conversation)(?: is)?)"
        r" (?:\w+ ){0,3}(?:running|runs?|working|operating|hosted|embedded|launched|managed"
        r"|started|driven|connected) (?:in|inside|within|under|by|through|via|from|on|to)\b",
        r"\b(?:tell|ask|show|to|lets?|remind|inform) the (?:user|human|operator)\b"
        r"|\bthe (?:user|human|operator)(?:'s (?:request|message|editor|prompt)"
        r"| is (?:viewing|on|using))",
        r"\b(?:workspace|worktree|checkout|working directory|cwd|sandbox|workdir)\b"
        r"[^\n]{0,50}(?:[\s:=>`\"]~?/[\w.]|[A-Z]:\\)",
        r"\b(?:base|target|current|your|rename the) branch\b|^\W{0,4}branch\s?[:>=]",
        r"\b(?:other|several|many|multiple|parallel) (?:\w+ )?agents\b|\borchestrator\b",
        r"\b(?:your|this|isolated|own) (?:git )?(?:workspace|worktree|checkout|sandbox)\b",
        r"\b(?:open (?:tabs|files)|(?:active|visible|focused) (?:files?|editor|tab)"
        r"|cursor (?:position|line|is at))\b",
        r"\bmcp__\w|\b(?:session|workspace|agent|run)[_ -]id\b|\b(?:approval|permission)[_ ]mode\b",
    )
)
_FIRST_PERSON = re.compile(r"\b(?:I|[Mm]y|[Ww]e|[Oo]ur)\b(?!/)")
_STATUS_NAME = re.compile(
    r"(?:^|_)(?:status|event|notification|notice|update|result|report|completed?|completion|done"
    r"|finished|alert|tick|trigger|ping|nudge|wake_?up|reminder|heartbeat|continuation)s?$"
)
_AGENT_WORK = re.compile(
    r"(?<![a-z])(?:task|(?:sub)?agent|background|job|worker|monitor|cron|schedule[dr]?|ci|hook"
    r"|session|loop|system|process|shell|workflow|automation|idle|timer|heartbeat|tick|wake_?up)s?(?![a-z])",
    re.IGNORECASE,
)
_ATTACHED = re.compile(r"\s*the user (?:has )?attached\b", re.IGNORECASE)
_LISTED = re.compile(r"^[-*] (.+)", re.MULTILINE)
_REQUEST_NAME = re.compile(r"user_(?:query|request|message|prompt|input)")
_CHAT_APPS = "telegram|slack|discord|whatsapp|signal|imessage|sms|teams|matrix|feishu|lark|wechat"
_CHANNEL_NAME = re.compile(
    rf"(?:channel|chat|bridge|inbound|incoming|external|{_CHAT_APPS})(?:_(?:message|msg))?|message"
)
_CHANNEL_ATTRIBUTE = re.compile(r"\b(?:source|from|sender|user|author|chat|channel)\w*=")


def _peel_tags(text: str) -> Attribution | None:
    if not (text.startswith("<") or text.endswith(">")):
        return None
    blocks = _blocks(text)
    if not blocks:
        return None
    edges = zip([0, *(b.end for b in blocks)], [*(b.start for b in blocks), len(text)], strict=True)
    gaps = [text[start:end].strip() for start, end in edges]
    prose = "\n".join(gaps).strip()
    if not prose and (envelope := _open_envelope(blocks)):
        return envelope

    is_structured = any(_PERSONAL_NAME.fullmatch(block.name) for block in blocks)
    mentioned = set(re.findall(r"<[\w-]+|\w+[_-][\w-]+", prose)) if prose else set()

    def is_dropped(block: _Block) -> bool:
        is_discussed = block.tag in mentioned or f"<{block.tag}" in mentioned
        return not is_discussed and _is_injected(block, is_structured=is_structured)

    first, last = 0, len(blocks)
    while first < last and not gaps[first] and is_dropped(blocks[first]):
        first += 1
    # A block that follows a colon is one that the person hands over.
    while first < last and not gaps[last] and not gaps[last - 1].endswith(":"):
        if not (_stands_apart(text, blocks[last - 1]) and is_dropped(blocks[last - 1])):
            break
        last -= 1
    if (first, last) == (0, len(blocks)):
        return None
    start = blocks[first - 1].end if first else 0
    rest = text[start : blocks[last].start if last < len(blocks) else len(text)]
    return _typed(rest.strip() or _attachments_in(blocks))


def _attachments_in(blocks: list[_Block]) -> str:
    """Handing over a file is the user's request, although they typed nothing."""
    lists = (block.body[:_SAMPLE_CHARS] for block in blocks if _ATTACHED.match(block.body))
    paths = (path for body in lists for path in _LISTED.findall(body))
    names = ", ".join(re.split(r"[/\\]", path.strip())[-1] for path in paths)
    return f"[attachment: {names}]" if names else ""


def _blocks(text: str) -> list[_Block]:
    """The outermost tag blocks of `text` that lie outside code fences."""
    blocks, position = [], 0
    closed_tags = set(re.findall(r"</([\w:.-]{1,61})>", text))
    while opening := _OPENING.search(text, position):
        position, tag = opening.end(), opening["tag"]
        if opening["fence"]:
            if (end := text.find("```", position)) >= 0:
                position = end + 3
            continue
        attributes = opening["attributes"] or ""
        if attributes.endswith("/"):
            end = block_end = position
        elif tag in closed_tags and (end := text.find(f"</{tag}>", position)) >= 0:
            block_end = end + len(tag) + 3
        else:
            closed_tags.discard(tag)
            continue
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|[:.-]", "_", tag).lower()
        blocks.append(_Block(tag, name, attributes, text[position:end], opening.start(), block_end))
        position = block_end
    return blocks


def _stands_apart(text: str, block: _Block) -> bool:
    """Whether the block is on lines of its own. Within a sentence, it is being talked about."""
    return "\n" in block.body or text[block.start - 1 : block.start] in ("", "\n", ">")


def _open_envelope(blocks: list[_Block]) -> Attribution | None:
    """The person's words in a text that is nothing but `blocks`, if they form an envelope."""
    if all(map(_is_chat_message, blocks)):
        return _typed("\n\n".join(block.body.strip() for block in blocks), by_channel=True)
    if all(map(_is_status, blocks)):
        return _typed("")
    names = [block.name for block in blocks]
    if names in (["task", "environment_details"], ["feedback", "environment_details"]):
        return _typed(blocks[0].body)
    requests = [block for block in blocks if _REQUEST_NAME.fullmatch(block.name)]
    has_harness = names == ["user_query"] or any(
        _COMPANION_NAME.fullmatch(block.name) or _is_injected(block) for block in blocks
    )
    return _typed(requests[0].body) if len(requests) == 1 and has_harness else None


def _is_chat_message(block: _Block) -> bool:
    if block.name == "message" and not re.search(f"channel|chat|{_CHAT_APPS}", block.attributes):
        return False
    return bool(_CHANNEL_NAME.fullmatch(block.name) and _CHANNEL_ATTRIBUTE.search(block.attributes))


def _is_status(block: _Block) -> bool:
    body = block.body[:_SAMPLE_CHARS]
    return bool(
        _STATUS_NAME.search(block.name)
        and _AGENT_WORK.search(f"{block.name} {block.attributes} {body[:200]}")
        and not _FIRST_PERSON.search(body)
    )


def _is_injected(block: _Block, *, is_structured: bool = False) -> bool:
    """Whether a program put `block` there.

    In a prompt that a person structured with tags, words about the workspace prove nothing.
    """
    if _HARNESS_NAME.fullmatch(block.name):
        return True
    # Zed attaches each mentioned file in this form.
    if block.name == "context" and re.match(r"\sref=\"\w+://", block.attributes):
        return True
    if _PERSONAL_NAME.fullmatch(block.name) or _MARKUP_NAME.fullmatch(block.name):
        return False
    sample = f"{block.attributes}\n{block.body[:_SAMPLE_CHARS]}"
    if _SURE_SIGN.search(sample):
        return True
    if is_structured or _FIRST_PERSON.search(sample):
        return False
    signs = sum(bool(sign.search(sample)) for sign in _SIGNS)
    if "_" not in block.name:
        return signs + bool(_HOST_WORD.search(block.name)) >= 3
    return signs + bool(_HOST_WORD.search(block.name)) >= 2


# Plans.

_SURE_PLAN_LEAD = re.compile(
    r"PLEASE IMPLEMENT THIS PLAN:"
    r"|A previous agent produced the plan below[^#]{0,300}?verification\."
    r"|A previous agent produced the plan below[^\n]*\n"
)
# A person may type these leads before steps of their own, so more evidence must follow.
_PLAN_LEAD = re.compile(
    r"Implement the following plan:[ \t\r]*\n"
    r"|(?i:(?=[^\n]{0,160}\b(?:approved|accepted)\b)(?=[^\n]{0,160}\bplan\b)"
    r"(?=[^\n]{0,160}\b(?:implement|execute|carry|proceed))"
    r"(?![^\n]{0,200}\b(?:I|my|we|our|but|never|always|don't|not|only)\b)[^\n]{1,200}[:.]\r?\n)"
)
_PLAN_TRAILER = re.compile(
    r"^(?:If you need specific details from before exiting plan mode"
    r"|If this plan can be broken down into multiple independent tasks"
    r"|IMPORTANT: When you have finished implementing the plan).*",
    re.MULTILINE,
)
_PLAN_FEEDBACK = "\nUser feedback on this plan:"


def _peel_plan(text: str) -> Attribution | None:
    sure_lead = _SURE_PLAN_LEAD.match(text)
    if not (lead := sure_lead or _PLAN_LEAD.match(text)):
        return None
    handed, has_feedback, feedback = text[lead.end() :].partition(_PLAN_FEEDBACK)
    plan, *after_trailers = (piece.strip() for piece in _PLAN_TRAILER.split(handed))
    if not plan or not (sure_lead or after_trailers or has_feedback or plan.startswith("#")):
        return None
    return Attribution("\n\n".join(filter(None, [*after_trailers, feedback.strip()])), plan, False)


# Envelopes and instructions without tags.

_BRIDGE_HEADER = re.compile(
    r"(?:\[Queued messages while agent was busy\]\s+---\s+Queued #1[^\n]*\n)?"
    r"[A-Z][\w ]{0,40} \(untrusted[\w ,]{0,30}\):\s*```json\n(?s:.*?)\n```"
    rf"|\[(?i:{_CHAT_APPS}) [^\]\n]{{0,200}}"
    rf"(?:id:|\d\d:\d\d|\+\d{{6}}|\bfrom |@\w)[^\]\n]{{0,80}}\]:?"
    r"|\[message_id: [^\]\s]+\]"
    r"|A message arrived from \S+ while you were working:(?=\s+<channel )"
)
_BRIDGE_FOOTER = re.compile(
    r"\n(?:\[message_id: [^\]\s]{1,80}\]|IMPORTANT: This is NOT from your user[^\n]{0,600})\Z"
)


def _peel_bridge(text: str) -> Attribution | None:
    if header := _BRIDGE_HEADER.match(text):
        return _typed(_BRIDGE_FOOTER.sub("", text[header.end() :]), by_channel=True)
    return None


_PREAMBLE = re.compile(
    r"\[Request interrupted by user[^\]\n]{0,40}\]"
    r"|Caveat: The messages below were generated by the user while running local commands[^\n]*"
    r"|(?:System: \[\d{4}-\d\d-\d\d [^\]\n]{1,40}\][^\n]*(?:\n|\Z))+"
    r"|\[(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) \d{4}-\d\d-\d\d \d\d:\d\d [A-Z]{2,5}[+\-\d:]{0,6}\] "
    r"|#{1,2} (?:Context from my IDE setup|Files mentioned by the user|In app browser):"
    r"(?s:.*?)\n## My request(?: for Codex)?:"
    r"|## My request(?: for Codex)?:"
    r"|(?i:\[(?P<label>(?:system|harness|orchestrator)[\w -]{0,30})\]"
    r"(?s:.*?)\[(?:/|end )(?P=label)\]"
    r"|\[system(?: note| instructions?| context)?: [^\]]{20,2000}\](?=\s*\n|\Z))"
)
_POSTSCRIPT = re.compile(
    r"^(?:Based on this message, call functions\.\w+__change_title[^\n]*"
    r"|Implement the plan as specified, it is attached for your reference\.[^\n]*"
    r"(?:\s+To-do's from the plan have already been created\.[^\n]*)?"
    r"|(?:Read the output file to retrieve the result|Full transcript available at): \S+)\Z",
    re.MULTILINE,
)
_REFERENCED_FILES = "\n--- Content from referenced files ---"


def _peel_preamble(text: str) -> Attribution | None:
    """The text without a known tool's plain sentences before or after it."""
    if preamble := _PREAMBLE.match(text):
        return _typed(text[preamble.end() :])
    if postscript := _POSTSCRIPT.search(text, max(0, len(text) - _SAMPLE_CHARS)):
        return _typed(text[: postscript.start()])
    if text.endswith("--- End of content ---") and _REFERENCED_FILES in text:
        return _typed(text.partition(_REFERENCED_FILES)[0])
    return None
