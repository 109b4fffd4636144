"""Classifies a turn or a statement: its memory type, and whether it is personal or technical."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.extraction.chunks import Turn
from afterword.extraction.english import fixes, prose
from afterword.extraction.english.clauses import Clause
from afterword.extraction.english.entities import entities_of
from afterword.facts.statements import Statement
from afterword.memory.importance import DEFAULT_TYPE, MemoryType
from afterword.text.english import lexicon
from afterword.text.english.names import Entity, distinct
from afterword.text.english.personal import is_personal

_LEARNED = re.compile(
    r"(?i)\b(?:turns? out|turned out|lesson|i learn(?:ed|t)|til\b|gotcha|root cause|the trick is"
    r"|now i (?:see|understand))"
)
_FOUND = re.compile(r"(?i)\b(?:i (?:found|discovered|noticed|traced)|discovered that|found that)\b")
_TASK = re.compile(r"(?i)\b(?:todo|remind me|(?:we|i) (?:still )?need to|don['’]?t forget to)\b")
_REPORTED_FAULT = re.compile(
    r"(?i)\b(?:traceback|stack ?trace|is failing|fails with|crash(?:es|ed))\b"
)
_MOST_ENTITIES = 20


class Label(NamedTuple):
    memory_type: MemoryType
    personal: bool
    entities: tuple[Entity, ...]


def of_turns(turns: Sequence[Turn], statements: Sequence[Statement]) -> dict[int, Label]:
    labels = {}
    for turn in turns:
        of_turn = [statement for statement in statements if statement.source_id == turn.id]
        spoken = prose.own_words(turn.user[:4000])
        user = spoken[:2000]
        entities = distinct(
            [*(e for statement in of_turn for e in statement.entities), *entities_of(user)]
        )
        personal = not turn.looked and is_personal(user, turn.reply[:500])
        labels[turn.id] = Label(
            _type_of_turn(turn, spoken, of_turn), personal, entities[:_MOST_ENTITIES]
        )
    return labels


def as_sentence(text: str) -> str:
    """A name keeps its letter case."""
    text = text.strip(" ,;:-—–")
    if text.count("(") > text.count(")"):
        text += ")"
    first = text.partition(" ")[0].lower().partition("'")[0]
    if first in lexicon.DETERMINERS | lexicon.PRONOUNS | lexicon.ADVERBS or lexicon.verb(first)[1]:
        text = text[:1].upper() + text[1:]
    return text if text.endswith((".", "!")) else f"{text}."


def type_of_fact(clause: Clause) -> MemoryType:
    decided = lexicon.CHOICES | lexicon.CHANGES | lexicon.REMOVALS
    acts = clause.tense in ("past", "perfect", "progressive", "modal")
    return "Decision" if clause.mood == "order" or (acts and clause.verb in decided) else "Context"


def _type_of_turn(turn: Turn, user: str, statements: Sequence[Statement]) -> MemoryType:
    """The weightiest thing that it holds. `user` is the user's own words in it."""
    types = {statement.memory_type for statement in statements if statement.from_user}
    fixed = any(statement.error_id for statement in statements)
    signs: dict[MemoryType, object] = {
        "Decision": "Decision" in types,
        "Learning": "Learning" in types or _LEARNED.search(user),
        "Error": fixed or _REPORTED_FAULT.search(user) or fixes.has_error(turn),
        "Discovery": _FOUND.search(turn.reply[:2000]),
        "Pattern": "Pattern" in types,
        "Task": _TASK.search(user),
        "Context": statements,
    }
    return next((name for name, sign in signs.items() if sign), DEFAULT_TYPE)
