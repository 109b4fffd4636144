"""Finds the steps that a message spells out in prose. No I/O."""

import re
from collections.abc import Iterator

from afterword.extraction.english import prose
from afterword.skills import clusters, commands, programs
from afterword.skills.evidence import Step
from afterword.text.english import lexicon

_LONGEST_STEP = 200
_MOST_STEPS = 30
# A longer prompt is a pasted plan for a single task.
_LONGEST_PROMPT = 2_000
# A prompt this short may be a single step, from a user who gives the steps turn by turn.
_SHORT_PROMPT = 80
_SPECIFIC, _VAGUE = 1.25, 0.4

_SHELL_BLOCK = re.compile(r"(?m)^[ \t]*```(?:ba|z)?sh(?:ell)?\n((?:(?![ \t]*```).*\n){1,30})\s*```")
_MAY_HOLD_STEPS = re.compile(r"(?m)^\s*(?:\d+[.)]|[-*•]) |\b[Tt]hen\b|`|->|→|[,;].+[,;]|,.+ and ")
_ITEM = re.compile(r"\s*(?:(?:step )?(\d{1,2})[.):]|[-*•])\s+(?:\[[ xX]\]\s+)?", re.IGNORECASE)
_INLINE_ITEM = re.compile(r"(?<=\S) +(?=\(?\d[.)] +[A-Za-z`])\(?")
_CODE = re.compile(r"`([^`]+)`")
_CONNECTIVE = re.compile(
    r"`[^`]*`|(\s*(?:[,;:]\s|->|→|\band\b|\bthen\b|\bafter that\b|\b(?:always|first)\b)\s*)"
)
_LEAD = re.compile(
    r"(?i)(?:(?:and|then|first|second|third|next|finally|lastly|after that|afterwards|now|also"
    r"|please|always|ok|okay|so|just|i|we|you|i['’]ve|i['’]ll|have|must|should|need to|have to"
    r"|let['’]s|can you|could you)\b[\s,]*)+"
)
_NO_STEP = re.compile(r"(?i)\b(?:fail(?:s|ed)|didn['’]t|couldn['’]t|could not|did not)\b|…")
_VERBS = lexicon.words(
    """bump publish regenerate rebuild reinstall restore seed smoke-test upload announce drain flush
    invalidate clone copy dump purge prune vacuum revoke unlock reindex recreate redeploy rerun
    scaffold register provision attach fill paste ssh cd warm wipe rollback snapshot"""
)
_HABITS = clusters.words_of("commit push add stage changes git code branch remote origin")
_EVERYDAY = _HABITS | clusters.words_of(
    """fix update test tests check verify read write file files bug issue docs documentation pass
    review look find remove implement create open pr lint build error errors comment comments unit
    function let do try start stop wait help yes save merge rebase pull explain show tell
    summarize work continue plan"""
)
_PROGRAMS = lexicon.words(
    """git gh npm pnpm yarn bun npx uv pip poetry make cargo go docker kubectl helm terraform python
    python3 node pytest ruff mypy alembic twine mvn gradle dotnet bundle rake rails mise just aws
    gcloud az fly flyctl vercel psql ssh rsync curl systemctl brew prisma bash sh"""
)
ALSO_WORDS = lexicon.words("go make just bundle fly brew node")
_PHRASES = ("make sure", "make it", "make changes", "go ahead", "go on", "go back")
_RUN = re.compile(r"(?i)(?:run|ran|execute) +")
_PROSE_AFTER = re.compile(
    r",| (?:to|in|on|for|if|so|and|with|from|the|before|after|first|again|please)\b(?![-.])"
)


def steps_described(message: str, *, by_agent: bool) -> list[Step]:
    """Returns a message's steps. Code blocks count only in an agent's: a user's are pastes."""
    is_short = len(message) <= _SHORT_PROMPT and not by_agent
    is_pasted = len(message) > _LONGEST_PROMPT and not by_agent
    if is_pasted or not (is_short or _MAY_HOLD_STEPS.search(message)):
        return []
    text = prose.own_words(_SHELL_BLOCK.sub(_as_items, message) if by_agent else message)
    lines = text.replace("**", "").splitlines()
    steps = [step for line in lines for step in _of_line(line, by_agent=by_agent)]
    is_enough = is_short or len(steps) >= 3 or sum(bool(step.key) for step in steps) >= 2
    return steps[:_MOST_STEPS] if is_enough else []


