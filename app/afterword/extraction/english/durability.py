"""Says whether a clause states something that will still hold in a later session."""

import re

from afterword.extraction.english import claims, tenses
from afterword.extraction.english.clauses import Clause
from afterword.extraction.english.utterances import Utterance
from afterword.facts.claims import NAME, Value
from afterword.text.english import lexicon
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token

_FOR_NOW = re.compile(
    r"(?i)\b(?:right now|rn|tmrw|at the moment|atm|for now"
    r"|for the moment|so far|just now|yet|today|tonight"
    r"|tomorrow|next (?:\w+day|week|month|year|sprint|quarter)|soon"
    r"|later|temporar\w+|for a (?:bit|while)"
    r"|again|still \w+ing|this (?:run|time|one|snippet)|one day|someday|eventually|probably|maybe"
    r"|perhaps|likely|possibly|a moment ago|since yesterday|below"
    r"|above|as follows|following|here is"
    r"|by (?:mistake|accident)|accidentally|like this|at this point|(?:in|to|on|with"
    r"|from) th(?:is|at) (?:file|branch|pr|case|function)|the same|as seen|technically"
    r"|blindly|to (?:test|see|check|debug)|used to)\b|…"
)
_TROUBLE = re.compile(
    r"(?i)\b(?:errors?|exceptions?|fail\w*|crash\w*|bugs?|broken"
    r"|wrong\w*|incorrect\w*|slow\w*|flaky"
    r"|stuck|missing|trouble|problems?|issues?|weird|strange|undefined|nan|too \w+|forever|twice"
    r"|instead of the|spam|garbage|nothing|red|green|fine|[45]\d\ds"
    r"|not working|correctly|properly)\b"
)
_SYMPTOM = re.compile(
    r"(?i)\b(?:when(?:ever)? (?:i|you|we) |(?:returns?|gives?|responds with) (?:an? )?[45]\d\d"
    r"|(?:takes?|(?:render|load|finish|complete|run|respond)s? in) (?:about |only )?[\d.]+ ?m?s\b"
    r"|to (?:load|start|build|finish|respond|run|compile)$|\w+er than\b|(?:more|less) \w+ than\b)"
)
# How a function works is for the code to say: a copy here would be stale within the week.
_INTERNAL = re.compile(
    r"\w\(.*\)|\b[a-z]+[A-Z][a-z]+[A-Z]|\b[A-Z][a-z]+[A-Z][a-z]+[A-Z]|\w:\d+-\d|\.\w{1,3}:\d+`"
)
_HEDGED = re.compile(r"\b(?:would|could|might|may not|should)\b|\b(?:right|here)$")


_PARTS_OF_CODE = words(
    """test subtests function functions method methods helper code map field fields parameter
    argument variable loop check checks logic call calls callers condition warning prompt script
    command flag struct interface class type constant string comment handler wrapper shim detection
    comparison location locations sites file files chain flow case cases path branch default entries
    hook pattern finding findings"""
)
_AT_HAND = words(
    "both second task step string pr next previous existing other fallback comment nil add phase"
)
_VAGUE = words(
    """it this that there these those they you he she here something nothing nobody someone somebody
    anything none one some many most other others either neither both which what rest answer
    question point idea goal plan task problem issue error bug fix reason cause thing result
    output example difference option step way change changes run line lines diff screenshot
    attempt request query response message following last first next latest guess hope
    part rest bit summary approach solution version today"""
)


def is_fact(utterance: Utterance) -> bool:
    clause = utterance.clause
    if clause.mood == "order":
        return _settles(utterance)
    if clause.mood != "statement" or _FOR_NOW.search(f"{clause.opening} {_unless_past(clause)}"):
        return False
    if not 3 <= len(clause.tokens) <= 40 or (clause.subject and not _has_definite_subject(clause)):
        return False
    if _SYMPTOM.search(clause.text) or _INTERNAL.search(clause.text) or _is_torn(clause.text):
        return False
    if "   " in clause.text or _HEDGED.search(" ".join(clause.rest_words)):
        return False
    if not (clause.subject or any(map(_is_tool_or_number, claims.specifics(clause.rest)))):
        return False
    if clause.rest and clause.rest[0].word in words("it them that these those him"):
        return False
    if clause.is_past:
        return is_change(clause)
    if _TROUBLE.search(" ".join(token.word for token in clause.rest if not token.is_code)):
        is_ours = clause.who == "we" and clause.verb in words("track use send log report collect")
        return (clause.tense == "passive" or is_ours) and claims.has_name(clause)
    return bool(clause.subject) and tenses.holds(clause)


