"""Finds the parts of a user's text that were pasted, and not typed.

A rule in a pasted part is not taken as the user's, so a line counts as typed whenever it is in
doubt. Patterns read only the start of a line, which keeps the time linear.
"""

import re
from enum import Enum, auto
from itertools import groupby
from typing import NamedTuple

_SHORT_CHARS = 160
"""A single line below this length is typed, whatever it quotes."""
_HEAD_CHARS = 240
"""How much of each line the patterns read."""
_MAX_GAP_LINES = 25
"""How many lines of no clear kind may lie between two lines of one piece of output."""
_MIN_MESSAGE_CHARS = 60
"""What follows a lead-in is a short quote below this length."""
_MAX_FINDING_CHARS = 2000
"""A review bot's paragraph is no longer than this."""


class Segment(NamedTuple):
    text: str
    is_pasted: bool


def segments(text: str) -> list[Segment]:
    """Cut `text` into typed and pasted segments, which alternate and concatenate to `text`."""
    if len(text) < _SHORT_CHARS and "\n" not in text:
        return [Segment(text, False)] if text else []
    lines = [piece for line in re.findall(r"[^\n]*\n|[^\n]+", text) for piece in _cut(line)]
    kinds = [_kind(line) for line in lines]
    _mark_enclosed(lines, kinds)
    _mark_messages(lines, kinds)
    _mark_output(lines, kinds)
    for index in range(1, len(lines)):
        if kinds[index] is _Kind.BLANK and kinds[index - 1] is _Kind.PASTED:
            kinds[index] = _Kind.PASTED
    runs = groupby(zip(lines, kinds, strict=True), key=lambda pair: pair[1] is _Kind.PASTED)
    return [Segment("".join(line for line, _ in run), is_pasted) for is_pasted, run in runs]


class _Kind(Enum):
    BLANK = auto()
    SPEECH = auto()
    """The line reads as a person talking to the agent."""
    PROSE = auto()
    """The line is a sentence or a list item, which a person or a program may have written."""
    FRAGMENT = auto()
    """The line is neither a sentence nor clearly a program's."""
    MACHINE = auto()
    """The line has the form of output, code or data."""
    PASTED = auto()


# The kinds of lines.

