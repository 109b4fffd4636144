"""Classifies a turn or a statement: its memory type, and whether it is personal or technical."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from afterword.extraction.chunks import Turn
from afterword.extraction.english import fixes, lexicon, names, prose
from afterword.extraction.english.clauses import Clause
from afterword.extraction.english.tokens import tokens_of
from afterword.facts.statements import Entity, Statement, distinct
from afterword.memory.importance import DEFAULT_TYPE, MemoryType

_PRIVATE_LIFE = re.compile(
    r"(?i)\b(?:wife|husband|spouse|girlfriend|boyfriend|fianc\w+"
    r"|my partner|kids?|children|son|daughter"
    r"|baby|mom|mum|mother|dad|father|parents|sister|brother"
    r"|grand(?:ma|pa|mother|father)|aunt|uncle"
    r"|cousin|family|friends?|dog|cat|puppy|kitten|pet|birthday|wedding|married|anniversary|funeral"
    r"|holiday|vacation|honeymoon|trip|flight|flew|hik\w+|camping"
    r"|marathon|\d+k run|gym|yoga|climbing"
    r"|doctor|dentist|hospital|surgery|sick|flu|allerg\w+"
    r"|vegetarian|vegan|dinner|restaurant|concert"
    r"|museum|movie|party|house|apartment|new flat|mortgage|rent|garden\w*|car|bike|guitar|piano"
    r"|school|graduat\w+|i live|i moved to|i'm based|my home|home is|ankle|knee)\b"
)
_WORK = re.compile(
    r"(?i)\b(?:api|app|server|service|deploy\w*|releas\w+|ship\w*"
    r"|build\w*|tests?|code\w*|repo\w*|bug"
    r"|database|db|cache|commit|branch|merge\w*|prod\w*|staging|cluster|endpoint|script|migrat\w+"
    r"|customers?|users?|team|sprint|incident|outage|feature|firmware|model|pipeline|function|class"
    r"|config\w*|query|table|backend|frontend|version|library|package|system|data\w*|file)s?\b"
)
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
        of_turn = [said for said in statements if said.source_id == turn.id]
        spoken = prose.own_words(turn.user[:4000])
        user = spoken[:2000]
        entities = distinct(
            [*(e for said in of_turn for e in said.entities), *names.entities_of(user)]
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


def is_personal(text: str, around: str = "") -> bool:
    """What says nothing either way is like the words around it, and else technical."""
    for passage in (text, around[:2000]):
        private, work = len(_PRIVATE_LIFE.findall(passage)), len(_WORK.findall(passage))
        if private:
            work += sum(
                named.entity.kind != "other" for named in names.named_in(tokens_of(passage))
            )
        if private or work:
            return private > work
    return False


def type_of_fact(clause: Clause) -> MemoryType:
    decided = lexicon.CHOICES | lexicon.CHANGES | lexicon.REMOVALS
    acts = clause.tense in ("past", "perfect", "progressive", "modal")
    return "Decision" if clause.mood == "order" or (acts and clause.verb in decided) else "Context"


def _type_of_turn(turn: Turn, user: str, statements: Sequence[Statement]) -> MemoryType:
    """The weightiest thing that it holds. `user` is the user's own words in it."""
    types = {statement.memory_type for statement in statements if statement.from_user}
    found = any(statement.by_assistant and not statement.claim.change for statement in statements)
    fixed = any(statement.error_id for statement in statements)
    signs: dict[MemoryType, object] = {
        "Decision": "Decision" in types,
        "Learning": "Learning" in types or _LEARNED.search(user),
        "Error": fixed or _REPORTED_FAULT.search(user) or fixes.error_in(turn),
        "Discovery": found or _FOUND.search(turn.reply[:2000]),
        "Pattern": "Pattern" in types,
        "Task": _TASK.search(user),
        "Context": statements,
    }
    return next((name for name, sign in signs.items() if sign), DEFAULT_TYPE)
