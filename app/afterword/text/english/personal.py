"""Tells a text about the user's private life from one about their work."""

import re

from afterword.text.english import names
from afterword.text.english.tokens import tokens_of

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


def is_personal(text: str, around: str = "") -> bool:
    """If `text` gives no sign either way, the words `around` it decide. The default is work."""
    for sample in (text, around[:2000]):
        private, work = len(_PRIVATE_LIFE.findall(sample)), len(_WORK.findall(sample))
        if private:
            work += sum(named.entity.kind != "other" for named in names.named_in(tokens_of(sample)))
        if private or work:
            return private > work
    return False
