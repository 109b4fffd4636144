"""Recognises the user's lasting instructions and tastes, and requests to remember something."""

import re
from collections.abc import Iterator
from dataclasses import replace

from afterword.extraction.english import claims, durability, labels, outright, prose
from afterword.extraction.english.clauses import REASONS, clauses_of
from afterword.extraction.english.prose import Sentence
from afterword.extraction.english.utterances import Utterance, meant, utterances_of
from afterword.facts.claims import Claim
from afterword.facts.statements import Statement
from afterword.memory.importance import MemoryType
from afterword.text.english import lexicon
from afterword.text.english.personal import is_personal
from afterword.text.english.tokens import tokens_of

_LASTING = re.compile(
    r"(?i)\b(?:always|ever|from (?:now|here) on|going forward|in (?:the )?future|a (?:\w+ )?rule"
    r"|by default|every time|whenever|any ?more|everywhere|henceforth"
    r"|in (?:this|our|all my|any) (?:repo|repos|repository|project|projects|codebase)"
    r"|for (?:every|all (?:new|future)))\b"
)
_FROM_NOW = re.compile(
    r"(?i)\b(?:from (?:now|here) on|going forward|in (?:the )?future|a (?:\w+ )?rule|henceforth)\b"
)
_EMPHATIC = re.compile(r"(?i)^\W*(?:please )?(?:always|never)\b|, (?:always|ever)\W*$")
_IT = re.compile(r"(?i)^(?:\S+ ){1,5}(?:it|them)(?: \w+)?$")
# This says how the program must behave, and not the agent.
_IN_THE_PRODUCT = re.compile(r"(?i)\w+ (?:show|display|return|render|exit|throw|hide) (?!me\b)")
_HABIT_VERBS = lexicon.words("use prefer avoid keep stick write run answer reply ask stop quit")
_ONCE = re.compile(
    r"(?i)\b(?:this time|for now|just (?:this|for)|this once|right now|today|yet|never ?mind"
    r"|this (?:one|function|file|snippet|case|test))\b|…"
)
_TASTE = re.compile(
    r"(?i)^i(?:['’]d| would)? (?:(?:really|strongly|much|generally|usually|personally|just|also) )*"
    r"(?:(?:always )?prefer(?! (?:not )?to (?:wait|skip|see how))|always (?:rather|want|like)"
    r"|never want|(?:don['’]?t|do not) (?:ever want|like (?:it when|when|\w+ing\b))|can['’]?t stand"
    r"|like (?:my (?:code|tests|commits)|it when)|hate (?!that|this"
    r"|to |being|it\b(?! when))|dislike)"
    r"|^i['’]d rather you|^my preference is|^my preferred|^i (?:always"
    r"|never) (?:use|write|run)(?! th(?:is|at|e)\b)"
    r"|^i (?:like|love|want) (?:\w+ )?(?:answers|replies|responses|explanations|commits|functions)"
)
_HABITS = (
    r"(?:answers|replies|responses|explanations|(?:commit )?messages|commits|prs|summaries"
    r"|comments|emojis?|docstrings)"
)
_FORBIDS_A_HABIT = re.compile(
    rf"(?i)(?:don['’]?t|do not|avoid|keep) (?:(?!the\b|th[ie]se?\b)\w+ )*{_HABITS}\b"
    r"|(?:stop|quit) (?:add|us|writ|apologi[sz]|putt|ask|say|summari[sz]|explain)ing [a-z]"
)
# A liking or a loathing of a kind of thing, and not of the thing at hand.
_FELT = re.compile(
    r"(?i)(?<!\bthis )(?<!\bthat )(?<!\bit )(?<!\bwhich )(?:\b(?:annoys?|bugs?|irritates?"
    r"|suits?) me\b"
    r"|\bdrives? me (?:nuts|crazy|mad)\b)|\bit (?:annoys|bugs|irritates) me when you\b"
    r"|\bmakes? me cringe\b|\b(?:more|not) my (?:thing|style)\b|\b(?:how"
    r"|what) i (?:like|want) (?:my|to read)"
    r"|\bi['’]d (?:sooner|rather) you\b|\bi like to (?:see|run|read|review|know|keep)\b"
    r"|\bi['’]m (?:not )?a (?:big )?(?:believer in|stickler for)\b|\bin my book\b|\bpet peeve\b"
    r"|\bas a (?:general|standing) rule\b|\bbeats? [\w ]+ for me\b|\bbetter when you\b"
    r"|\b(?:when|whatever) you(?:['’]re)? (?:answer|write|writing|reply)\w* (?:for |to )?me\b"
)
_EVERY_TIME = re.compile(
    r"(?i)\b(?:when(?:ever)? (?:i ask|i make|you (?:answer|write|report|reply|suggest|explain))"
    r"|whenever you (?:add|touch|change|commit|edit|create|run|make)"
    r"|in (?:anything|everything) you|(?:of|on"
    r"|after) every (?:task|answer|reply)"
    r"|(?:with|ask) me (?:first )?before \w+ing any|(?:with"
    r"|ask) me (?:first )?before any\w*|talk to me like"
    r"|in (?:the )?future|from (?:now|here) on"
    r"|out of my code|in my (?:\w+ )?(?:code|mails|messages|commits))\b"
)
_LONGEST_TASTE = 30
_LONGEST_WITH_TASTES = 1_500
_NO_VERBS = lexicon.words(
    """been being mind good great nice fun glad happy here there full so very such too worth better
    best ready something someone more enough welcome cool awesome interesting"""
)
_ADDRESSED = re.compile(r"(?i)^you (?:should|must|are to|have to|need to) (?:always|never)\b")
_EVERYWHERE = re.compile(r"(?i)\b(?:all|any|every) (?:of )?(?:my )?(?:project|repo)s?\b|\bme\b")
_HERE = re.compile(r"(?i)\b(?:(?:this|our) (?:repo|repository|project|codebase)|here(?! on))\b")
_FLAG = re.compile(
    r"(?i)\b(?:remember(?: that|:|,)|note to self|for future reference|don['’]?t forget that"
    r"|(?:keep|bear) in mind|make a note|lesson(?: learn(?:ed|t))?:|gotcha:|til\b|worth noting)"
)