_OUTPUT = re.compile(
    r"\$ \S|[➜❯λ] |PS [A-Z]:\\|[A-Z]:\\\S*>"
    r"|(?:\(\S+\) )?[\w.-]+@[\w.-]+[: ][^$%#]{0,80}[$%#](?: |$)"
    r"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d|\[?\d\d:\d\d:\d\d|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d"
    r"|\[(?!Image|Pasted|attachment|[xX]\])[A-Za-z][\w.:/@ -]{1,30}\]:? \S"
    r"|(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|PASS|PASSED|FAIL|FAILED|ERR!?)\b[ :\t]"
    r"|(?:error|warning|fatal|hint|panic|remote|Error|Warning|Caused by|Usage|usage)(?:\[\w+\])?: "
    r"|(?:npm|pnpm|yarn) (?:ERR|WARN|error|warn|notice)|error TS\d|(?:ba|z)?sh: |make(?:\[\d\])?: "
    r"|(?:Uncaught )?[\w.]*[a-z](?:Error|Exception|Warning)(?::| \[|$)"
    r"|Traceback \(most|File \"[^\"]+\", line \d|at .*(?::\d+\)?|\((?:native|<anonymous>)\))$"
    r"|goroutine \d+ \[|thread '.*' panicked|exit (?:status|code):? \d+$|E {3}|--> \S+:\d"
    r"|[\w@./\\-]+\.\w{1,5}(?::\d+:\d+|:\d+:|\(\d+,\d+\):|:\d+ \+0x)"
    r"|\d+:\d+ +(?:error|warning)"
    r"|diff --git |index \w{7,}\.\.|@@ -\d"
    r"|(?:---|\+\+\+) (?:[ab]/|/dev|FAIL|PASS)|ok {2,}\S"
    r"|[─-╿✓✔✗✘✖⎿]|\d+ +[|│] |[=_*-]{4,} ?\w.*[=_*-]{4,}$|> \S+@\d"
    r"|(?:GET|POST|PUT|PATCH|DELETE) (?:/|http)\S*(?: \d{3}| HTTP|$)|HTTP/\d"
    r"|={3,} \w|(?:FAIL|PASS)$|[+-](?: {3,}|\t)\S|(?:create|delete) mode \d|\d+ files? changed,"
    r"|[d-][rwx-]{9}|(?:\* )?commit [0-9a-f]{40}|[0-9a-f]{7,12} (?:\(|\w+[:(])"
    r"|(?:Author|Date): {1,3}\S"
    r"|On branch \S+$|(?:modified|deleted|new file|renamed): {2}|[\w@/-]+:[\w-]+:(?: |$)"
    r"|[\w.-]+ +\| \S|\S+(?: \S+){0,3}(?: {3,}|\t)\S+(?: \S+){0,3}(?: {3,}|\t)\S"
)
_CODE = re.compile(
    r"[\[\]{}()]+[,;]?$|\"[^\"]{1,80}\" ?: ?\S|[\[{]+ ?\"[^\"]+\" ?:|</?[a-zA-Z][^>]*>.*</\w+>$"
    r"|(?:def|class) \w+.*:$|(?:from [\w.]+ import [\w*(]|import [\w.]+(?: as \w+)?;?$)"
    r"|import .* from [\"']|#include|#!/|(?:export )?(?:const|let|var) [\w{\[].* = |@[\w.]+\("
    r"|(?:export )?[\w.\[\]\"']+ ?(?:=|:=|\+=) ?\S+(?:, \S+| [-+*/] \S+)*$|[\w.]+\(.*\);?$"
    r"|(?:SELECT|FROM|WHERE|INSERT INTO|CREATE TABLE|ALTER TABLE|GROUP BY|ORDER BY|JOIN) [a-z*\"]"
    r"|(?:if|elif|for|while|with) .*[(=<>.\[_].*[)\]\w]:$|(?:else|try|finally):$"
    r"|.*(?:\S ?\{|[)\]\"'];|=> ?\()$"
)
_INDENTED_CODE = re.compile(
    r"(?:- )?[a-z_][\w.-]*:(?: \S+)?$|return\b.{0,60}$|.*\w\(.*\)[,:;]?$|.*\S;$|</?[a-zA-Z].*>$"
)
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,3}[.):]?|[a-z][.)]) ")
_SPEECH = re.compile(
    r"(?:(?:and|but|so|ok|okay|also|now|then|oh|hm+|yes|no)\b,? )?"
    r"(?:i|i'm|i've|we|we're|let'?s|can (?:you|we)|could you|please|pls|why|what|how|any idea|fix"
    r"|use|keep|prefer|avoid|stop"
    r"|never|always|don'?t|do not|make sure|from now|remember|here(?:'s| is| are)"
    r"|this (?:is|happens)|is (?:this|that|it)|should|thoughts|wdyt)\b(?![(.:=_-]\S| ?=)"
    r"|(?:and|but|so|ok|okay|also|now|then)\b,? [a-z]",
    re.IGNORECASE,
)
_PERSONAL_WORD = re.compile(r"(?:^| )(?:[Ii]|I'm|I've|we|my|our|please|never|always|don'?t) ")
_WORDS = re.compile(r"(?:(?<![^ ])[^\W\d_]{1,20}(?:['’]\w+)?[,.:;!?]? ){3}|[぀-鿿]{4}")


def _kind(line: str) -> _Kind:
    # A backslash at the end of a line is how some terminals enter a line break.
    head = line[:_HEAD_CHARS].strip().removesuffix("\\")
    if not head:
        return _Kind.FRAGMENT if line[_HEAD_CHARS:].strip() else _Kind.BLANK
    is_indented = line.startswith(("  ", "\t"))
    if not is_indented and _SPEECH.match(head) and not head.endswith(("{", ";")):
        return _Kind.SPEECH
    if is_indented and not _WORDS.search(head) and _INDENTED_CODE.match(head):
        return _Kind.MACHINE
    if _LIST_ITEM.match(head) and not re.match(r"\d+ +[|│]|- {5}|\* commit \w{40}", head):
        return _Kind.PROSE
    if _OUTPUT.match(head):
        return _Kind.MACHINE
    if _CODE.match(head) and (is_indented or not _WORDS.match(head)):
        return _Kind.MACHINE
    if not is_indented and (head.endswith("?") or _PERSONAL_WORD.search(head)):
        return _Kind.SPEECH
    return _Kind.PROSE if _WORDS.search(head + " ") else _Kind.FRAGMENT


# Pastes that begin within a line.