def is_change(clause: Clause) -> bool:
    """A choice or a change that was made, and names its outcome."""
    rest = clause.rest_words
    if clause.negated or not rest or {"almost", "nearly"} & set(clause.words):
        return False
    if clause.tense == "was" and not {"to", "by", "with"} & set(rest):
        return False
    if clause.verb in lexicon.CHOICES:
        if clause.verb in ("go", "stick") and rest[0] not in ("with", "for", "back", "from"):
            return False
        is_ours = clause.who in ("", "i", "we") or clause.who.endswith("team")
        return (
            is_ours
            and rest[0] not in ("against", "not")
            and (claims.has_name(clause) or len(rest) > 2)
        )
    if clause.verb in lexicon.REMOVALS or rest[:2] == ["rid", "of"]:
        return any(value.is_tool for value in claims.specifics(clause.rest))
    if clause.verb == "join":
        return clause.who == "i" and bool(claims.specifics(clause.rest[:1]))
    if clause.verb in ("take", "become"):
        return "over" in rest or (clause.verb == "become" and claims.has_name(clause))
    if clause.verb not in lexicon.CHANGES:
        return False
    if clause.verb in ("turn", "enable", "disable", "pin", "replace", "swap"):
        return claims.has_name(clause) or clause.verb in ("enable", "disable")
    towards = {"to", "onto", "at", "->", "→", "off", "in" if clause.verb == "rewrite" else "to"}
    outcome = max((place for place, word in enumerate(rest) if word in towards), default=-1)
    return outcome >= 0 and bool(claims.specifics(clause.rest[outcome:]))


def _is_torn(text: str) -> bool:
    return text.count(")") > text.count("(") or text.count('"') % 2 == 1


def _is_tool_or_number(value: Value) -> bool:
    return value.sort != NAME


def _unless_past(clause: Clause) -> str:
    """A change that was made today still holds tomorrow."""
    is_past = clause.is_past or "as of" in clause.text.lower()
    return re.sub(r"(?i)\b(?:today|tonight|again)\b", "", clause.text) if is_past else clause.text


def _settles(utterance: Utterance) -> bool:
    """ "Let's go with SQS", or "Decision: use SQS"."""
    clause, before = utterance.clause, utterance.previous
    agrees = re.match(
        r"let 's (?:go with|stick with|use|standardi[sz]e on|settle on) ", " ".join(clause.words)
    )
    ruled = (
        before
        and clause.joint == ":"
        and re.fullmatch(r"(?i)(?:final )?deci\w+|verdict", before.text)
    )
    named = any(value.family == NAME for value in claims.specifics(clause.rest))
    return bool(agrees or ruled) and named and not _FOR_NOW.search(clause.text)


def _has_definite_subject(clause: Clause) -> bool:
    """Says whether a reader of the clause alone would know what it is about."""
    subject = [token for token in clause.subject if token.word not in lexicon.ADVERBS]
    subject_words = [token.word for token in subject]
    if (
        not subject_words
        or subject_words[0] in lexicon.PREPOSITIONS
        or ("your" in subject_words and len(subject_words) < 2)
    ):
        return False
    if len(subject_words) == 1 and len(subject_words[0]) == 1 and subject_words[0] != "i":
        return False
    if subject_words == ["there"]:
        return (
            clause.tense == "be"
            and bool(clause.rest)
            and bool(claims.specifics(clause.rest[:1]))
            and ":" in clause.words
        )
    if subject_words == ["nobody"]:
        return "can" in clause.helpers or "may" in clause.helpers
    if subject_words[0] in ("this", "that", "these", "those"):
        return subject_words[-1] in words(
            "repo repository project codebase app service team product"
        )
    if "ing" in lexicon.verb(subject_words[0])[1] and not claims.has_name(clause):
        return False
    if subject_words[-1] in ("and", "or") or {
        "error",
        "(",
        "its",
        "their",
        "his",
        "her",
        "friend",
    } & set(subject_words):
        return False
    # "The function" and "both fields" point at something on the screen.
    plain = [
        word
        for word in subject_words
        if word not in words("the new old each both all two same other")
    ]
    if (
        plain[-1:]
        and plain[-1] in _PARTS_OF_CODE
        and (len(plain) == 1 or "new" in subject_words or "old" in subject_words)
    ):
        return False
    bare = (
        subject_words[1:]
        if subject_words[0] in ("the", "all") and subject_words[1:]
        else subject_words
    )
    if bare[0] in _AT_HAND or (subject_words[0] == "one" and clause.tense != "be"):
        return False
    # A verb in the subject means that the clause was cut in the wrong place.
    if any(
        lemma in lexicon.PASSING | lexicon.ORDERS and "s" in forms
        for lemma, forms in map(lexicon.verb, subject_words[:-1])
    ):
        return False
    named = any(map(_is_named, subject)) or subject_words[-2:] == ["whole", "thing"]
    if len(subject_words) > 2 and subject_words[-1] in words(
        "request query response message task version output plan run"
    ):
        return True
    return named or (
        subject_words[-1] not in _VAGUE
        and subject_words[0] not in _VAGUE - {"one", "query", "error"}
    )


def _is_named(token: Token) -> bool:
    return token.is_code or (not token.word.replace("'", "").isalpha() and token.word != ",")
