"""Reads what an agent did about an error from the rest of the turn in which it met it.

A turn keeps a command's output only if it failed, so one with no error after it has worked.
"""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from afterword.capture.turns import Part
from afterword.extraction.english import prose
from afterword.schemas.turns import REPLY_KINDS
from afterword.text.error_lines import ErrorLine, telling_lines
from afterword.text.terms import query_terms

_MOST_PARTS = 16
_MOST_PARTS_TO_ANSWER = 5
_MOST_REPLIES = 4
_MOST_COMMANDS = 2
_MOST_CHANGES = 2
_REMARK_CHARS = 260
_COMMAND_CHARS = 160

_STEPS = re.compile(r"\s*(?:&&|\|\||;|\n)\s*")
_MOVE = re.compile(r"^cd (?:\"[^\"]*\"|\S+) *(?:&&|;) *")
_OUTPUT = re.compile(r"(?: 2>(?:&1|/dev/null))?(?: ?\| ?(?:head|tail)\b[^|;&\n]*)?$")
_LOOKS = re.compile(
    r"(?:ls|cat|head|tail|find|grep|rg|which|type|echo|pwd|wc|cd|sleep|ps|lsof|env|test|sed -n"
    r"|git (?:-C \S+ )?(?:status|log|diff|fsck|cat-file|show|remote|branch|rev-parse|ls-\w+)"
    r"|gh \w+ (?:view|list|checks|status))\b|.* (?:--version|--help|version)\b"
)
_SETS_UP = re.compile(
    r"(?!git )(?:\S+ ){1,4}?(?:\w+:)?(?:install|ci|add|sync|build|generate|setup|trust|tidy"
    r"|login|migrate|rebuild|up|start|download)(?: |$)"
    r"|(?:export|unset|source|chmod|mkdir|ln|nvm) |git (?:pull|config)\b"
)
_LACKS = re.compile(
    r"(?i)(?:cannot|could not|can.t|unable to) (?:find|locate|resolve|load)|no module|not installed"
    r"|command not found|generated|fetch first"
)
_MISUSE = re.compile(
    r"(?i)(?:unknown|unrecogni[sz]ed|unexpected|invalid|no such) (?:\w+ )?"
    r"(?:flag|option|argument|(?:sub)?command)"
    r"|(?:does not|doesn.t) (?:accept|take) (?:\w+ )?(?:option|argument)"
)
# Whether it is safe to destroy or to overrule depends on the day, so it is no general fix.
_DRASTIC = re.compile(
    r"\brm -\w*r|--force\b|--no-verify|--no-gpg-sign|gpgsign=false|--hard\b|--admin\b|\bpush -f"
    r"|\bgit (?:clean|restore|checkout (?:\S+ )?--|checkout \S+\.\w+)|--delete|branch -D|\bp?kill"
)
# Running fewer tests, or committing other files, gets round nothing.
_ROUTINE = re.compile(r"\b(?:test|pytest|lint|typecheck|commit|git add|git checkout)\b")
_EXPLAINS = re.compile(
    r"(?i)\b(?:needs?|requires?|because|since|due to|caused|root cause|instead|missing|stale"
    r"|pre-?existing|the (?:issue|problem|fix) (?:is|was)|triggers|must|deprecat\w+"
    r"|(?:is|are|was|does|do)(?: not|n['’]t)|can['’]t|cannot)\b"
)
_BLAMES = re.compile(r"(?i)\b(?:(?:is|are|comes?|coming) (?:all )?from|leftover|pick\w+ up)\b")
_FOLDER = re.compile(r"`([\w.-]+(?:/[\w.-]+)+/?)`")
_ONLY_LOOKS = re.compile(
    r"(?i)\b(?:let me|i(?:['’]ll| will| need to)|need to|let['’]s) (?:also |first |just )?"
    r"(?:check|look|see|read|re-read|investigate|verify|find|examine|debug|understand|confirm)\b"
    r"|\b(?:maybe|might|perhaps|likely|probably|seems?)\b|\?$"
)
_LEAVES_IT = re.compile(
    r"(?i)pre-?existing|unrelated|not related|expected to fail|(?:is|are|['’]s) expected\b(?! to)"
)
_ADVISES = re.compile(r"(?i)\b(?:you (?:can|could|should|must|need to|have to)|use|try|instead)\b")
_FAILED_AGAIN = re.compile(r"(?i)\b(?:fails|still|same (?:error|issue)|didn['’]t work)\b")
_NEXT_STEP = re.compile(
    r"(?i)(?:let me|i['’]ll|need to) (?:try|use|remove|add|run|set)\b|(?:the )?fix(?::| is| was)"
    r"|i(?:['’]ve)? (?:added|changed|removed|replaced|pinned|set)\b"
)
_SET_UP_WORDS = re.compile(r"(?i)\b(?:install|depend|buil[dt]|rebuil|regenerat|trust)")
_COMMON = set(query_terms("error fatal failed test file run cannot not no command git go src"))


