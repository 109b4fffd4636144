"""Turns a clause into a claim: its topic, its values, and the values that it leaves behind."""

import re
from collections.abc import Sequence
from dataclasses import replace

from afterword.extraction.english import dates
from afterword.extraction.english.clauses import REASONS, Clause
from afterword.extraction.english.content_words import STATES, Item, items_of, stem
from afterword.facts.claims import NAME, Claim, Relation, Value
from afterword.text.english import lexicon, names
from afterword.text.english.lexicon import words
from afterword.text.english.tokens import Token, tokens_of

_RELATIONS: dict[Relation, frozenset[str]] = {
    "is": words("be call name set default lock pin cap limit configure last rename"),
    "in": words("live sit reside store keep host locate go move relocate come listen track manage"),
    "owns": words("own maintain lead oversee"),
    "uses": words(
        """use run build write make base rely depend power prefer like love favour favor want have
        get do stick apply"""
    ),
}
_FRESH = re.compile(
    r"\b(?:now|these days|nowadays|any ?more|no longer|instead|from here on|going forward|as of"
    r"|since|actually|correction|new)\b"
)
_SWITCHES = words("switch move migrate change replace swap port convert rewrite revert")
_SETTINGS = words(
    """level licence license name mode region timezone zone language locale encoding prefix
    namespace theme policy strategy convention codename"""
)
_ALSO = words("also too another additionally alongside second additional")
_TURNS_AWAY = words("not instead rather over replacing was were previously formerly")
_NOT_TOPICS = lexicon.CHANGES | lexicon.CHOICES | lexicon.ADDITIONS | words("let start take allow")
_MANY = words("support accept integrate work communicate connect share comply test sync target")
_GONE = words("gone off out dead history")


def claim_of(clause: Clause) -> Claim:
    rest = _without_reason(_without_time(clause, clause.rest))
    left, right = list(items_of(clause.subject)), list(items_of(rest))
    relation = _relation(clause, rest)
    plain = {token.word for token in rest}
    gone = (
        clause.verb in lexicon.REMOVALS
        or "rid" in plain
        or bool(clause.tense in ("be", "passive") and (clause.verb == "go" or _starts(rest, _GONE)))
    )
    former, kept = _split(clause, left, right, rest, gone=gone)
    if clause.verb == "turn" or (clause.verb == "be" and plain <= {"on", "off", "now"}):
        state = "disabled" if "off" in plain else "enabled"
        former, kept, gone = [], [Item(-1, state, STATES[state])], False
    elif names_a_setting(clause) and not kept:
        kept = _as_name(rest[:1])
        right = []
    elif clause.verb in STATES:
        kept = [Item(-1, clause.verb, STATES[clause.verb])]
    elif _value_comes_first(clause, left, kept, relation) and not gone:
        kept = [item for item in left if item.value] or _as_name(clause.subject)
        left = []
    taken = {item.key for item in (*former, *kept)}
    topic = {item.key for item in (*left, *right)} - taken
    topic -= {"put", stem("added")} if gone else set()
    if relation == "other" and not gone and clause.verb not in _NOT_TOPICS:
        topic.add(stem(clause.verb))
    is_own = relation == "in" and _starts(rest, lexicon.PREPOSITIONS)
    if clause.who == "i" and clause.verb == "join":
        topic.add("job")
    elif clause.who == "i" and (is_own or clause.tense == "present"):
        topic.add("job" if clause.verb == "work" and is_own else "me")
    values = frozenset(item.value for item in kept if item.value)
    negative = clause.negated or clause.verb in ("avoid", "hate", "dislike")
    purpose = _has_one(clause, plain, relation)
    return Claim(
        words=frozenset(topic | taken | {value.key for value in values}),
        topic=frozenset(topic),
        values=frozenset() if negative else values,
        former=frozenset(item.key for item in (kept if negative else former)),
        relation=relation,
        single=(bool(topic) and (relation in ("is", "in", "owns") or purpose))
        or any(i.exclusive for i in kept),
        switch=clause.verb in _SWITCHES or (gone and bool(values)) or "instead" in plain,
        change=is_change(clause),
        additive=bool(_ALSO & (plain | clause.helpers | words(clause.opening.lower())))
        or clause.verb in lexicon.ADDITIONS
        or (not is_change(clause) and _takes_several(clause, relation, values)),
        negative=negative or (gone and not values),
        subject=frozenset(item.key for item in left),
        action=frozenset({stem(clause.verb)} & topic),
    )