def is_preference(utterance: Utterance) -> bool:
    clause, text = utterance.clause, utterance.clause.text
    if _ONCE.search(text) or not 2 <= len(clause.tokens) <= 40:
        return False
    if _TASTE.match(text) or _ADDRESSED.match(text):
        is_choice = re.search(
            r"(?i)^i(?:['’]d| would) (?:\w+ )?prefer|\b(?:the \w+ one|option)\b", text
        )
        return not is_choice or bool(_LASTING.search(text))
    if re.match(r"(?i)no \w", text) and clause.mood == "fragment":
        return bool(_LASTING.search(text) or re.search(rf"(?i)\bin (?:\w+ )?{_HABITS}", text))
    if clause.mood == "fragment":
        return bool(re.search(r"(?i)\w, (?:always|please,? always)$", text))
    if clause.mood != "order" or not (clause.rest or clause.verb in lexicon.ALSO_NOUNS):
        return False
    if "never" in clause.helpers or "always" in clause.helpers:
        forms = lexicon.verb(clause.words[len(clause.helpers)])[1]
        is_word = clause.verb.isalpha() and clause.verb not in _NO_VERBS
        return "base" in forms or (is_word and not forms)
    if clause.verb in ("find", "check", "show", "list", "look", "fix", "explain", "let", "tell"):
        return bool(_LASTING.search(clause.opening))
    before = (
        utterance.previous if utterance.previous and utterance.previous.mood == "fragment" else None
    )
    ruled = before and before.sentence == clause.sentence and _LASTING.search(before.text)
    lasting = _LASTING.search(f"{clause.opening} {text}")
    claim = claims.claim_of(clause)
    picks = clause.verb == "use" and claim.former and claim.single and not claim.topic
    return bool(
        lasting or ruled or picks or clause.verb == "prefer" or _FORBIDS_A_HABIT.match(text)
    )


