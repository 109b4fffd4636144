"""Says whether a clause states something that will still hold in a later session."""

import re
from collections.abc import Sequence

from afterword.knowledge.claims import NAME, Value
from afterword.knowledge.english import lexicon, meaning
from afterword.knowledge.english.clauses import Clause
from afterword.knowledge.english.lexicon import words
from afterword.knowledge.english.speech import Utterance
from afterword.knowledge.english.tokens import Token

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
_HEDGED = re.compile(r"\b(?:would|could|might|may not|should)\b|\b(?:right|here)$")
_LENGTH = re.compile(r"(?i)\b(?:hour|day|week|fortnight|month|year)s?\b")
_REGULARLY = re.compile(
    r"(?i)\b(?:every|each|all|per|hourly|daily|nightly|weekly|monthly|overnight)\b"
)
_VAGUE = words(
    """it this that there these those they you he she here something nothing nobody someone somebody
    anything none one some many most other others either neither both which what rest answer
    question point idea goal plan task problem issue error bug fix reason cause thing result
    output example difference option step way change changes run line lines diff screenshot
    attempt request query response message following last first next latest guess hope
    part rest bit summary approach solution version today"""
)
_PASSING_STATES = words(
    """do finish fix break complete merge push commit stick block resolve pass fail queue start stop
    cancel kill attach paste show confuse worry interest excite tire suppose concern surprise
    annoy satisfy please expect intend mean plan recommend corrupt miss leave lose verify test
    update apply create add delete remove save restart approve reject close open finalize double
    address handle implement clean review schedule"""
)
_OPINIONS = words(
    """win good great bad nice better best worse worst mess lot bit little fan pain idea problem
    issue bug question huge big tiny quick simple easy hard common real classic reasonable solid
    useful interesting important same right wrong waste nightmare disaster joke mystery start typo
    blast beast priority challenge must"""
)
_STATES = words(
    """enabled disabled optional required mandatory public private deprecated stateless immutable
    idempotent forbidden banned enough encrypted vegetarian vegan allergic remote responsible gone
    off colorblind colourblind dyslexic monthly weekly daily hourly nightly compliant"""
)
_READINGS = re.compile(r"(?i)\d ?%|\b(?:loss|accuracy|usage|latency|lag|epoch|score is|cpu is)\b")
_ONGOING = words("use run host go stick build store keep move switch standardize standardise work")


def is_fact(said: Utterance) -> bool:
    clause = said.clause
    if clause.mood == "order":
        return _settles(said)
    if clause.mood != "statement" or _FOR_NOW.search(f"{clause.opening} {_unless_past(clause)}"):
        return False
    if not 3 <= len(clause.tokens) <= 40 or (clause.subject and not _is_definite(clause)):
        return False
    if _SYMPTOM.search(clause.text) or _INTERNAL.search(clause.text) or _is_torn(clause.text):
        return False
    if "   " in clause.text or _HEDGED.search(" ".join(token.word for token in clause.rest)):
        return False
    if not (clause.subject or any(map(_is_tool_or_number, meaning.specifics(clause.rest)))):
        return False
    if clause.rest and clause.rest[0].word in words("it them that these those him"):
        return False
    if clause.tense in ("past", "perfect", "was"):
        return is_change(clause)
    if _TROUBLE.search(" ".join(token.word for token in clause.rest if not token.is_code)):
        is_ours = clause.who == "we" and clause.verb in words("track use send log report collect")
        return (clause.tense == "passive" or is_ours) and _has_name(clause)
    return bool(clause.subject) and _BY_TENSE[clause.tense](clause)


def is_change(clause: Clause) -> bool:
    """A choice or a change that was made, and names its outcome."""
    rest = [token.word for token in clause.rest]
    if clause.negated or not rest or {"almost", "nearly"} & set(clause.words):
        return False
    if clause.tense == "was" and not {"to", "by", "with"} & set(rest):
        return False
    if clause.verb in lexicon.CHOICES:
        if clause.verb in ("go", "stick") and rest[0] not in ("with", "for", "back", "from"):
            return False
        is_ours = clause.who in ("", "i", "we") or clause.who.endswith("team")
        return (
            is_ours and rest[0] not in ("against", "not") and (_has_name(clause) or len(rest) > 2)
        )
    if clause.verb in lexicon.REMOVALS or rest[:2] == ["rid", "of"]:
        return any(value.sort.startswith("tool") for value in meaning.specifics(clause.rest))
    if clause.verb == "join":
        return clause.who == "i" and bool(meaning.specifics(clause.rest[:1]))
    if clause.verb in ("take", "become"):
        return "over" in rest or (clause.verb == "become" and _has_name(clause))
    if clause.verb not in lexicon.CHANGES:
        return False
    if clause.verb in ("turn", "enable", "disable", "pin", "replace", "swap"):
        return _has_name(clause) or clause.verb in ("enable", "disable")
    towards = {"to", "onto", "at", "->", "→", "off", "in" if clause.verb == "rewrite" else "to"}
    outcome = max((place for place, word in enumerate(rest) if word in towards), default=-1)
    return outcome >= 0 and bool(meaning.specifics(clause.rest[outcome:]))