_SOURCE = (
    r"(?:reviewer|(?:another|other|the|an?) (?:\w+ )?(?:agent|session|bot|llm|model)|copilot|codex"
    r"|claude|gemini|(?:chat)?gpt|cursor|bugbot|coderabbit|greptile|colleague|coworker|teammate"
    r"|customer|client|maintainer|support|slack|github|PR)"
)
_MESSAGE = r"(?:review|feedback|comment|message|reply|response|e-?mail|finding|report|analysis)s?"
_LEAD_IN = re.compile(
    rf"\b(?:{_MESSAGE} (?:\w+ ){{0,2}}(?:from|by) (?!me\b|my side)\w"
    rf"|(?:got|received|getting|have) (?:this|these|the following) (?:\w+ ){{0,2}}{_MESSAGE}"
    rf"|(?:got|received) (?:\w+ ){{0,3}}{_MESSAGE}"
    rf"|{_SOURCE}(?:'s)? (?:\w+ )?"
    rf"(?:said|says|wrote|replied|found|suggested|flagged|sent|{_MESSAGE})"
    r"|(?:he|she|they|(?-i:[A-Z][a-z]+)) (?:wrote|replied|commented|sent (?:me )?this)"
    r"|(?:another|this|next) (?:review comment|review))\b",
    re.IGNORECASE,
)
_ANNOUNCEMENT = re.compile(
    rf"(?:\w+ )?(?:this is|here is|here's|below is) (?:an?|the) {_MESSAGE} from {_SOURCE}\b",
    re.IGNORECASE,
)
_OWN_MESSAGE = re.compile(
    rf"\b(?:my|our) (?:own )?{_MESSAGE}|\b(?:should|must|when|whenever|if|for you|add|write)\b",
    re.IGNORECASE,
)
_INLINE_OUTPUT = re.compile(
    r"(?<=[:.?\"] )(?:\[[\w:. -]{2,30}\] \S|\$ \w|Traceback \(most|\w*Error: |error: |[{\[]$"
    r"|\{\"\w|\d{4}-\d\d-\d\d[T ]\d\d:)"
)


def _cut(line: str) -> list[str]:
    """The line, in pieces if it goes on from a person's lead-in into a paste."""
    head = line[:_HEAD_CHARS]
    if (colon := head.find(": ")) > 0 and _is_lead_in(head[: colon + 1]):
        pieces = [line[: colon + 2], *_cut_reply(line[colon + 2 :])]
        return pieces if pieces[1].strip() else [line]
    if line.endswith("\n") and (output := _INLINE_OUTPUT.search(head)):
        lead = line[: output.start()]
        if " " in lead.strip() and _kind(lead) is not _Kind.MACHINE:
            return [lead, line[output.start() :]]
    return [line]


def _cut_reply(message: str) -> list[str]:
    """A line of somebody's message, in two pieces if the user's reply follows on that line."""
    for sentence_end in re.finditer(r"[.!?\"”] ", message):
        if _REPLY.match(message, sentence_end.end()):
            return [message[: sentence_end.end()], message[sentence_end.end() :]]
    return [message]


def _is_lead_in(line: str) -> bool:
    """Whether the line ends by handing over somebody else's message."""
    ending = line.rstrip(" \\\r\n")[-_HEAD_CHARS:]
    if not ending.endswith(":"):
        return line.endswith("\n") and bool(_ANNOUNCEMENT.match(ending))
    sentence = ending.rpartition(". ")[2]
    return bool(_LEAD_IN.search(sentence)) and not _OWN_MESSAGE.search(sentence)


# Pastes with a mark at each end, and quotes.

_FENCE = re.compile(r"(`{3,}|~{3,}|\"{3})[\w+#.-]{0,20}$")
_PASTE_TAG = re.compile(
    r"<((?:\w+[_-])?(?:logs?|output|errors?|stderr|stdout|trace|stacktrace|diff|code|html|svg|div"
    r"|details|paste|pasted(?:[_-]\w+)?))(?: [^<>]*)?>",
    re.IGNORECASE,
)
_QUOTE = re.compile(r" {0,3}>(?: (?!\S{1,80}@\d)|>|\r?$)")


def _mark_enclosed(lines: list[str], kinds: list[_Kind]) -> None:
    # Vibe Kanban sets the user's own review comments as quotes under this heading.
    quotes_are_typed = any(line.startswith("## Review Comments (") for line in lines)
    missing_closers: set[str] = set()
    index = 0
    while index < len(lines):
        start, index = index, index + 1
        line = lines[start].strip().removesuffix("\\")
        if _QUOTE.match(lines[start]):
            if not quotes_are_typed:
                kinds[start] = _Kind.PASTED
            continue
        if fence := _FENCE.search(line[-40:]):
            closer = fence[1]
            if line.count(closer) > 1 or (closer == '"""' and line != closer):
                continue
            first = start if line == fence[0] else start + 1
        elif tag := _PASTE_TAG.match(line[:_HEAD_CHARS]):
            closer, first = f"</{tag[1]}>", start
            if closer in line:
                continue
        else:
            continue
        # Each closer that is missing costs a search to the end, so only a few may be missing.
        if closer in missing_closers or len(missing_closers) > 8:
            continue
        if (end := _closing_line(lines, index, closer)) is None:
            missing_closers.add(closer)
            continue
        index = end + 1
        has_words_after = bool(_WORDS.search(lines[end].rpartition(closer)[2][:_HEAD_CHARS]))
        _mark(kinds, first, end if has_words_after else index)