class Remedy(NamedTuple):
    remark: str
    """What the agent said of the cause or the cure."""
    steps: list[str]
    """The commands with which it got past the error. Of a long one, only what it changed."""
    is_by_user: bool = False
    """The remark is the user's, who told the agent what to run."""


def meetings(parts: Sequence[Part], line: ErrorLine) -> list[int]:
    """Returns the places of the parts that have the error."""
    return [
        place
        for place, part in enumerate(parts)
        if part.kind == "error" and line.key in (known.key for known in telling_lines(part.text))
    ]


def remedy_in(
    parts: Sequence[Part], line: ErrorLine, next_turn: Sequence[Part] = ()
) -> Remedy | None:
    """Returns what followed the last time that the turn met the error, if that tells anything."""
    if not (met := meetings(parts, line)):
        return None
    failed = next((part.text for part in parts[met[-1] :: -1] if part.kind == "command"), "")
    after = parts[met[-1] + 1 :][:_MOST_PARTS]
    if told := _told_by_user(after[:_MOST_PARTS_TO_ANSWER]):
        return told
    is_last_error = all(part.kind != "error" for part in parts[met[-1] + 1 :])
    if is_last_error and (told := _told_afterwards(next_turn, _bare(failed))):
        return told
    words = set(query_terms(line.key)) - _COMMON
    steps = list(_steps(after, _bare(failed), line, words))[:_MOST_COMMANDS]
    # What was wrong in one piece of code says little of the next that gets the same complaint.
    if line.is_in_code and not (steps and _LACKS.search(line.text)):
        return None
    remark = _remark(after, words, is_cured=bool(steps)) or _blamed_folder(after, line)
    # That a failure was left alone once is no reason to dismiss the next.
    remark = "" if _LEAVES_IT.search(remark) else remark
    return Remedy(remark, steps) if remark or steps else None


def _told_afterwards(next_turn: Sequence[Part], failed: str) -> Remedy | None:
    """Finds a command that the user's next prompt advised in the failed one's place."""
    work = [part for part in next_turn if part.kind not in REPLY_KINDS]
    if not (work[1:] and work[0].kind == "prompt" and _ADVISES.search(work[0].text)):
        return None
    command = _bare(work[1].text)
    if command == failed or not _is_alike(command, failed) or len(work[0].text) > _REMARK_CHARS:
        return None
    return _told_by_user([Part("aside", work[0].text), *next_turn[next_turn.index(work[1]) :][:2]])


def _told_by_user(after: Sequence[Part]) -> Remedy | None:
    """Finds a command that the user gave the agent soon after the error, and that then worked."""
    for place, (said, part) in enumerate(pairwise(after)):
        if said.kind == "error":
            break
        if said.kind != "aside" or part.kind != "command":
            continue
        command = _bare(part.text)
        is_given = " ".join(command.split()[-2:]) in said.text and " " in command
        has_failed = any(map(_tells_of_failure, after[place + 2 : place + 3]))
        is_fit = not (_LOOKS.match(command) or _DRASTIC.search(command) or _ROUTINE.search(command))
        if is_given and is_fit and not has_failed and len(command) <= _COMMAND_CHARS:
            return Remedy(said.text, [f"`{command}`"], is_by_user=True)
    return None


def _steps(after: Sequence[Part], failed: str, line: ErrorLine, words: set[str]) -> Iterator[str]:
    """Yields the commands that set up what was lacking, or the failed one in a form that worked."""
    is_set_up, is_misuse = False, bool(_MISUSE.search(line.text))
    for place, part in enumerate(after):
        if part.role == "user" or (part.kind in REPLY_KINDS and _LEAVES_IT.search(part.text)):
            return
        if part.kind != "command" or any(map(_tells_of_failure, after[place + 1 : place + 2])):
            continue
        command = _bare(part.text)
        acts = [step for step in _STEPS.split(command) if not _LOOKS.match(step)]
        if is_misuse and _keeps_what_was_refused(command, failed, line):
            continue
        if is_misuse and _is_alike(command, failed):
            acts = [command]
        # A command with a fallback may have failed unseen.
        if not acts or "||" in command:
            continue
        if command == failed or _DRASTIC.search(command):
            return
        fits = _LACKS.search(line.text) or words.intersection(query_terms(command))
        if (
            fits
            and not is_misuse
            and any(map(_SETS_UP.match, acts))
            and len(command) <= _COMMAND_CHARS
        ):
            is_set_up = True
            yield f"`{command}`"
            continue
        is_wrapped = " " in failed and command.endswith(failed)
        is_changed = _is_alike(command, failed) and (is_misuse or not _ROUTINE.search(command[:80]))
        if not is_set_up and (is_wrapped or is_changed):
            yield from filter(None, [_mended(failed, command)])
        return


