"""Claims: what a statement asserts, and the rules for when one claim ends another. No I/O.

Every rule here errs towards both holding, since a wrong ending hides what is still true.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Relation = Literal["is", "in", "owns", "uses", "other"]
NUMBER, NAME, STATE = "number", "name", "state"
# A claim about one of these says nothing of the others.
_SETTINGS = frozenset(("stage", "prod", "dev", "local", "test", "ci", "qa", "preview", "me", "job"))
# A project often has several of these, so a switch that names no topic may be of any one.
_BROAD = frozenset(("database", "language", "format", "storage", "monitoring", "system", "backend"))
_ORDER = frozenset(("befor", "after", "without", "until", "against"))


class Value(NamedTuple):
    key: str
    sort: str
    """This is `number` with its unit, `tool` with its category, `name` or `state`."""

    @property
    def family(self) -> str:
        head = self.sort.partition(" ")[0]
        return head if head in (NUMBER, STATE) else NAME

    @property
    def is_tool(self) -> bool:
        return self.sort.startswith("tool")


@dataclass(frozen=True)
class Claim:
    words: frozenset[str] = frozenset()
    """All the words that carry the statement's meaning."""
    topic: frozenset[str] = frozenset()
    """The words for what the claim is about: "the api's port"."""
    values: frozenset[Value] = frozenset()
    """What the claim says of its topic: "8080"."""
    former: frozenset[str] = frozenset()
    """The keys of the values that the claim says no longer hold."""
    relation: Relation = "other"
    single: bool = False
    """The topic has one value at a time."""
    change: bool = False
    """The claim says that something is new: "now", "decided", "switched"."""
    switch: bool = False
    """The claim says that the value took another's place, and not only that it is new."""
    additive: bool = False
    """The claim says "also"."""
    negative: bool = False
    whole: bool = True
    """The claim is all that its text says. Any other is never ended, or the rest would go too."""
    subject: frozenset[str] = frozenset()
    """The part of the topic before the verb. "A calls B" is not "B calls A"."""
    action: frozenset[str] = frozenset()
    """The part of the topic that is its verb, which a retelling seldom keeps."""
    replaces: frozenset[int] = frozenset()
    """The keys of statements that a request or the LLM said it replaces."""

    @property
    def keys(self) -> frozenset[str]:
        """The keys of the claim's values."""
        return frozenset(value.key for value in self.values)

    @property
    def identity(self) -> tuple[object, ...]:
        """A tuple that is equal for claims that say the same."""
        values = sorted(value.key for value in self.values) or sorted(self.former)
        roles = [] if values else sorted(self.subject)
        return sorted(self.topic), values, roles, self.negative, self.relation == "owns"


def ends(new: Claim, old: Claim) -> bool:
    """Says whether `old` stops holding once `new` does."""
    if not old.whole:
        return False
    if new.negative != old.negative and _terms(new) == _terms(old) != []:
        return True
    if old.negative:
        returned = old.former & new.keys
        return bool(returned) and new.change and not _diverge(new, old)
    if new.former & (old.keys | old.topic if new.negative and not new.topic else old.keys):
        return _covers(new, old)
    # A claim that names what it replaces has replaced nothing else.
    if new.negative or new.additive or (new.former and not (new.single and old.single)):
        return False
    return (_same_topic(new, old) and _rivals(new, old)) or _is_updated(new, old)


def marks(claim: Claim, key: int) -> set[str]:
    """Returns the labels under which a claim is indexed.

    `ends(new, old)` can hold only where the `aims` of `new` and the marks of `old` share a label.
    """
    labels = {f"key {key}", f"{claim.negative} {_terms(claim)}"}
    labels |= {f"term {term}" for term in claim.topic | claim.keys}
    labels |= {f"former {key}" for key in claim.former if claim.negative}
    sorts = {f"sort {value.sort}" for value in claim.values}
    return labels | _slots(claim) | (set() if _is_particular(claim) else sorts)


def aims(claim: Claim) -> set[str]:
    """Returns the `marks` that another claim may have if this one ends it."""
    tools = {value.sort for value in claim.values if value.is_tool}
    versions = {value.sort for value in claim.values if "version" in value.sort and not claim.topic}
    opposite = {f"{not claim.negative} {_terms(claim)}"} if _terms(claim) else set()
    return opposite | {
        *(f"key {key}" for key in claim.replaces),
        *(f"term {term}" for term in claim.former),
        *(f"former {value.key}" for value in claim.values if claim.change),
        *(f"sort {sort}" for sort in tools if claim.switch or claim.single),
        *(f"sort {sort}" for sort in versions),
        *_slots(claim),
    }


def _slots(claim: Claim) -> set[str]:
    which = sorted(filter(singles_out, claim.topic))
    return {f"slot {which} {word} {v.family}" for word in claim.topic for v in claim.values}


def _terms(claim: Claim) -> list[str]:
    return sorted(claim.topic | (claim.keys or claim.former))


def _diverge(new: Claim, old: Claim) -> bool:
    """Says whether each claim is about something that the other is not."""
    return bool(new.topic - old.words and old.topic - new.words)