def _closing_line(lines: list[str], start: int, closer: str) -> int | None:
    """The index of the line that closes a block. A fence with a language opens an inner block."""
    depth = 1
    for index in range(start, len(lines)):
        if closer in lines[index]:
            opens = closer[0] == "`" and re.fullmatch(r"`+[a-z]+", lines[index].strip())
            depth += 1 if opens else -1
            if not depth:
                return index
    return None


def _mark(kinds: list[_Kind], start: int, end: int) -> None:
    kinds[start:end] = [_Kind.PASTED] * (end - start)


# Other people's and agents' messages.

_MESSAGE_OPENING = re.compile(
    r"[\W_]{0,8}(?:Potential issue|Refactor suggestion|Nitpick)[\W_]{0,3}(?:\||$)"
    r"|\W{0,4}(?:Critical|High|Medium|Low) Severity\W{0,4}$|.{0,20}!\[(?:P\d Badge|high|medium)\]"
    r"|\W{0,4}Actionable comments posted|\W{0,4}Pull request overview|.{0,12}Prompt for AI Agent"
    r"|Verify each finding against|This is a comment left during a code review"
    r"|In `?@?[\w./-]+`? (?:around|at) lines? \d|\W{0,4}\[P\d\] .*\w\.\w+:\d"
    r"|\S+(?:\[bot\]| bot| AI)? (?:commented|reviewed|left a comment)(?: on \w+ \d| .{1,20} ago|$)"
    r"|[\w-]+\[bot\]|[⏺●] [A-Z]|On .{8,80} wrote:$|From: .*@|-+ ?Forwarded message"
    r"|[A-Z][\w. ]{1,30}(?: {2}| — Today at | \[)\[?\d\d?:\d\d(?: [AP]M)?\]?$"
)
_REPLY = re.compile(
    r"(?:can|could|would|do|should) (?:you|we)\b|what do you|is (?:this|that|it|he|she)\b"
    r"|(?:please )?(?:fix|address|check|verify|apply|ignore|skip) (?:it|this|that|these|them|all)\b"
    r"|I (?:dis)?agree|I (?:don't )?(?:think|want)|from now on|thoughts\b|wdyt|my (?:take|view)",
    re.IGNORECASE,
)
_PERSONAL_TONE = re.compile(
    r"\?(?:\s|$)|\b(?:I|[Ww]e|[Mm]y|[Oo]ur|[Yy]ou|[Pp]lease|[Ll]et'?s|Never|Always|Don't|Do not)\b"
)
_IDENTIFIER = re.compile(r"[a-z][A-Z][a-z]|[a-z]_[a-z]|\w\(\)|`\w")
_SUGGESTION = re.compile(r"[.;] Consider (?:\w+ing|either)\b")
_CONSEQUENCE = re.compile(
    r"\b(?:This (?:could|can|may|causes|means|creates|makes|results|leads|duplicates)"
    r"|(?:could|can|may|will) (?:lead to|cause|result in)|, (?:causing|making|breaking|leaving)"
    r"|silently|unconditionally|inconsistent with|(?:at|on|in) lines? (?=\d)|However,|potentially)"
)


def _mark_messages(lines: list[str], kinds: list[_Kind]) -> None:
    index = 0
    while index < len(lines):
        start, index = index, index + 1
        if kinds[start] in (_Kind.PASTED, _Kind.BLANK):
            continue
        if _is_review_finding(lines[start]):
            kinds[start] = _Kind.PASTED
            continue
        if not _MESSAGE_OPENING.match(lines[start][:_HEAD_CHARS].strip()):
            if not _is_lead_in(lines[start]):
                continue
            start += 1
            while start < len(lines) and kinds[start] is _Kind.BLANK:
                start += 1
            # A message that is fenced or quoted has its own end.
            if start == len(lines) or kinds[start] is _Kind.PASTED:
                continue
        index = _message_end(lines, kinds, start)
        if sum(map(len, lines[start:index])) >= _MIN_MESSAGE_CHARS:
            _mark(kinds, 0 if _has_title(lines, kinds, start) else start, index)