def _is_torn(text: str) -> bool:
    return text.count(")") > text.count("(") or text.count('"') % 2 == 1


def _is_tool_or_number(value: Value) -> bool:
    return value.sort != NAME


def _unless_past(clause: Clause) -> str:
    """A change that was made today still holds tomorrow."""
    is_past = clause.tense in ("past", "perfect", "was") or "as of" in clause.text.lower()
    return re.sub(r"(?i)\b(?:today|tonight|again)\b", "", clause.text) if is_past else clause.text


def _settles(said: Utterance) -> bool:
    """ "Let's go with SQS", or "Decision: use SQS"."""
    clause, before = said.clause, said.previous
    agrees = re.match(
        r"let 's (?:go with|stick with|use|standardi[sz]e on|settle on) ", " ".join(clause.words)
    )
    ruled = (
        before
        and clause.joint == ":"
        and re.fullmatch(r"(?i)(?:final )?deci\w+|verdict", before.text)
    )
    named = any(value.family == NAME for value in meaning.specifics(clause.rest))
    return bool(agrees or ruled) and named and not _FOR_NOW.search(clause.text)


def _is_definite(clause: Clause) -> bool:
    """Whether a reader of the clause alone would know what it is about."""
    subject = [token for token in clause.subject if token.word not in lexicon.ADVERBS]
    said = [token.word for token in subject]
    if not said or said[0] in lexicon.PREPOSITIONS or ("your" in said and len(said) < 2):
        return False
    if len(said) == 1 and len(said[0]) == 1 and said[0] != "i":
        return False
    if said == ["there"]:
        return (
            clause.tense == "be"
            and bool(clause.rest)
            and bool(meaning.specifics(clause.rest[:1]))
            and ":" in clause.words
        )
    if said == ["nobody"]:
        return "can" in clause.helpers or "may" in clause.helpers
    if said[0] in ("this", "that", "these", "those"):
        return said[-1] in words("repo repository project codebase app service team product")
    if "ing" in lexicon.verb(said[0])[1] and not _has_name(clause):
        return False
    if said[-1] in ("and", "or") or {"error", "(", "its", "their", "his", "her", "friend"} & set(
        said
    ):
        return False
    # "The function" and "both fields" point at something on the screen.
    plain = [word for word in said if word not in words("the new old each both all two same other")]
    if (
        plain[-1:]
        and plain[-1] in _PARTS_OF_CODE
        and (len(plain) == 1 or "new" in said or "old" in said)
    ):
        return False
    bare = said[1:] if said[0] in ("the", "all") and said[1:] else said
    if bare[0] in _AT_HAND or (said[0] == "one" and clause.tense != "be"):
        return False
    # A verb in the subject means that the clause was cut in the wrong place.
    if any(
        lemma in lexicon.PASSING | lexicon.ORDERS and "s" in forms
        for lemma, forms in map(lexicon.verb, said[:-1])
    ):
        return False
    named = any(map(_is_named, subject)) or said[-2:] == ["whole", "thing"]
    if len(said) > 2 and said[-1] in words(
        "request query response message task version output plan run"
    ):
        return True
    return named or (said[-1] not in _VAGUE and said[0] not in _VAGUE - {"one", "query", "error"})


def _is_named(token: Token) -> bool:
    return token.is_code or (not token.word.replace("'", "").isalpha() and token.word != ",")


def _is_a_name(subject: Sequence[Token]) -> bool:
    return len(subject) == 1 and (subject[0].text.istitle() or meaning.is_a_tool(subject))


def _has_name(clause: Clause) -> bool:
    return bool(meaning.specifics(clause.rest))


