"""Finds the lines that tell one error from another in a failed command's output."""

import re
from typing import NamedTuple

from afterword_hooks.patterns import without_colours

_MOST_LINES = 3
_LEAST_WORDS = 3
_LINE_CHARS = 400
_END_CHARS = 10_000

_TROUBLE = re.compile(
    r"(?i:\b(?:\w*error|\w*exception|fatal|panic|cannot|can['’]t|could(?: not|n['’]t)|unable to"
    r"|fail(?:ed|s)|denied|refus(?:ed|ing)|rejected|missing|invalid|unknown|undefined|unexpected"
    r"|unsupported|unrecogni[sz]ed|deprecated|timed out|must|requires?|already|no (?:such|module)"
    r"|(?:is|are|was|does|do)(?: not|n['’]t)|not (?:found|set)|segmentation fault)\b)"
    r"|\bERR_[A-Z_]+|\bE(?:CONN|ADDR|NO|ACCES|PERM|RESOLVE|TIMEDOUT|MFILE|PIPE)[A-Z]*\b"
)
_LABELLED = re.compile(r"(?i:error|exception|fatal|panic)\b[^:]{0,12}:|ERR_|command not found")
# These say that something failed and not what, or they are the code, the advice or the log around.
_SAYS_NOTHING = re.compile(
    r"(?i)exit(?:ed)?(?: with)? (?:code|status)|exited \(|\(exit=|\b(?:command|run|script|task"
    r"|build|tests?|job|hook|lifecycle script `?\w+`?) failed|failed to push some"
    r"|\b\d+ (?:\w+ )?(?:errors?|fail\w*|problems?)\b|errors? (?:were|was) |unhandled error between"
    r"|^\W*(?:hint|warn(?:ing)?|note|help|usage|info|debug|please|traceback|failed:|at )"
    r"|^\d+ *[|│]|^[$>+│|/#*-]|^\[(?:started|completed|skipped|failed)\]|[{;(]$|=>|\tpass\t"
    r"|\[warn|^this (?:error|might|may) |complete log"
    r"|for more information|not found \(HTTP|^\"message\":|^[!i] |^[\w.]+\((?!\d)"
    r"|already up to date|^(?:raise|throw|return|if|const|except) "
)
# What a test expected differs with each change, although the line is the same.
_TEST_RESULT = re.compile(
    r"^\W*(?:\((?:fail|pass|skip)\)|FAIL|PASS|RUN\b|ok\b)|^[✓✔✗✘×]|expect\(|Assertion"
    r"|^(?:Expected|Received|Error Trace)|^Error:\s+(?:Should|Not equal|Received|An error)"
)
# An agent that mistypes a path or a quote, or meets a conflict, needs no help with that.
_PASSING = re.compile(
    r"(?i)no such file|no matches found|did not match any|(?:syntax|parse) error|unexpected EOF"
    r"|(?:file|path|directory) does not exist|merge failed|could not apply|conflict"
    r"|to replace not found|of the string to replace"
)
# A task runner or a shell puts its own name before each line.
_RUNNER = re.compile(
    r"^(?:(?:@[\w./-]+[: ]|[\w./-]+:)[a-z][\w:-]*: +|[\w./-]+ (?:test|build|lint|typecheck): +"
    r"|\[[a-z][\w:-]*\] +|npm (?:error|ERR!) +|failed to run \w+: +)?"
    r"(?:(?:\(eval\)|(?:/[\w/]+/)?(?:ba|z|da)?sh):(?: line)? ?(?:\d+:)? +)?"
)
# These differ from one run or machine to the next.
_VOLATILE = re.compile(
    r"(?<!\S)[^\s:]+\.\w+(?:(?::\d+)+|\(\d+,\d+\)):?"
    r"|\b(?:imported from|from|at|in) ['\"]?(?:[A-Za-z]:|~)?[/\\]\S+|https?://\S+"
    r"|(?<![\w.@/\\-])(?:[A-Za-z]:)?[\w.~-]*(?:[/\\][\w.@-]+)*[/\\](?=[\w.@])"
    r"|\b(?:line|column|char|pid) \d+|#\d+|\b\d{4}[-/]\d\d[-/]\d\d\S*|\d\d:\d\d\S*"
    r"|\b0x[0-9a-f]+\b|\b(?=[a-f-]*\d)[0-9a-f-]{7,}\b|\b\d+(?:\.\d+)? ?m?s\b|\d{5,}",
    re.IGNORECASE,
)
_IN_CODE = re.compile(r"\S+\.\w+(?::\d+:|\(\d+,\d+\))")
_WORD = re.compile(r"\w+")


class ErrorLine(NamedTuple):
    text: str
    key: str
    """Its words without folders, line numbers, addresses and times. One error has one key."""

    @property
    def is_in_code(self) -> bool:
        """Whether a compiler or a linter says it of a place in a source file."""
        return bool(_IN_CODE.match(self.text))


def telling_lines(output: str) -> list[ErrorLine]:
    """Returns the few lines that say what went wrong, the most telling first."""
    if len(output) > 2 * _END_CHARS:
        output = f"{output[:_END_CHARS]}\n{output[-_END_CHARS:]}"
    found: dict[str, ErrorLine] = {}
    for raw in dict.fromkeys(without_colours(output).splitlines()):
        # A reply in JSON may run into the message that follows it.
        line = _RUNNER.sub("", raw.rpartition("]}")[2].strip()[:_LINE_CHARS]).strip()
        if not _TROUBLE.search(line) or _PASSING.search(line) or _TEST_RESULT.search(line):
            continue
        # A line of wrapped advice begins in the middle of a sentence.
        if line[0].islower() and ":" not in line and ". " in line:
            continue
        key = key_of(line)
        if len(key.split()) >= _LEAST_WORDS and not says_nothing(line):
            found.setdefault(key, ErrorLine(" ".join(line.split()), key))
    return sorted(found.values(), key=lambda line: not _LABELLED.search(line.text))[:_MOST_LINES]


def says_nothing(line: str) -> bool:
    """Whether any failure could print the line, as it could "Exit code 1"."""
    return bool(_SAYS_NOTHING.search(line.lstrip("/")))


def key_of(line: str) -> str:
    return " ".join(_WORD.findall(_VOLATILE.sub(" ", line)))
