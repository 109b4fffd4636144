"""Ties an error to the reply that says how it was fixed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from afterword.extraction.chunks import Turn
from afterword.extraction.english import claims, prose
from afterword.facts.claims import Claim
from afterword.facts.statements import Statement

_ERROR = re.compile(
    r"\b\w*(?:Error|Exception)\b(?::| \[)[^\n`]{3,}|\b(?:ERR_|E_)[A-Z0-9_]{3,}[^\n`]*"
    r"|\bE(?:CONN|ADDR|NO|ACCES|PERM|RESOLVE|TIMEDOUT|MFILE|PIPE)[A-Z]*\b[^\n`]*"
    r"|\b(?i:error|fatal|panic)(?: TS\d+|\[\w+\])?: [^\n`]{3,}"
    r"|(?m:^)[^\n`]{0,60}?\b(?:fails|crashes|dies) with [^\n`]{3,}"
    r"|(?m:^)[^\n`]{0,120}?(?i:command not found|permission denied"
    r"|no such file|segmentation fault)[^\n`]*"
)
_FIXED = re.compile(
    r"(?i)\b(?:fixed|resolved|solved)\b(?! (?:\w+ )?(?:size|width|point|rate|number))"
    r"|\bthe (?:(?:fix|solution) is|(?:fix|solution|cause|problem|issue|culprit) was)\b"
    r"|\b(?:pass(?:es)?|works?|builds?|succeeds?) (?:now|again)\b|\berror (?:is gone|went away)"
)
_NOT_YET = re.compile(
    r"(?i)\b(?:not|n['’]t|never|should|could|would|might|may|will|can|if|once|until|still|likely"
    r"|probably|let me|try)\b|n['’]t\b|\?"
)
_CONFIRMED = re.compile(
    r"(?i)^\W*(?:(?:ok|yes|yep|thanks|great|nice|perfect)\W+)*(?:(?:that|this|it) "
    r"(?:fixed it|worked|did it|did the trick|solved it|works now)|works now|fixed\W*$)"
)
# These say that something failed, and not what.
_BARE = re.compile(
    r"(?i)exit(?:ed with)? (?:code|status)|\(exit=|command failed|process completed|failed to run"
    r"|Traceback"
)
# An agent that mistypes a path or a quote corrects that at once, and learns nothing lasting.
_SLIP = re.compile(r"(?i)no such file|syntax error|unknown (?:flag|option)|did not match any")
_LABEL = re.compile(r"(?i)(?:the )?(?:root cause|cause|problem|issue|fix|solution):")
# These announce the work, or report on it, and say nothing of what it was.
_EMPTY = re.compile(
    r"(?i)(?:i(?:['’]ve| have)? )?(?:found and )?(?:fixed|done|resolved|solved)"
    r"(?: (?:it|that|the \w+))?\W*$"
    r"|the fix (?:is|has been) |here(?:['’]s| is| are)|all (?:\w+ ){0,2}(?:pass|green)"
    r"|(?:committed|pushed)\b|you can\b|.*\?$"
)
_WORKS = re.compile(r"(?i)the (?:\S+ ){1,3}works now\W*")
_EDITED = re.compile(r"(?:I(?:['’]ve)? )?(?i:added|updated|changed|removed|replaced|pinned|set) ")
_ASKS_FOR_A_FIX = re.compile(r"(?i)\b(?:fix|still|same error|fail\w*)\b")
_QUOTED_NAME = re.compile(r"""['"](\w+(?:_\w+|[a-z][A-Z]\w*))['"]""")
_COMMON = claims.words_of("error fatal failed fails fix test tests file found run cannot could")
_ERROR_CHARS = 160
_FIX_CHARS = 320


def has_error(turn: Turn) -> bool:
    return any(map(errors_of, (turn.user_with_pastes, *turn.texts("error"))))


def errors_of(text: str) -> list[str]:
    found = _ERROR.findall(text if len(text) < 6000 else f"{text[:3000]}\n{text[-3000:]}")
    return [" ".join(line.split())[:_ERROR_CHARS] for line in found]