def _present(clause: Clause) -> bool:
    rest = [token.word for token in clause.rest]
    # "Unit tests for the parser" has no verb.
    if clause.verb in lexicon.ALSO_NOUNS and rest[:1] in (["("], ["for"], ["of"], [":"]):
        return clause.verb in ("run", "last", "work") and _has_name(clause)
    if clause.verb in ("look", "happen", "leave", "stick", "cut") and rest[1:]:
        is_regular = bool(_REGULARLY.search(clause.text)) or rest[0] in ("after", "on", "around")
        return (is_regular and (_has_name(clause) or rest[0] == "after")) or clause.who == "we"
    if (
        clause.verb in ("last", "cost", "work")
        and clause.who != "i"
        and _LENGTH.search(clause.text)
    ):
        return True
    if clause.verb == "get" and rest and "participle" in lexicon.verb(rest[0])[1]:
        return _has_name(clause) and lexicon.verb(rest[0])[0] not in _PASSING_STATES
    if not rest or clause.verb in lexicon.PASSING | lexicon.ORDERS - lexicon.ALSO_NOUNS:
        return (
            "now" in clause.helpers and bool(rest) and clause.verb not in ("work", "pass", "look")
        )
    if clause.verb in ("need", "have") and rest[0] == "to":
        return clause.who != "i" and len(rest) > 1 and rest[1] in _DUTIES
    if clause.verb == "keep" and "ing" in lexicon.verb(rest[0])[1]:
        return False
    if clause.who == "i":
        if clause.verb == "have":
            return bool(
                re.search(r"\b(?:allergy|kids?|children|dog|cat|son|daughter)\b", clause.text)
            )
        return clause.verb in words(
            "use live work own maintain run lead manage speak teach study report"
        )
    if clause.verb in words("have need get take do go come return work start stop end open load"):
        if clause.verb == "do":
            return clause.who != "we" and not clause.negated and rest[0] in ("all", "the", "our")
        return _has_name(clause) and not (clause.who == "we" and clause.verb in ("need", "get"))
    if clause.helpers & {"always", "never", "only", "now"} or clause.who == "we":
        return True
    definite = clause.subject[0].word in ("the", "our") and clause.verb in words(
        "call read post store"
    )
    is_agent = clause.verb in words("run sign review lead back power") and _is_a_name(
        clause.subject
    )
    regular = definite or is_agent or _has_name(clause) or bool(_REGULARLY.search(clause.text))
    return clause.verb in lexicon.STANDING or (regular and not clause.negated)


def _be(clause: Clause) -> bool:
    rest = [token.word for token in clause.rest]
    if not rest or _READINGS.search(clause.text) or set(rest[:3]) & _OPINIONS:
        return False
    if clause.negated:
        return rest[0] in _STATES or ("longer" in clause.helpers and _has_name(clause))
    if meaning.names_a_setting(clause):
        return True
    if rest[0] in _STATES or (rest[0].count("-") and rest[0].replace("-", "").isalpha()):
        return True
    if clause.who == "i":
        is_role = rest[0] in ("a", "an", "the")
        return is_role or (rest[0] in ("on", "in", "from", "at") and _has_name(clause))
    if rest[0] in ("to", "that", "about", "like", "down", "up", "back", "because"):
        return rest[:2] == ["back", "on"] and _has_name(clause)
    if rest[0] in ("a", "an") and meaning.is_a_tool(clause.subject):
        return False
    if (
        rest[0] == "in"
        and rest[1:2]
        and rest[1] in words("cents seconds milliseconds utc euros dollars")
    ):
        return True
    if rest[0] in ("a", "an", "our", "my", "the"):
        return len(rest) > 1
    return bool(meaning.specifics(clause.rest[:4]))


def _passive(clause: Clause) -> bool:
    if clause.who == "i":
        return clause.verb in ("base", "locate")
    if clause.verb in (
        "allow",
        "permit",
        "forbid",
        "require",
        "support",
        "enable",
        "disable",
        "go",
    ):
        return True
    if clause.negated:
        return bool(clause.helpers & {"never", "longer"})
    if clause.verb in _PASSING_STATES:
        placed = any(token.word in ("with", "by", "via", "for", "as") for token in clause.rest[:1])
        return placed and _has_name(clause)
    return bool(clause.rest) or clause.verb in ("deprecate", "retire", "encrypt")


def _progressive(clause: Clause) -> bool:
    if "being" in clause.helpers or clause.verb not in _ONGOING or not _has_name(clause):
        return False
    first = clause.rest[0].word
    if clause.verb == "go":
        return first in ("with", "by", "through", "via")
    if clause.verb == "work":
        return first in ("at", "for", "as")
    if clause.verb == "run":
        return clause.who in ("we", "i") or first == "on"
    return clause.verb not in ("move", "switch") or clause.who == "we"


def _modal(clause: Clause) -> bool:
    if clause.who == "nobody" or clause.who.startswith("only "):
        return bool(clause.helpers & {"can", "may"}) and clause.verb not in lexicon.PASSING
    if "can" in clause.helpers and re.search(
        r"\b(?:at most|max(?:imum)?|up to|only be)\b", clause.text
    ):
        return clause.who != "i" and _has_name(clause)
    if "must" in clause.helpers:
        # "It must be hard" is a guess.
        is_guess = "have" in clause.helpers or clause.verb in ("feel", "seem", "look")
        if clause.verb == "be" and not clause.negated:
            first = clause.rest[0].word if clause.rest else ""
            is_guess = not (
                _has_name(clause) or first in _STATES or first.endswith(("ble", "ique"))
            )
        return clause.who != "i" and not is_guess and bool(clause.rest or clause.negated)
    if "will" in clause.helpers and (clause.who == "we" or "instead" in clause.words):
        return clause.verb in ("use", "go", "stick") and _progressive(clause)
    forbidden = (
        clause.negated and "can" in clause.helpers and clause.verb in ("have", "use", "exceed")
    )
    return forbidden and clause.who != "i"


_DUTIES = words("support comply keep stay retain use meet follow")
_BY_TENSE = {
    "present": _present,
    "be": _be,
    "passive": _passive,
    "progressive": _progressive,
    "modal": _modal,
}