def _tells_of_failure(part: Part) -> bool:
    """An error that a turn has already is not stored again, so only a remark may show it."""
    return part.kind == "error" or (
        part.kind in REPLY_KINDS and bool(_FAILED_AGAIN.search(part.text[:100]))
    )


def _keeps_what_was_refused(command: str, failed: str, line: ErrorLine) -> bool:
    """Whether the option that the line refuses is still where the failed command had it."""
    refused = {word.strip("'\"`:,") for word in line.text.split()}
    both = set(pairwise(failed.split())).intersection(pairwise(command.split()))
    return any(word in refused and word.startswith("-") for _, word in both)


def _is_alike(command: str, failed: str) -> bool:
    """Whether the command does what the failed one was to do."""
    new, old = (set(re.findall(r"[\w-]+", text[:300])) for text in (command, failed))
    is_same_program = command.split()[:1] == failed.split()[:1]
    return bool(old) and len(new & old) >= (0.4 if is_same_program else 0.7) * len(old)


def _mended(failed: str, command: str) -> str:
    """Gives a short command, and how it differs from the failed one if that is in a word or two.

    The difference is what carries over to a command with other arguments.
    """
    old, new = failed.split(), command.split()
    changes = [
        (" ".join(old[i:j]), " ".join(new[k:m]))
        for tag, i, j, k, m in SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
        if tag != "equal"
    ]
    told = " and ".join(_change(*change) for change in changes)
    is_small = 0 < len(changes) <= _MOST_CHANGES and len(told) <= _COMMAND_CHARS
    if len(command) <= _COMMAND_CHARS:
        return f"`{command}` ({told})" if is_small else f"`{command}`"
    return f"the same `{' '.join(new[:2])}` command {told}" if is_small else ""


def _change(was: str, now: str) -> str:
    if not now:
        return f"without `{was}`"
    return f"with `{now}` in place of `{was}`" if was else f"with `{now}`"


def _remark(after: Sequence[Part], words: set[str], *, is_cured: bool) -> str:
    """Returns the first sentence that explains this error, with the cure if that comes next."""
    replies = [part.text for part in after if part.kind in REPLY_KINDS][:_MOST_REPLIES]
    for reply in replies:
        sentences = [sentence.text for sentence in prose.sentences_of(reply)][:4]
        for sentence, following in zip(sentences, [*sentences[1:], ""], strict=False):
            if not _EXPLAINS.search(sentence) or _ONLY_LOOKS.search(sentence):
                continue
            terms = set(query_terms(sentence)) - _COMMON
            is_cure = not is_cured and _NEXT_STEP.match(following)
            least = 1 if is_cure and reply is replies[0] else 2
            is_about = len(words & terms) >= least or (is_cured and _SET_UP_WORDS.search(sentence))
            # A sentence that only repeats the error adds nothing to it.
            if is_about and len(terms - words) >= 2:
                both = f"{sentence} {following}"
                return both if is_cure and len(both) <= _REMARK_CHARS else sentence
    return ""


def _blamed_folder(after: Sequence[Part], line: ErrorLine) -> str:
    """Returns a sentence that puts the error down to a folder which it names again this time."""
    replies = [part.text for part in after if part.kind in REPLY_KINDS][:_MOST_REPLIES]
    blaming = (
        sentence.text
        for reply in replies
        for sentence in prose.sentences_of(reply)
        if _BLAMES.search(sentence.text) and not _ONLY_LOOKS.search(sentence.text)
        if any(folder in line.text for folder in _FOLDER.findall(sentence.text))
    )
    return next(blaming, "")


def _bare(command: str) -> str:
    """Returns a command without the folder that it moves to, and the trimming of its output."""
    return _OUTPUT.sub("", _MOVE.sub("", command.strip()[:2_000]))