def gist_of(tokens: Sequence[Token]) -> Claim:
    """For a text that is no simple clause: it can be repeated, but neither ends nor is ended."""
    keys = frozenset(item.key for item in items_of(tokens))
    negative = any(token.word in lexicon.NEGATIONS for token in tokens)
    return Claim(words=keys, topic=keys, negative=negative, whole=False)


def words_of(text: str) -> frozenset[str]:
    """Those that carry its meaning."""
    return gist_of(tokens_of(text)).words


def specifics(tokens: Sequence[Token]) -> list[Value]:
    """The names and numbers among these, in order."""
    return [item.value for item in items_of(tokens) if item.value]


def has_name(clause: Clause) -> bool:
    """Whether a name, a tool or a number follows the verb."""
    return bool(specifics(clause.rest))


def in_order(text: str) -> list[str]:
    """The words that carry its meaning, with the small ones that say how they relate."""
    tokens = tokens_of(text)
    places = {item.place: item.key for item in items_of(tokens)}
    idle = words("the a an our we please , ; :")
    return [
        places.get(n, t.word) for n, t in enumerate(tokens) if n in places or t.word not in idle
    ]


def names_a_setting(clause: Clause) -> bool:
    """ "The default branch is main": a plain word, which is nonetheless a value."""
    spoken = [token.word for token in clause.rest if token.word != "now"]
    if clause.tense != "be" or len(spoken) != 1 or not clause.subject:
        return False
    is_abbreviation = clause.rest[0].text.isupper() and spoken[0] != "ok"
    return (
        is_abbreviation
        or clause.subject[-1].word in _SETTINGS
        or clause.who.endswith("default branch")
    )


def is_a_tool(tokens: Sequence[Token]) -> bool:
    items = list(items_of(tokens))
    return len(items) == 1 and bool(items[0].value and items[0].value.is_tool)


def announces_a_change(clause: Clause) -> bool:
    changed = lexicon.CHANGES | lexicon.REMOVALS
    return clause.tense in ("past", "perfect") and clause.verb in changed and not clause.negated


def is_change(clause: Clause) -> bool:
    if clause.is_past or clause.verb in lexicon.CHOICES - {"go"}:
        return True
    spoken = f"{clause.opening} {' '.join(clause.words)}".lower()
    return bool(_FRESH.search(spoken)) or "going with" in spoken or "go with" in spoken


def _has_one(clause: Clause, rest: set[str], relation: Relation) -> bool:
    """A system uses many things, but one for a given job, and it is written in one language."""
    if relation == "uses":
        return bool(rest & {"for", "as"}) or clause.verb in ("write", "make", "base", "build")
    return clause.verb not in _MANY and bool(rest & {"with", "by", "via", "as", "at", "through"})


def _takes_several(clause: Clause, relation: Relation, values: frozenset[Value]) -> bool:
    """A library supports two versions, and tests lie in two folders."""
    is_plural = "are" in clause.helpers or (clause.who.endswith("s") and not clause.helpers)
    is_spread = relation == "in" and is_plural and all(value.sort == NAME for value in values)
    return is_spread or (clause.verb in _MANY and relation == "other")


def _starts(tokens: Sequence[Token], choices: frozenset[str]) -> bool:
    return bool(tokens) and tokens[0].word in choices


def _relation(clause: Clause, rest: Sequence[Token]) -> Relation:
    placed = any(
        token.word in ("in", "on", "at", "to", "onto", "by", "under", "out") for token in rest
    )
    if clause.verb in ("be", "run") and _starts(rest, words("in on at under")):
        return "in"
    if clause.verb == "join" or (clause.verb == "work" and _starts(rest, words("at for"))):
        return "in"
    if (clause.verb, *[token.word for token in rest[:1]]) == ("look", "after"):
        return "owns"
    if clause.verb in _RELATIONS["owns"] or "owner" in clause.words:
        return "owns"
    if clause.verb in _RELATIONS["in"]:
        return "in" if placed else "other"
    if clause.verb in lexicon.CHANGES | lexicon.CHOICES:
        return "is"
    return next((name for name, verbs in _RELATIONS.items() if clause.verb in verbs), "other")


