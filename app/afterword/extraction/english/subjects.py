"""Says whether a reader of a clause alone would know what it is about."""

from afterword.extraction.english import claims
from afterword.extraction.english.clauses import Clause
from afterword.text.english import lexicon
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token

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


def is_definite(clause: Clause) -> bool:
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
            and bool(claims.specifics(clause.rest[:1]))
            and ":" in clause.words
        )
    if said == ["nobody"]:
        return "can" in clause.helpers or "may" in clause.helpers
    if said[0] in ("this", "that", "these", "those"):
        return said[-1] in words("repo repository project codebase app service team product")
    if "ing" in lexicon.verb(said[0])[1] and not claims.has_name(clause):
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
