"""Finds the clauses that a speaker asserts, as opposed to asks, supposes or reports."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from afterword.extraction.english.clauses import REASONS, Clause, clauses_of
from afterword.extraction.english.prose import Sentence, sentences_of
from afterword.text.english import lexicon, names
from afterword.text.redaction import WITHHELD

# The rest of the message is make-believe.
_FICTION = re.compile(
    r"(?i)(?:^|[,:;] |\band |\bnow |\bso |\bjust )(?:imagine|suppose"
    r"|pretend|assume|say (?:we|i|you|the)"
    r"|let'?s (?:say|assume|imagine|pretend|suppose)|picture)\b"
    r"|\b(?:hypothetical(?:ly)?|made-up|fictional|fictitious|role-?play|thought experiment"
    r"|in an ideal world|for the sake of argument|you are an? )"
)
_CONDITION = re.compile(
    r"(?i)^\W*(?:(?:and|but|so|or|also|ok|then|even|only)\W+)*(?:if|unless|what if|in case|once"
    r"|whether|assuming|ideally|otherwise|maybe|perhaps|for (?:example|instance)|e\.g|option"
    r"|alternatively|either|todo|according to)\b"
)
# What follows in the sentence is not the speaker's own assertion.
_GOVERNS = re.compile(
    r"(?i)\b(?:think|thought|guess|wonder\w*|hope|wish|suspect|not sure|unsure|make sure|ensure"
    r"|so that|such that|in order|verify|check (?:that|if|whether)|claims?|claimed|heard|apparently"
    r"|(?:he|she|they|someone|somebody|people) (?:says?|said)"
    r"|suggest\w*|propos\w+|idea|plan is|goal"
    r"|want\w*|would|could|might|if|when|whenever)\b"
)
_OPTIONS = re.compile(
    r"(?i)\b(?:options?|alternatives?|approaches|ideas?|suggest\w*"
    r"|recommend\w*|propos\w+|could|would"
    r"|might|try(?:ing)?|consider\w*|plan(?:ned)?|next steps?|todo"
    r"|examples?|pros|cons|possible|steps"
    r"|tips|future|optional|before|previous|old|problems?|issues?|expected|criteria|candidates"
    r"|requirements|should|want|need|will|benefits?|usage|test\w*|verif\w+|results?|status)\b"
)
_STANDING_REQUEST = re.compile(r"(?i)(?:can|could|would) you (?:please )?((?:always|never) .*?)\??")
_TELLS_THEN_ASKS = re.compile(r"(.{15,}), ((?:\S+ ){0,2}\S+)\?+")
_TAG = re.compile(
    r"(?i)(?:right|yes|yeah|no|correct|true|eh|huh|or|ok|okay|then"
    r"|really|i |maybe|\w+n['’]?t|is|are"
    r"|do|does|did|agreed|sure|isnt|still|perhaps|though|too)\b"
)
_AFTERTHOUGHT = re.compile(
    r"(?i),? (?:(?:if|in case) (?:that|it) (?:matters|helps|changes)\b[^,?]*|btw\W*|fwiw\W*)$"
)
_MARKUP = re.compile(r"(?m)^#{1,4} |\*\*[^*\n]+\*\*|\w\.\w{1,3}:\d")
_DOCUMENT_MARKS = 3
_LONG_CHARS = 600


@dataclass(frozen=True)
class Utterance:
    clause: Clause
    sentence: Sentence
    previous: Clause | None = None
    following: "Utterance | None" = None
    """The next clause of its sentence."""


def said_by_user(message: str) -> list[Utterance]:
    """A long message is mostly a pasted plan or review, or an account of the task at hand."""
    utterances = utterances_of(message)
    if len(message) <= _LONG_CHARS:
        return utterances
    is_document = len(_MARKUP.findall(message)) >= _DOCUMENT_MARKS
    return [
        utterance
        for utterance in utterances
        if utterance.clause.words[0] in ("i", "we", "my", "our", "always", "never")
        or not (
            is_document or (utterance.clause.mood == "statement" and _names_code(utterance.clause))
        )
    ]


def _names_code(clause: Clause) -> bool:
    kinds = {mention.entity.kind for mention in names.named_in(clause.tokens)}
    return "tool" not in kinds and not kinds.isdisjoint(("identifier", "path"))


def meant(message: str) -> Iterator[Sentence]:
    """Its sentences, less make-believe, lists of options, and those that held a secret."""
    for sentence in sentences_of(message):
        if _FICTION.search(sentence.text):
            break
        if not (WITHHELD.search(sentence.text) or _OPTIONS.search(sentence.lead)):
            yield sentence


def utterances_of(message: str) -> list[Utterance]:
    found: list[Utterance] = []
    previous: Clause | None = None
    for sentence in meant(message):
        if _CONDITION.match(sentence.text):
            previous = None
            continue
        in_sentence: list[Utterance] = []
        text = _without_asking(sentence.text)
        for clause in _asserted(clauses_of(text), text):
            clause = _resolved(clause, previous, is_near=bool(in_sentence))
            in_sentence.append(Utterance(clause, sentence, previous))
            previous = clause
        for place in reversed(range(len(in_sentence) - 1)):
            in_sentence[place] = replace(in_sentence[place], following=in_sentence[place + 1])
        found += in_sentence
    return found


def one_tool_each(utterance: Utterance) -> list[Utterance]:
    """ "The api uses Redis and Kafka" is two facts, which can end at different times."""
    clause = utterance.clause
    tools = [mention for mention in names.named_in(clause.rest) if mention.tool]
    if clause.verb != "use" or clause.negated or len(tools) < 2 or tools[0].first:
        return [utterance]
    spans, place = list[slice](), 0
    for tool in tools:
        between = [token.word for token in clause.rest[place : tool.first]]
        if spans and (not between or set(between) - {",", "and"}):
            return [utterance]
        place = tool.first + tool.length
        place += any(
            token.word.lstrip("v")[:1].isdigit() for token in clause.rest[place : place + 1]
        )
        spans.append(slice(clause.rest[tool.first].start, clause.rest[place - 1].end))
    text = clause.sentence
    head, tail = (
        text[clause.tokens[0].start : spans[0].start],
        text[spans[-1].stop : clause.tokens[-1].end],
    )
    return [replace(utterance, clause=clauses_of(head + text[span] + tail)[0]) for span in spans]


def _without_asking(sentence: str) -> str:
    """What is left of a polite order, or of a statement with a short question tacked on."""
    sentence = _AFTERTHOUGHT.sub("", sentence)
    if request := _STANDING_REQUEST.fullmatch(sentence):
        return request[1]
    told = _TELLS_THEN_ASKS.fullmatch(sentence)
    return told[1] if told and not _TAG.match(told[2]) else sentence


def _asserted(clauses: Sequence[Clause], sentence: str) -> list[Clause]:
    is_question = sentence.rstrip("!. ").endswith("?")
    asks_at = [place for place, clause in enumerate(clauses) if _asks(clause)]
    kept, governed = [], False
    for place, clause in enumerate(clauses):
        presupposed = clause.joint in REASONS | {"that", ";"} and "so that" not in sentence
        governed = governed and not presupposed
        # "We use Redis, right?" asserts nothing. "We use Redis, so what is its port?" does.
        doubted = is_question and not presupposed and not any(at > place for at in asks_at)
        if not (governed or doubted or clause.mood == "question"):
            kept.append(clause)
        governed = governed or bool(_GOVERNS.search(clause.text))
    return kept


def _asks(clause: Clause) -> bool:
    return clause.mood in ("question", "order") and len(clause.tokens) > 2


def _resolved(clause: Clause, previous: Clause | None, *, is_near: bool) -> Clause:
    """Puts the subject of the clause before in place of "it"."""
    if clause.who not in ("it", "they") or not previous or previous.mood != "statement":
        return clause
    if not previous.subject or previous.subject[0].word in lexicon.PRONOUNS:
        return clause
    if not is_near and clause.tense not in ("passive", "present"):
        return clause
    subject = previous.sentence[previous.subject[0].start : previous.subject[-1].end]
    rest = clause.sentence[clause.subject[-1].end : clause.tokens[-1].end]
    again = clauses_of(subject + re.sub(r"^['’]s", " is", rest))
    return replace(again[0], joint=clause.joint) if len(again) == 1 else clause