def fix_in(turn: Turn, earlier: Sequence[Turn]) -> list[Statement]:
    if earlier and _CONFIRMED.match(turn.user):
        fixer, fix = earlier[-1], _joined([s.text for s in prose.sentences_of(earlier[-1].reply)])
    else:
        fixer, fix = turn, _account(turn.reply) or _edit_for_a_paste(turn)
    suspects = [suspect for suspect in (*earlier, turn) if suspect.at <= fixer.at]
    for suspect in reversed(suspects if fix else []):
        if suspect is not fixer and _account(suspect.reply):
            break
        if error := _error_behind(fix, suspect, fixer):
            lenders = tuple({fixer.id} - {turn.id})
            statement = Statement("note", f"{error}\nFix: {fix}", fix, turn.id, False, Claim())
            return [as_note(replace(statement, context_ids=lenders), suspect.id)]
    return []


def as_note(statement: Statement, error_id: int) -> Statement:
    """It is compared with no other note: one error can have several fixes."""
    return replace(
        statement,
        kind="note",
        claim=Claim(topic=claims.words_of(statement.text), whole=False),
        memory_type="Error",
        note_type="reference",
        context_ids=tuple({*statement.context_ids, error_id} - {statement.source_id}),
        error_id=error_id,
        by_assistant=True,
    )


def _account(reply: str) -> str:
    """Returns the sentences that give the cause and the cure, if the reply says it is fixed."""
    sentences = [sentence.text for sentence in prose.sentences_of(reply)]
    labelled = [sentence for sentence in sentences if _LABEL.match(sentence)]
    if len(labelled) == 2 and re.match(r"(?i)(?:the )?(?:fix|solution): \S", labelled[1]):
        cause, cure = (sentence.partition(":")[2].strip() for sentence in labelled)
        return f"{cure.rstrip('.:')}. {cause}".strip()
    for place, sentence in enumerate(sentences):
        # "The upload works now", and no more, tells of a step on the way to another error.
        is_step = _WORKS.fullmatch(sentence) and not place
        if _FIXED.search(sentence) and not (is_step or _NOT_YET.search(sentence)):
            return _joined(sentences[place if len(sentences) > 3 else 0 :])
    return ""


def _edit_for_a_paste(turn: Turn) -> str:
    """Returns the opening of a reply that tells of an edit, in the words of the user's error."""
    pasted = claims.words_of(" ".join(errors_of(turn.user_with_pastes))) - _COMMON
    edit = _joined([sentence.text for sentence in prose.sentences_of(turn.reply)]) if pasted else ""
    is_made = turn.looked and _EDITED.match(edit) and not _NOT_YET.search(edit)
    return edit if is_made and len(pasted & claims.words_of(edit)) >= 2 else ""


def _joined(sentences: Sequence[str]) -> str:
    """Joins the first sentences that say something. A line that opens a list ends them."""
    text = ""
    for sentence in sentences[:4]:
        if sentence.endswith(":") or (text and len(text) + len(sentence) > _FIX_CHARS):
            break
        if not _EMPTY.match(sentence):
            text = f"{text} {sentence}".strip()
    return text if len(text.split()) >= 3 else ""


def _error_behind(fix: str, suspect: Turn, fixer: Turn) -> str | None:
    """Returns the error that the fix is for. An agent meets many, and tells of few of them."""
    words = claims.words_of(fix) - _COMMON

    def shared(error: str) -> int:
        # An identifier that the error quotes says as much as two words.
        names = [name for name in _QUOTED_NAME.findall(error) if name in fix]
        return len(words & claims.words_of(error)) + bool(names)

    pasted = [error for error in errors_of(suspect.user_with_pastes) if not _BARE.search(error)]
    met = [
        error
        for text in reversed(suspect.texts("error"))
        for error in errors_of(text)
        if not (_BARE.search(error) or _SLIP.search(error))
    ]
    if pasted and suspect is fixer:
        return max(pasted, key=shared)
    if not (error := max((*pasted, *met), key=shared, default=None)):
        return None
    is_asked = suspect is not fixer and _ASKS_FOR_A_FIX.search(fixer.user)
    is_plain = shared(error) or not fixer.looked
    return error if shared(error) >= 2 or (is_asked and is_plain) else None