def _is_updated(new: Claim, old: Claim) -> bool:
    """Says whether `new` gives the same thing, in other words, one new value of the same sort."""
    about, was_about = new.topic - new.action, old.topic - old.action
    only_new, only_old = about - old.words, was_about - new.words
    if not about & was_about or any(map(singles_out, new.topic ^ old.topic)):
        return False
    if (only_new and only_old) or len(only_new | only_old) > 1:
        return False
    fresh = [value for value in new.values if value.key not in old.words]
    stale = [value for value in old.values if value.key not in new.words]
    if len(fresh) != 1 or len(stale) != 1 or (new.relation == "owns") != (old.relation == "owns"):
        return False
    if fresh[0].sort == stale[0].sort and fresh[0].sort not in (NAME, NUMBER):
        is_one_job = fresh[0].is_tool and (new.single or old.single)
        return new.change or (is_one_job and not (only_new | only_old))
    # "The api now uses Foo" may be one thing more.
    is_slot = new.single or old.single or new.relation == "in"
    return new.change and is_slot and fresh[0].sort == stale[0].sort


def _covers(new: Claim, old: Claim) -> bool:
    """Says whether `new` is as wide as `old`: dropping a tool in one place leaves the others."""
    narrower = {word for word in new.topic - old.words if not _is_category(word, old)}
    if len(narrower) == 1 and new.topic & old.topic and not old.topic - new.words:
        return not any(map(singles_out, narrower))
    return not narrower and not _diverge(new, old)


def _is_category(word: str, claim: Claim) -> bool:
    """Says whether the word only names the kind of the claim's tool, as "cache" does Redis."""
    kinds = (value.sort.removeprefix("tool ") for value in claim.values if "tool " in value.sort)
    return len(word) > 1 and any(
        part.startswith(word) for kind in kinds for part in kind.split("_")
    )


def _same_topic(new: Claim, old: Claim) -> bool:
    if not new.topic and not _is_particular(old):
        return _same_category(new, old)
    only_new, only_old = new.topic - old.words, old.topic - new.words
    if (only_new and only_old) or any(map(singles_out, new.topic ^ old.topic)):
        return False
    if not old.topic:
        return _same_category(new, old)
    if not new.topic & old.topic or len(only_new | only_old) > 3:
        return False
    # "The timeout" is "the read timeout" only where a change is announced.
    counted = {value.sort.partition(" ")[2] for value in old.values}
    is_moved = new.change and new.relation == "in" and new.subject <= old.words
    return new.switch or is_moved if only_new else new.change or only_old <= counted


def _same_category(new: Claim, old: Claim) -> bool:
    """Compares the tools' kinds, for a claim without a topic such as "we switched to Valkey"."""
    topic = new.topic | old.topic
    for sort in {value.sort for value in new.values} & {value.sort for value in old.values}:
        family, _, category = sort.partition(" ")
        if category.startswith("version") and not topic:
            return True
        is_meant = all(_is_category(word, old) for word in topic)
        if family == "tool" and new.switch:
            return is_meant or not (new.topic or category in _BROAD)
        if family == "tool" and new.single and old.single:
            return is_meant or (new.change and not new.topic)
    return False


def _is_particular(claim: Claim) -> bool:
    """Beside a tool, "tests" and "CI" say what it is for, and not where."""
    return any(map(singles_out, claim.topic - {"test", "ci"}))


def singles_out(word: str) -> bool:
    """Says whether the word tells one thing from its look-alike: db-01, staging, before."""
    return word in _SETTINGS or word in _ORDER or len(word) == 1 or not word.isalpha()


def _rivals(new: Claim, old: Claim) -> bool:
    """Says whether each claim has a value of its own, and the topic cannot have both."""
    fresh = [value for value in new.values if value.key not in old.words]
    stale = [value for value in old.values if value.key not in new.words]
    if any(value.family == NAME for value in stale) and not any(v.family == NAME for v in fresh):
        return False
    if sum(value.family == NUMBER for value in stale) > 1 and not new.change:
        return False
    # To close a list for one of its items would hide the others.
    if sum(value.family == NAME for value in stale) > 1 + (old.relation == "in"):
        return False
    return any(_exclude(one, other, new, old) for one in fresh for other in stale)


def _exclude(one: Value, other: Value, new: Claim, old: Claim) -> bool:
    if one.family != other.family:
        return False
    if one.family != NAME:
        # A bare number is the same measure only if more than the subject is the same.
        is_same_measure = new.change or len(new.topic & old.topic) > 1
        return one.sort == other.sort or (NUMBER in (one.sort, other.sort) and is_same_measure)
    if one.sort == other.sort != NAME:
        return new.switch or new.single or old.single or (new.change and bool(new.topic))
    if not (new.single and old.single) or (new.relation == "owns") != (old.relation == "owns"):
        return False
    if NAME not in (one.sort, other.sort):
        is_moved = new.switch and new.topic == old.topic
        return is_moved or (new.change and new.relation == old.relation == "in")
    if new.relation == old.relation and new.topic == old.topic:
        return new.change or new.relation != "uses"
    return new.change and "me" not in new.topic and old.relation != "other"
