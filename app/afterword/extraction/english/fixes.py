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
_ERROR_CHARS = 160
_FIX_CHARS = 320


def error_in(turn: Turn) -> str | None:
    """The line that names it: in the user's paste, or else the last that a command gave."""
    for text in (turn.user_with_pastes, *reversed(turn.texts("error"))):
        if found := errors_of(text):
            return found[-1]
    return None


def errors_of(text: str) -> list[str]:
    found = _ERROR.findall(text if len(text) < 6000 else f"{text[:3000]}\n{text[-3000:]}")
    return [" ".join(line.split())[:_ERROR_CHARS] for line in found]


def fix_in(turn: Turn, earlier: Sequence[Turn]) -> list[Statement]:
    if earlier and _CONFIRMED.match(turn.user):
        fixer, fix = earlier[-1], _joined([s.text for s in prose.sentences_of(earlier[-1].reply)])
    else:
        fixer, fix = turn, _account(turn.reply)
    suspects = [suspect for suspect in (*earlier, turn) if suspect.at <= fixer.at]
    for suspect in reversed(suspects if fix else []):
        if suspect is not fixer and _account(suspect.reply):
            break
        if (error := error_in(suspect)) and _bears_on(error, suspect, fixer, fix):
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
    """From the sentence that says that it is fixed, if one does."""
    sentences = [sentence.text for sentence in prose.sentences_of(reply)]
    for place, sentence in enumerate(sentences):
        if _FIXED.search(sentence) and not _NOT_YET.search(sentence):
            fix = _joined(sentences[place if len(sentences) > 3 else 0 :])
            return fix if len(fix.split()) >= 4 else _joined(sentences)
    return ""


def _joined(sentences: Sequence[str]) -> str:
    text = ""
    for sentence in sentences[:3]:
        if text and len(text) + len(sentence) > _FIX_CHARS:
            break
        text = f"{text} {sentence}".strip()
    return text


def _bears_on(error: str, suspect: Turn, fixer: Turn, fix: str) -> bool:
    """An agent meets many errors on its way, and its summary is about few of them."""
    if error in " ".join(suspect.user_with_pastes.split()) and suspect is fixer:
        return True
    words = claims.words_of(error) - {"error"}
    asked = re.search(r"(?i)\b(?:fix|still|same error|fail\w*)\b", fixer.user)
    shared = len(words & claims.words_of(fix))
    return shared >= 2 or bool(asked and (shared or not fixer.looked or len(fixer.user) < 80))
