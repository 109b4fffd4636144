"""The ways in which configuration, code and prose join a secret's name to its value.

Each pattern reads a bounded stretch beside one name, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from afterword.text.secrets.names import NAMES_NO_SECRET, Name, Telling
from afterword.text.secrets.values import (
    JUDGED_CHARS,
    PIECE,
    Found,
    Look,
    is_identifier_of_a_secret,
    look_of,
)

_W, _N, _M, _G, _X = Look.WORDS, Look.NUMBERED, Look.MIXED, Look.GENERATED, Look.NEVER


class _Link(NamedTuple):
    after: str
    """What follows the name. The last group that matches is the value."""
    least: tuple[Look, Look, Look, Look]
    """The look that the value must have, for each `Telling` of the name."""
    before: str = ""
    """What the text before the name must end in."""
    name: str = ""
    """What the name must match."""
    is_loose: bool = False
    """It reads prose, where nothing is sure."""


_BEFORE_CHARS = 100
_NEAR_CHARS = 200
_NEAR_WORDS = 12
_NEAR_CANDIDATES = 6
_NOUNS_OF_PROSE = ("key", "keys", "cookie", "tokens", "secrets", "passwords")

_GAP = r"[ \t]{0,40}+"
_CLOSE = r"""(?: {0,3}["'`]|\[\d{0,3}\]|[\]*)]){0,4}+"""
_TYPE = r"(?::? ?&?(?:'static )?[A-Za-z][\w.<>\[\]|?]{1,30}+(?= ?= ))?"
_IS = rf"{_CLOSE}{_TYPE}{_GAP}(?:[:?]?=(?![=>~])|=>|<-|:(?!:)|%3[DA])(?:\*\*)?{_GAP}"
# Spaces stand where a quote's backslashes stood.
_STRING = r""" {0,3}+(?:[bru@LN]|"")?(?:"([^"\n]++)"|'([^'\n]++)')"""
_QUOTED = rf"(?:{_STRING}|`([^`\n]++)`)(?!\w)"
_LETTER = r"""[^\s"'`\u3000-\u9fff\uac00-\ud7af\uff00-\uffef]"""
# A bare value ends with its word, or where the next field of a query or a connection begins.
_IN_VALUE = rf"(?![&;,][\w.-]{{1,30}}=|;\w+ \w+=|</|\]\]>){_LETTER}"
_BARE = rf"((?:{_IN_VALUE}){{1,{JUDGED_CHARS}}}+)"
_VALUE = rf"(?:{_QUOTED}|{_BARE})"
_LINE_END = r"(?=[ \t\r]{0,40}+(?:\n|$|(?<=[ \t])[#;] )|[\"'`]\s{0,2}(?:[,}\n]|$))"
_CLAUSE_END = r"(?:(?<=[.,;)])|(?=[ \t]{0,4}(?:\n|$|[(\"]|(?:and|but|for|on|if|so) |[-—] )))"
# A line may begin with the marks of a list, a comment, a diff, or a file's name and line number.
_LINE_START = r"""(?:^|\n|["'`])(?:[\w./-]+:\d*:?)?[-+#>*→|\d \t]*(?:export +)?"""
_VARIABLE = r"[A-Z][A-Z0-9_]*$"
_LOGIN = (
    r"(?is:\b(?:user(?:name)?|log ?in|e-?mail|account|machine|admin|root|ssid)\b|\w@\w)[^\n]{0,50}"
    r"(?:\n[^\n]{0,20})?"
)
# As in "the password is rejected".
_NO_QUALITY = r"(?![\w-]{1,20}(?:ed|ing|[ai]ble|less|[^f]ly|ive|ous|ful|tion|[ae]nt)\b)"
_ABOUT = (
    r"(?: (?:for|of|on|to|in|at|from|I|we|you|für|del?|d[oau]|para|pour|от|для)"
    r"(?: [\w.@'/-]{1,40}+){1,5}?)?"
)
_VERB = (
    r"(?:'s| (?:is|was|(?:should|will|would) be|ist|es|est|é|(?:(?:is|was|has been) )?"
    r"(?:set|reset|changed|updated|rotated) to)|是|为|は|는)(?: (?:now|still|just|actually))?:? ?"
)

_LINKS = (
    # Code and configuration.
    _Link(rf"{_IS}(?:[\w.:]{{1,30}}\(|\[\]byte\(|\[)?{_STRING}(?!\w)", (_N, _M, _G, _G)),
    _Link(rf"{_IS}{_STRING}(?!\w)", (_W, _W, _M, _G)),
    _Link(rf"{_IS}`([^`\n]++)`", (_W, _N, _M, _G)),
    _Link(rf"={_VALUE}", (_W, _W, _M, _G), name=_VARIABLE),
    _Link(
        rf"{_GAP}(?:[:?]?=|:(?!:)){_GAP}{_BARE}(?<![,;]){_LINE_END}", (_W, _W, _M, _G), _LINE_START
    ),
    _Link(r"=([^\s;&]{1,120})", (_W, _W, _M, _G), r"\w[;&]"),
    _Link(rf"(?::\*\*|\*\*:) {_NO_QUALITY}{_BARE}{_LINE_END}", (_W, _N, _M, _G)),
    _Link(rf"{_IS}\n\s{{0,40}}+{_STRING}(?!:)", (_N, _M, _G, _G)),
    _Link(rf"={_BARE}(?<![,)])(?! \))", (_W, _W, _M, _G), r"(?<!\()(?<!, )"),
    _Link(rf"{_IS}{_BARE}", (_N, _N, _M, _G)),
    _Link(
        rf" ?[:=] ?([a-z]{{2,12}}(?: [a-z]{{2,12}}){{2,7}}){_LINE_END}",
        (_W, _X, _X, _X),
        r"(?:^|\n) *",
    ),
    _Link(
        rf"{_IS}(?:[|>][-+]?)?\s{{0,8}}?\n\s{{0,40}}+(?:```\w{{0,9}}\s+)?{_VALUE}{_LINE_END}",
        (_N, _M, _G, _G),
    ),
    # A default, and a comparison.
    _Link(
        rf"{_CLOSE} ?(?:\|\||\?\?|\?:|or|===?|!==?|\.unwrap_or\w{{0,5}}\() ?{_STRING}",
        (_W, _W, _G, _G),
    ),
    _Link(r":[-=]?+(?!\d+:|\?)([^\s{}]{1,120})\}", (_W, _W, _M, _G), r"\$\{"),
    # The name is one argument of a call and the value the next, or the name is the call's.
    _Link(
        rf"{_CLOSE}, ?(?:default[=:] ?)?{_STRING} ?\)",
        (_W, _W, _M, _G),
        r"""\( {0,4}["'][^"'\n]*""",
    ),
    _Link(rf"{_CLOSE}, ?{_STRING}", (_M, _M, _G, _G)),
    _Link(rf"{_CLOSE}\.(?:fill|type|send_?[kK]eys|setValue)\({_STRING}", (_W, _W, _M, _G)),
    _Link(rf"\({_STRING}\)", (_W, _X, _X, _X), name=r"(?i)(?:.*\.)?(?:set|with)?_?password$"),
    _Link(rf"\({_STRING}", (_M, _M, _G, _G), name=r"(?!.*\.(?:en|de)code$)"),
    # A record with the name in one field and the value in another.
    _Link(
        rf"""{_CLOSE}(?:(?!\b(?i:name|key)\b)[^{{}}]|(?<=" )\{{){{0,120}}?(?<![\w-])"""
        rf"(?i:(?:parameter)?value|default){_IS}{_VALUE}",
        (_W, _W, _M, _G),
        r"""(?:(?i:name|key|id|type)["' ]*[:=] *["' ]*|variable ")[\w/.:-]*""",
    ),
    _Link(
        rf"{_CLOSE}[^\n;|&]{{0,80}}? (?:--(?:value|body|secret-string|data)|-b)[= ]{_VALUE}",
        (_W, _W, _M, _G),
    ),
    _Link(
        r"""(?:["'][^<>\n]{0,60})?>\s{0,20}(?:<!\[CDATA\[)?([^<>\n\]]{1,2000}+)(?:\]\]>|</)""",
        (_W, _W, _M, _G),
        r"""<(?:\w+:)?|<\w+ (?:name|key)=["']""",
    ),
    _Link(r"</\w{1,12}>\s{0,40}<(?:string|value)>([^<>\n]++)<", (_W, _W, _M, _G)),
    _Link(rf"{_CLOSE}{_GAP}[|│\t]{_GAP}`?{_BARE}`?{_GAP}(?:[|│\n]|$)", (_N, _M, _M, _G)),
    # Only a space parts them: flags, shells' variables, and files such as netrc and redis.conf.
    _Link(rf" {{1,8}}(?!-){_VALUE}", (_W, _N, _N, _G), r"(?:^|\s)", r"--?[A-Za-z]"),
    _Link(
        rf"{_CLOSE} +{_VALUE}",
        (_W, _W, _M, _G),
        r"(?:\bENV|\bARG|#define|\bset[xe]\w*|\bset -\w+|\b"
        r"(?i:config|configure|secrets?)[ :]set"
        r"""|\bconfig(?: --\w+)?) ["']?[\w/.:-]*|\b(?:machine \S+\s+)login \S+\s+""",
    ),
    _Link(
        rf"[ \t]+{_NO_QUALITY}{_VALUE}{_LINE_END}",
        (_W, _N, _M, _G),
        r"(?:^|\n)[ \t]*",
        r"[a-z][\w.-]*$|[A-Z]+_",
    ),
    _Link(rf"{_CLOSE} {{1,40}}{_STRING}", (_N, _M, _G, _G)),
    _Link(
        rf" {_STRING}",
        (_W, _X, _X, _X),
        rf"{_LOGIN}|(?i:\b(?:with|the|use|using|encrypted)) ",
        is_loose=True,
    ),
    # Prose, and the answer to an agent's question.
    _Link(rf"{_CLOSE}{_ABOUT}{_VERB}{_STRING}", (_W, _N, _M, _G), is_loose=True),
    _Link(
        rf"{_CLOSE}{_ABOUT}(?:{_VERB}| ?[:=] | [-—→] | -> | to )[*`]{{0,2}}{_BARE}",
        (_N, _M, _M, _G),
        is_loose=True,
    ),
    _Link(
        rf"{_ABOUT}{_VERB}`?{_NO_QUALITY}{_BARE}`?{_CLAUSE_END}",
        (_W, _X, _X, _X),
        r"(?:^|\n|(?<!\b[Aa])\W)",
        is_loose=True,
    ),
    _Link(
        rf"{_ABOUT} to {_NO_QUALITY}{_VALUE}{_CLAUSE_END}",
        (_W, _N, _X, _X),
        r"\b(?i:(?:re)?set|changed?|updated?) (?:\S+ ){0,3}",
        is_loose=True,
    ),
    _Link(
        rf"{_CLOSE}:(?:\*\*)? ?{_NO_QUALITY}{_BARE}{_CLAUSE_END}",
        (_W, _X, _X, _X),
        _LOGIN,
        is_loose=True,
    ),
    _Link(
        rf" `?{_NO_QUALITY}{_BARE}`?{_CLAUSE_END}",
        (_W, _X, _X, _X),
        rf"(?:{_LOGIN}\b(?:with|and)|\b(?:with|using) the|\b(?i:user(?:name)?|login):? \S+(?: /)?"
        rf"|@\S+) ",
        is_loose=True,
    ),
    _Link(rf"{_CLOSE} [*`(]{{0,2}}{_BARE}", (_N, _M, _G, _X), is_loose=True),
    _Link(rf"\?\s{{1,4}}(?:A: |> ){_BARE}{_LINE_END}", (_W, _N, _M, _G), is_loose=True),
    _Link(rf"""[^"\n]{{0,80}}", I answered: {_BARE}(?=\s*$)""", (_N, _M, _M, _G)),
    _Link(
        rf"""(?:\?| (?:for|of|should|do|shall) [^"\n]{{0,80}})", I answered: (?=[a-z]){_BARE}"""
        rf"(?=\s*$)",
        (_W, _X, _X, _X),
    ),
)

# "Pass" is far more often a verb, or a test's result, than a password.
_PASS_OF_A_LOGIN = re.compile(
    rf"{_LOGIN}(?:[,/{{|]|\n|\w[@:=] ?\S+|user \S+) *[\"']?\Z|(?:^|\n) *\Z"
)
_CANDIDATE = re.compile(
    r"(?<![\w+/~.@#$%^&*!-])[\w+/~@#$%^&*!-][\w+/~.@#$%^&*!?-]{7,}+={0,2}", re.ASCII
)
_ANOTHER_FIELD = re.compile(r"""(?:[`,;{("'|] ?[\w-]+["'`]?: ?|\w=)["'`]?\Z""")
_NAMES_WHAT_CAME_BEFORE = re.compile(
    r" (?:(?:is|as|was|for|when asked for) (?:the|my|our|your|a) |(?:#|//|<-+|←) |\()"
    r"(?:[\w'-]+ ){0,3}\Z"
    r"| > ?\S*\Z"
)
_LAST_WORD = re.compile(r"""(?<![^\s"'`(=])([^\s"'`(=]{6,}?)["'`),; ]*\Z""")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_REST_OF_VALUE = re.compile(rf"(?:{_IN_VALUE})*+")


def named_secrets(text: str, names: list[Name]) -> Iterator[Found]:
    covered = 0
    for name in names:
        if name.start < covered:
            continue
        before = text[max(0, name.start - _BEFORE_CHARS) : name.start]
        if name.start > _BEFORE_CHARS:
            # No pattern may take the cut for the start of a line.
            before = f"\0{before}"
        if _is_innocent(text, name, before):
            continue
        if text[name.start : name.end] in ("pass", "Pass") and _PASS_OF_A_LOGIN.search(before):
            is_labelled = text[name.end : name.end + 2].lstrip(" \"'")[:1] in (":", "=")
            name = name._replace(telling=Telling.PASSWORD if is_labelled else Telling.SECRET)
        if found := _linked(text, name, before) or _near(text, name) or _ahead(text, name, before):
            covered = found.end
            yield found


def _is_innocent(text: str, name: Name, before: str) -> bool:
    """The results of tests, and the keys of caches and of records."""
    after = text[name.end : name.end + 50]
    if text[name.start : name.end].lower() == "pass":
        return before.endswith("--- ") or bool(re.match(r"\W+\d{1,5}\b", after))
    is_record = after.startswith(('"', "'")) and _UUID.search(after)
    return name.telling is Telling.PERHAPS and bool(is_record or "cache" in before[-30:].lower())


@cache
def _links_of(telling: Telling) -> list[tuple[re.Pattern[str], _Link]]:
    return [(re.compile(link.after), link) for link in _LINKS if link.least[telling] < Look.NEVER]


def _linked(text: str, name: Name, before: str) -> Found | None:
    """The value of the first link that is sure of one, or else of the first that has one."""
    written = text[name.start : name.end]
    looks: dict[tuple[str, bool], Look] = {}
    first = None
    for pattern, link in _links_of(name.telling):
        if not (match := pattern.match(text, name.end)):
            continue
        if link.name and not re.match(link.name, written):
            continue
        start, end = match.span(match.lastindex or 0)
        is_quoted = text[start - 1] in "\"'>"
        value = text[start:end].rstrip() if is_quoted else _trimmed(text[start:end], link.is_loose)
        # A shell's variable and a connection string's field hold text, never code.
        is_text = is_quoted or (
            text[start - 1] == "=" and (written.isupper() or before.endswith((";", "&")))
        )
        judged = value, is_text and "(" not in value[1:-1]
        if judged not in looks:
            looks[judged] = look_of(value, is_quoted=judged[1])
        look, least = looks[judged], link.least[name.telling]
        if look < least or (look <= Look.NUMBERED and _is_a_name(value, written, is_text)):
            continue
        if link.before and not re.search(rf"(?:{link.before})\Z", before):
            continue
        if written.lower().endswith("cookie") and "=" in value.rstrip("="):
            # The rules for a list of cookies keep each cookie's name.
            return None
        end = _end_of_value(text, start) if end - start == JUDGED_CHARS else start + len(value)
        found = Found(start, end, look > least and not link.is_loose)
        if found.is_sure:
            return found
        first = first or found
    return first


def _near(text: str, name: Name) -> Found | None:
    """Noise within a few words of the name, however the sentence is built."""
    written = text[name.start : name.end].lower()
    if written == "pass" or (name.telling is Telling.PERHAPS and written not in _NOUNS_OF_PROSE):
        return None
    candidates = _CANDIDATE.finditer(text, name.end, name.end + _NEAR_CHARS + JUDGED_CHARS)
    for match in islice(candidates, _NEAR_CANDIDATES):
        value = match[0].rstrip(".?").strip("*")
        between = text[name.end : match.start()]
        if len(between.split()) > _NEAR_WORDS or not _is_in_reach(text, between, match):
            return None
        if "..." in match[0] or (value.isalpha() and len(value) < 20):
            continue
        look = look_of(value)
        is_password = name.telling is Telling.PASSWORD and _may_be_a_password(value, look, between)
        if not (is_password or look is Look.GENERATED) or _ANOTHER_FIELD.search(between):
            continue
        if written == "auth" and not re.search(r" --?\w+ \Z", between):
            # As a topic, the word is near many an id. Only a tool's `auth` command takes a secret.
            return None
        if (
            NAMES_NO_SECRET.search(between)
            or between.count("|") > 1
            or _is_a_commit(value, between)
        ):
            return None
        start = match.start() + match[0].index(value)
        is_cut = match.end() == name.end + _NEAR_CHARS + JUDGED_CHARS
        return Found(start, _end_of_value(text, start) if is_cut else start + len(value), False)
    return None


def _is_a_commit(value: str, between: str) -> bool:
    return bool(_COMMIT.fullmatch(value)) and between.rstrip(" `").endswith((" in", " at", "("))


def _is_in_reach(text: str, between: str, value: re.Match[str]) -> bool:
    """The value is on the name's line, or opens the next that this one leads on to."""
    line, has_ended, further = between.partition("\n")
    if not has_ended:
        return True
    is_alone = text[value.end() : value.end() + 1] in ("", "\n") and len(value[0]) >= 16
    leads_on = is_alone or line.rstrip(" *").endswith((":", "?"))
    return leads_on and not re.search(r"\w", further)


def _may_be_a_password(value: str, look: Look, between: str) -> bool:
    if look is Look.NUMBERED:
        names_its_owner = re.search(
            r"\b(?:for|of|on|in|user|as|from|at|via|by|under) \W?\Z", between
        )
        return bool(re.fullmatch(r"[A-Z]?[a-z]{5,}\d{1,4}", value)) and not names_its_owner
    return look is Look.MIXED and bool(re.search(r"\d", value))


def _ahead(text: str, name: Name, before: str) -> Found | None:
    """As in "hunter22 is the password"."""
    if not (naming := _NAMES_WHAT_CAME_BEFORE.search(before)):
        return None
    word = _LAST_WORD.search(before, 0, naming.start())
    is_said = name.telling is Telling.PASSWORD and naming[0][1] not in "#/"
    if not word or look_of(word[1]) < (Look.NUMBERED if is_said else Look.GENERATED):
        return None
    lead = before[max(0, word.start() - 20) : word.start()]
    if NAMES_NO_SECRET.search(lead) or (_COMMIT.fullmatch(word[1]) and naming[0][1] in "(#"):
        return None
    offset = name.start - len(before)
    return Found(offset + word.start(1), offset + word.end(1), False)


def _is_a_name(value: str, name: str, is_text: bool) -> bool:
    """Code passes a variable, and a constant or a label repeats its own name."""
    if name.istitle() and value.islower() and value.endswith("ed"):
        return True
    words, named = ([piece.lower() for piece in PIECE.findall(side)] for side in (value, name))
    if not is_text and not name.isupper() and is_identifier_of_a_secret(value):
        return True
    if not is_text and re.fullmatch(r"[a-z]+(?:[A-Z]|_)[a-z]+", value):
        return not name.isupper()
    return (
        bool(words)
        and (set(words) <= set(named) or words[: len(named)] == named)
        and not value[-1].isdigit()
    )


def _trimmed(value: str, is_loose: bool) -> str:
    """Without the punctuation of the sentence or the code around it."""
    if value.endswith(("...", "***")):
        return value
    value = value.removesuffix("**").rstrip(".,;:?\\" if is_loose else ".,;:\\")
    for opening, closing in ("{}", "[]", "()"):
        if opening not in value:
            value = value.rstrip(f"{closing},;.")
    return value


def _end_of_value(text: str, start: int) -> int:
    match = _REST_OF_VALUE.match(text, start)
    return match.end() if match else start