def outlasts_the_task(utterance: Utterance, *, in_a_brief: bool) -> bool:
    """ "Rename it everywhere" and "turn it on by default" order one change, and set no rule."""
    clause = utterance.clause
    if not (outright.stands_alone(clause.text) and outright.is_sure(utterance.sentence.text)):
        return False
    if _IT.search(clause.text):
        return False
    if _FROM_NOW.search(utterance.sentence.text) or _TASTE.match(clause.text):
        return True
    if in_a_brief or _IN_THE_PRODUCT.match(clause.text):
        return False
    if clause.mood != "order" or _EMPHATIC.search(utterance.sentence.text):
        return True
    is_habit = clause.helpers & {"always", "never", "not"} or clause.verb in _HABIT_VERBS
    return bool(is_habit) and not outright.is_at_hand(clause)


def tastes_in(message: str) -> Iterator[Sentence]:
    """Sentences that state a preference without being an order of the usual shape."""
    if len(message) > _LONGEST_WITH_TASTES:
        return
    for sentence in meant(message):
        text = sentence.text
        if (
            "?" in text
            or text.endswith(":")
            or _ONCE.search(text)
            or len(text.split()) > _LONGEST_TASTE
        ):
            continue
        is_order = any(clause.mood == "order" for clause in clauses_of(text))
        if (_FELT.search(text) or (is_order and _EVERY_TIME.search(text))) and outright.is_sure(
            text
        ):
            yield sentence


def as_taste(sentence: Sentence, source_id: int) -> Statement:
    return Statement(
        kind="note",
        text=labels.as_sentence(re.sub(r"(?i)^(?:and|also|btw|oh)\W+", "", sentence.text)),
        sentence=sentence.text,
        source_id=source_id,
        from_user=True,
        claim=claims.gist_of(tokens_of(sentence.text)),
        memory_type="Pattern",
        note_type="user",
        personal=is_personal(sentence.text),
    )


def as_note(plain: Statement, utterance: Utterance) -> Statement:
    """A taste follows the user to every project. An order holds where it was given."""
    text, opening = utterance.clause.text, utterance.clause.opening
    about_user = bool(_TASTE.match(text) or _EVERYWHERE.search(text))
    lasting = _LASTING.search(opening)
    return replace(
        plain,
        kind="note",
        note_type="user",
        text=labels.as_sentence(f"{lasting[0]}, {plain.text[0].lower()}{plain.text[1:]}")
        if lasting and "rule" not in lasting[0]
        else plain.text,
        claim=claims.as_preference(plain.claim),
        memory_type="Pattern",
        everywhere=about_user and not _HERE.search(f"{opening} {text}"),
    )


def of_note(body: str, hook: str = "") -> Claim:
    """A note that says more than one thing may end another by its first, and is never ended."""
    utterances, gist = utterances_of(body), claims.gist_of(tokens_of(f"{hook}; {body}"))
    if not utterances or utterances[0].sentence.text[:8] not in body[:12]:
        return gist
    first = utterances[0]
    claim = claims.claim_of(first.clause)
    chooses = first.clause.mood == "order" and first.clause.verb in ("use", "avoid")
    if chooses or is_preference(first) or re.match(r"(?i)(?:the )?user prefers", body):
        claim = claims.as_preference(claim)
    elif not durability.is_fact(first):
        return gist
    others = [utterance for utterance in utterances[1:] if utterance.clause.joint not in REASONS]
    whole = not others and len(prose.sentences_of(body)) == 1 and "```" not in body
    # "The port is 8080" is about whatever its hook names.
    named = claims.words_of(hook) - claim.words
    words = claim.words | (named if whole else gist.words)
    return replace(claim, words=words, topic=claim.topic | named, whole=whole)


def is_flagged(utterance: Utterance) -> bool:
    """The user marked this clause as one to keep."""
    sentence = utterance.sentence.text
    flag = _FLAG.search(sentence)
    return bool(flag) and utterance.clause.text not in sentence[: flag.start() if flag else 0]


def is_for_the_task(utterance: Utterance) -> bool:
    """ "Keep in mind" most often brings in something to heed in the task at hand."""
    return bool(re.search(r"(?i)\bin mind\b|worth noting", utterance.sentence.text))


def lesson_type(utterance: Utterance) -> MemoryType:
    return (
        "Learning"
        if re.search(r"(?i)lesson|gotcha|\btil\b", utterance.sentence.text)
        else "Context"
    )
