"""Word lists and verb forms for the English rules, all in lower case."""

from functools import cache
from typing import Literal

Form = Literal["base", "s", "past", "participle", "ing"]


@cache
def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


DETERMINERS = words(
    "the a an our my your their his her its every each any some all both no these those"
)
PREPOSITIONS = words(
    """in on at to from for with by of under over behind into onto via through across per between
    inside within without as after before during against about since until near off out up"""
)
PRONOUNS = words("i we you he she it they this that there these those")
WH = words("what why how where when which who whose whats wheres hows")
BE = words("is are am was were be been being")
HAVE = words("has have had")
DO = words("do does did")
MODALS = words("will would could should might may can must shall")
AUXILIARIES = (BE - {"be", "been", "being"}) | HAVE | DO | MODALS
NEGATIONS = words("not never no")
ADVERBS = words(
    """now already also always never not only just still currently actually finally officially all
    both then really mostly mainly entirely fully no longer definitely basically recently since
    originally initially successfully automatically manually usually typically generally often
    almost nearly probably maybe apparently simply even ever too exclusively strictly eventually
    permanently"""
)
LEAD_INS = words(
    """and but so also btw fyi oh ok okay yes yeah yep no nope well hm hmm um yo hey hi hello
    anyway actually plus then first second third finally agreed right sure great thanks please pls
    plz ugh wait duh fine cool nice lol honestly ah sorry because bc cause as since though however
    meanwhile otherwise note update correction reminder psa nb context background"""
)

# Verbs that say how a thing is built or run.
STANDING = words(
    """use require depend rely live listen expire own maintain manage consist contain belong reside
    accept allow enforce expose serve send receive publish consume emit retain embed generate
    validate authenticate encrypt compress write replicate connect communicate sit talk come go fall
    include exclude provide implement inherit extend follow adhere comply speak compile ingest
    persist rotate renew approve grant oversee handle operate deliver define reject prefer collect
    enter sell deduplicate orchestrate pay keep hold weigh translate convert subscribe enqueue apply
    integrate"""
)
# The same, but also nouns.
ALSO_NOUNS = words(
    """run store cache host deploy build ship support target need read call log test start stop
    scale tick last take cost point default render track route proxy poll push pull sync retry time
    process mount bind load export import return map lead work report review release sign bill
    charge cap limit back boot train index forward redirect skip purge roll cover get do have draw
    sample stream batch queue block drop flag gate trigger schedule fire record save upload download
    fetch query check mirror split shard partition squash merge rebase branch tag lint format
    package bundle pin wrap share meet close open end begin restart refresh reset clear filter sort
    group key power drive feed measure monitor alert page control set name play study teach cycle
    sleep wake land fit step score clock chunk post emit ping notify sort scan rate price hash
    escalate archive vendor parse"""
)
# Verbs that tell of a symptom, an impression, a wish or another's words.
PASSING = words(
    """look seem feel sound smell appear fail crash throw break hang freeze flake error complain
    say tell show give want think guess believe wonder hope wish suspect assume suppose mean know
    see hear notice like love hate happen occur pass help matter try plan intend consider suggest
    recommend propose offer mention claim explain describe understand remember forget agree expect
    overlap arrive spike leak stall cause make let find struggle miss lack exist suit advise
    ensure indicate confirm match remain become differ improve reduce prevent enable avoid
    toy discuss debate evaluate float wait watch experiment worry appreciate admit"""
)
CHANGES = words(
    """switch move migrate change replace swap bump raise lower increase decrease reduce upgrade
    downgrade update set pin rename convert port turn enable disable configure cut extend shorten
    revert relocate promote transfer hand reassign double halve lock cap limit rewrite"""
)
CHOICES = words("decide choose pick settle adopt standardise standardize select opt go stick agree")
REMOVALS = words(
    "drop remove rip retire ditch abandon delete decommission stop deprecate kill uninstall"
)
ADDITIONS = words("add introduce install create put")
ORDERS = words(
    """ask fix add make show give tell list explain help find look see try let bear note ignore
    remind suggest amend redo scrap pick shorten shrink imagine suppose pretend assume say consider
    verify refactor summarize summarise avoid leave swap compare choose commit edit touch mock
    document print answer reply respond stay treat indent wait finish continue proceed analyze
    analyse"""
)
_IRREGULAR = """
    build built built, send sent sent, keep kept kept, hold held held, write wrote written,
    rewrite rewrote rewritten, run ran run, sit sat sat, come came come, go went gone,
    take took taken, get got got, give gave given, make made made, set set set, put put put,
    cut cut cut, read read read, lead led led, pay paid paid, choose chose chosen, meet met met,
    begin began begun, break broke broken, throw threw thrown, say said said, tell told told,
    think thought thought, see saw seen, find found found, feel felt felt, know knew known,
    stick stuck stuck, bind bound bound, split split split, speak spoke spoken, draw drew drawn,
    drive drove driven, feed fed fed, fall fell fallen, teach taught taught, leave left left,
    buy bought bought, sell sold sold, win won won, lose lost lost, fly flew flown,
    forbid forbade forbidden, hide hid hidden, freeze froze frozen, hear heard heard,
    mean meant meant, shut shut shut, spend spent spent, bring brought brought, hit hit hit,
    become became become, forget forgot forgotten, quit quit quit, do did done, have had had,
    eat ate eaten, swim swam swum, ride rode ridden, catch caught caught, reset reset reset
"""


def _forms() -> dict[str, tuple[str, frozenset[Form]]]:
    irregular = {row[0]: row[1:] for row in map(str.split, _IRREGULAR.split(","))}
    known = STANDING | ALSO_NOUNS | PASSING | CHANGES | CHOICES | REMOVALS | ADDITIONS | ORDERS
    forms: dict[str, tuple[str, frozenset[Form]]] = {}
    for verb in sorted(known | irregular.keys()):
        soft = verb[-1] == "y" and verb[-2] not in "aeiou"
        stems = [verb[:-1] + "i"] if soft else [verb.removesuffix("e"), verb + verb[-1]]
        hissing = verb.endswith(("s", "x", "z", "ch", "sh", "o"))
        regular = [f"{stem}ed" for stem in stems]
        spellings: dict[Form, list[str]] = {
            "base": [verb],
            "s": [f"{stems[0]}es" if soft else verb + ("es" if hissing else "s")],
            "past": irregular.get(verb, [])[:1] or regular,
            "participle": irregular.get(verb, [])[1:] or regular,
            "ing": [f"{stem}ing" for stem in (verb, *stems)],
        }
        for form, alternatives in spellings.items():
            for spelling in alternatives:
                lemma, held = forms.get(spelling, (verb, frozenset()))
                forms[spelling] = (lemma, held | {form})
    return forms


_FORMS = _forms()


def verb(word: str) -> tuple[str, frozenset[Form]]:
    """Its lemma, and the forms that it may be. A word that is no verb has none."""
    if word in _FORMS:
        return _FORMS[word]
    bare = word.removeprefix("re-").rpartition("-")[2]
    if bare != word and bare in _FORMS and word.startswith(("re-", "self-", "force-", "auto-")):
        return _FORMS[bare]
    if len(word) > 4 and word.endswith("ed") and word.isalpha() and not word.endswith("eed"):
        return word[:-2], frozenset(("past", "participle"))
    if len(word) > 5 and word.endswith("ing") and word.isalpha():
        return word[:-3], frozenset(("ing",))
    return word, frozenset()