def is_command(code: str) -> bool:
    first, _, rest = code.strip().partition(" ")
    is_script = first.startswith("./") or first.endswith(".sh")
    return is_script or bool(rest and first in _PROGRAMS)


def _as_items(block: re.Match[str]) -> str:
    lines = (line.strip().removeprefix("$ ") for line in block[1].replace("\\\n", "").splitlines())
    return "".join(f"- `{line}`\n" for line in lines if line and "`" not in line)


def _of_line(line: str, *, by_agent: bool) -> Iterator[Step]:
    if len(line) > 10 * _LONGEST_STEP:
        return
    is_list = bool(re.search(r"(?:^|[ (])1[.)] .* \(?2[.)] ", line))
    for part in _INLINE_ITEM.split(line) if is_list else [line]:
        item = _ITEM.match(part)
        if not item and part.startswith(("    ", "\t", "#", "|")):
            continue
        # The user's numbered items are steps without a verb too. An agent numbers its findings.
        is_step = bool(item and item[1] and not by_agent)
        for sentence in prose.split(part[item.end() if item else 0 :].strip()):
            if not _NO_STEP.search(sentence):
                for piece in _pieces(sentence, may_be_titled=not item):
                    if is_step or _is_action(piece):
                        yield from _of_piece(piece)
                    is_step = False


def _pieces(sentence: str, *, may_be_titled: bool) -> list[str]:
    """Cuts a sentence before each verb that follows a comma, an "and" or a "then"."""
    starts, ends = [0], []
    for joint in _CONNECTIVE.finditer(sentence):
        if joint[1] and _is_action(_without_lead_in(sentence[joint.end() :])):
            ends.append(joint.start())
            starts.append(joint.end())
    cuts = zip(starts, [*ends, len(sentence)], strict=True)
    return [
        _without_lead_in(sentence[start:end]).rstrip(" ,;:.!?")
        for start, end in cuts
        # What comes before a colon names the procedure, and is no step of it.
        if not (may_be_titled and sentence[start : end + 1].endswith(":"))
    ]


def _without_lead_in(text: str) -> str:
    lead = _LEAD.match(text)
    return text[lead.end() if lead else 0 :]


def _is_action(text: str) -> bool:
    if code := _CODE.match(text):
        return is_command(code[1]) or " " in code[1]
    word = text.partition(" ")[0].lower().rstrip(",.")
    lemma, forms = lexicon.verb(word)
    is_verb = bool(forms & {"base", "past"}) and lemma not in lexicon.PASSING - {"make"}
    return word in _VERBS or is_command(text) or (is_verb and word not in lexicon.AUXILIARIES)


def _commands_in(text: str) -> list[str]:
    run = _RUN.match(text)
    rest = text[run.end() if run else 0 :]
    if "`" in text:
        return [
            code for code in _CODE.findall(text) if (run and rest[0] == "`") or is_command(code)
        ]
    bare = _PROSE_AFTER.split(rest)[0]
    is_english = bare.partition(" ")[0] in ALSO_WORDS and not run and len(bare.split()) > 2
    return [bare] if is_command(bare) and not (is_english or bare in _PHRASES) else []


def _of_piece(text: str) -> Iterator[Step]:
    if len(text) > _LONGEST_STEP:
        return
    if lines := _commands_in(text):
        yield from (step for line in lines for step in commands.steps_in(line))
    elif words := clusters.words_of(text):
        weight = programs.HABIT if words <= _HABITS else _VAGUE if words <= _EVERYDAY else _SPECIFIC
        # The key is filled in later, when the prose steps of all messages are clustered.
        yield Step("", weight, tuple(text.split()), is_command=False)