def _has_title(lines: list[str], kinds: list[_Kind], start: int) -> bool:
    """Whether the text opens with a finding's title, which a review bot sets above the severity."""
    return (
        start == 2
        and "Severity" in lines[start][:30]
        and kinds[:2] == [_Kind.PROSE, _Kind.BLANK]
        and lines[0][0].isupper()
        and lines[0].rstrip()[-1].isalnum()
    )


def _is_review_finding(line: str) -> bool:
    """Whether the line is a paragraph in a review bot's impersonal manner, about named code."""
    if not _SHORT_CHARS < len(line) < _MAX_FINDING_CHARS or not line[0].isupper():
        return False
    if _PERSONAL_TONE.search(line) or not _IDENTIFIER.search(line):
        return False
    return bool(_SUGGESTION.search(line)) or len(set(_CONSEQUENCE.findall(line))) >= 2


def _message_end(lines: list[str], kinds: list[_Kind], start: int) -> int:
    """The index of the first line after `start` where the user seems to speak again."""
    last = len(lines) - 1
    while last > start and kinds[last] is _Kind.BLANK:
        last -= 1
    has_body = False
    for index in range(start + 1, last + 1):
        line = lines[index]
        has_body = has_body or len(lines[index - 1]) >= _MIN_MESSAGE_CHARS
        if kinds[index] in (_Kind.PASTED, _Kind.MACHINE) or not line[0].isalpha():
            continue
        opens_paragraph = kinds[index - 1] is _Kind.BLANK
        if has_body and _REPLY.match(line):
            return index
        if (
            opens_paragraph
            and re.match(r"[a-z']+[ ,.?!]", line)
            and kinds[index] is not _Kind.FRAGMENT
        ):
            return index
        if has_body and index == last and kinds[index] is _Kind.SPEECH:
            return index
        if has_body and index == last and opens_paragraph and len(line) < _SHORT_CHARS:
            return index
        # An agent's terminal indents all of its message, so a line at the margin is not part of it.
        if lines[start].startswith(("⏺", "●")):
            return index
    return len(lines)


# Output, code and data without marks.


def _mark_output(lines: list[str], kinds: list[_Kind]) -> None:
    index = 0
    while index < len(lines):
        if kinds[index] is not _Kind.MACHINE:
            index += 1
            continue
        start, index = index, _output_end(lines, kinds, index)
        machine_lines = kinds[start:index].count(_Kind.MACHINE)
        other_lines = index - start - machine_lines - kinds[start:index].count(_Kind.BLANK)
        is_long_data = len(lines[start]) > _HEAD_CHARS and lines[start].rstrip().endswith("}")
        if machine_lines >= 2 or other_lines >= 2 or is_long_data:
            _mark(kinds, start, index)


def _output_end(lines: list[str], kinds: list[_Kind], start: int) -> int:
    """The index after the last line of the output that begins at `start`."""
    end, in_diff = start + 1, False
    for index in range(start + 1, len(lines)):
        line, kind = lines[index], kinds[index]
        in_diff = in_diff or lines[index - 1].startswith("@@ -")
        is_diff_line = in_diff and index == end and line[0] in "+- \\"
        if kind is _Kind.MACHINE or is_diff_line or (index == end and line[0] == ">"):
            end = index + 1
        elif kind in (_Kind.SPEECH, _Kind.PASTED) or index - end >= _MAX_GAP_LINES:
            break
        elif kind is _Kind.BLANK:
            continue
        elif _continues_output(line, kind, kinds[end:index]):
            end = index + 1
        elif kind is _Kind.PROSE and _may_be_remark(line, kinds[index - 1]):
            break
    return end


def _continues_output(line: str, kind: _Kind, gap: list[_Kind]) -> bool:
    """Whether a line of no clear kind belongs to the output that ended before the `gap` lines."""
    if gap:
        return gap == [_Kind.BLANK] and line.startswith("    ")
    return line[0] in " \t" or (kind is _Kind.FRAGMENT and not _is_plain(line))


def _may_be_remark(line: str, previous: _Kind) -> bool:
    """Whether a sentence between two lines of output may be the user's, between two pastes."""
    if previous is _Kind.BLANK:
        return line[0].isalnum() or line[0] in "-*#"
    return line[0].isalpha() and line.rstrip().endswith(":")


def _is_plain(line: str) -> bool:
    """Whether the line is only a few words, such as a person's short remark after a paste."""
    return bool(re.fullmatch(r"[^\W\d_][\w ,'’]*[.!]?\s*", line[:_HEAD_CHARS]))