def _without_time(clause: Clause, tokens: Sequence[Token]) -> Sequence[Token]:
    if not clause.is_past:
        return tokens
    kept = set(re.findall(r"\w+", dates.without(clause.text).lower()))
    return [t for t in tokens if not t.word.isalnum() or t.word in kept or t.word != t.text.lower()]


def _without_reason(tokens: Sequence[Token]) -> Sequence[Token]:
    cuts = (REASONS - {"as"}) | words("so due which if but nvm btw lol — – - ;")
    return next((tokens[:n] for n, token in enumerate(tokens) if token.word in cuts), tokens)


def _split(
    clause: Clause, left: list[Item], right: list[Item], rest: Sequence[Token], *, gone: bool
) -> tuple[list[Item], list[Item]]:
    """The values that no longer hold, and those that do."""
    spoken = [token.word for token in rest]
    swapping = clause.verb in ("replace", "swap")
    if swapping and clause.subject and clause.who not in ("i", "we"):
        old, new = (
            (left, right)
            if clause.tense != "past" and {"by", "with"} & {*spoken}
            else (right, left)
        )
        return [item for item in old if item.value], [item for item in new if item.value]
    if gone and clause.who not in ("i", "we", "") and not any(item.value for item in right):
        return [item for item in left if item.value] or left, []
    moving = clause.verb in lexicon.CHANGES | {"go"}
    former: list[Item] = []
    kept: list[Item] = []
    leaving, aside = gone or swapping, False
    marked = {item.place: [i for i in right if i.place == item.place] for item in right}
    for place, word in enumerate(spoken):
        if word in _TURNS_AWAY or (moving and word in ("from", "off")):
            leaving, aside = word != "over" or not moving, False
        elif word in ("to", "onto", "->", "→") or (
            leaving and (gone or swapping) and word in words("for with by favour favor put added")
        ):
            # In "moved `job` to 04:15" the first name is the topic.
            kept = [] if moving and word == "to" and not former else kept
            kept, former = ([], former + kept) if word in ("->", "→") else (kept, former)
            leaving = False
        elif (word in ("in", "from", "on") and gone and leaving) or _says_where(clause, word, kept):
            aside = True
        for item in marked.get(place, []):
            if item.value and not aside:
                (former if leaving else kept).append(item)
            elif leaving and not aside and not any(item.value for item in right):
                former.append(item)
    return former, kept


def _says_where(clause: Clause, word: str, kept: list[Item]) -> bool:
    """In "use Playwright for e2e" and "never use pnpm in Docker", the second name is the topic."""
    follows_tool = any(item.value and item.value.is_tool for item in kept)
    is_use = clause.verb in {"use", "prefer"} | lexicon.CHOICES
    return word in ("for", "in") and follows_tool and is_use


def _value_comes_first(
    clause: Clause, left: list[Item], kept: list[Item], relation: Relation
) -> bool:
    """ "Dana owns billing" and "Redis is our cache"."""
    if relation == "owns" and clause.tense == "present":
        return clause.who not in ("we", "i")
    named = bool(left) and all(item.value for item in left)
    return not kept and (named or (relation == "owns" and len(clause.subject) == 1))


def _as_name(tokens: Sequence[Token]) -> list[Item]:
    key = names.key_of(" ".join(token.text for token in tokens))
    return [Item(0, key, Value(key, NAME))]


def as_preference(claim: Claim) -> Claim:
    """A preference is one choice among its rivals, however it is worded."""
    topic = claim.topic - {stem(word) for word in words("prefer rather use future install user me")}
    exclusive = claim.single and claim.relation != "other"
    return replace(claim, subject=frozenset(), topic=topic, single=exclusive or bool(claim.former))
