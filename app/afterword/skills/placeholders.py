"""Writes one step from the ways that it was taken, with placeholders where they differ. No I/O."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile

from afterword.skills import clusters
from afterword.skills.evidence import Line, Step
from afterword.text.redaction import WITHHELD

PLACEHOLDER = re.compile(r"<(?:version|branch|path|url|number|message|title|text|value|secret)>")
_VERSION = re.compile(r"(?<![\d.])\d+\.\d+(?:\.\d+)?(?:-?(?:rc|alpha|beta)\.?\d*)?(?![\d])")
_AFTER_FLAG = {"--message": "message", "--title": "title", "--body": "text", "--notes": "text"}
_ON_BRANCHES = ("git checkout", "git switch", "git push", "git merge", "git rebase", "git branch")
# A word that more than this share of the sessions had is part of the step.
_USUAL = 0.75


def line_of(steps: Sequence[Step]) -> Line:
    """Returns one line that stands for all these variants of a step, which are oldest first."""
    if not steps[0].is_command:
        return Line(_sentence(steps))
    model = _most_typical([step.words for step in steps])
    variants: list[list[str]] = [[] for _ in model]
    for step in steps:
        for place, word in _aligned(model, step.words):
            variants[place].append(word)
    words: list[str] = []
    for place, (expected, seen) in enumerate(zip(model, variants, strict=True)):
        if seen.count(expected) > _USUAL * len(steps) or (
            expected[0] == "-" and set(seen) == {expected}
        ):
            # A flag that half of them left out is not part of it.
            words += [expected] if 2 * len(seen) > len(steps) else []
        elif 2 * len(seen) > len(steps):
            word = _varying(seen, steps[0].key, model[place - 1] if place else "")
            words += [] if [word] == words[-1:] == ["<path>"] else [word]
    folder, count = Counter(step.folder for step in steps).most_common(1)[0]
    text = WITHHELD.sub("<secret>", " ".join(words))
    # The subshell lets the next step start from the root again.
    is_elsewhere = folder and 2 * count > len(steps)
    return Line(f"(cd {folder} && {text})" if is_elsewhere else text, is_command=True)


def _most_typical(ways: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    lengths = Counter(map(len, ways))
    counts = Counter(word for way in ways for word in set(way))
    return max(
        reversed(ways), key=lambda way: (lengths[len(way)], sum(map(counts.__getitem__, way)))
    )


def _aligned(model: Sequence[str], words: Sequence[str]) -> list[tuple[int, str]]:
    blocks = SequenceMatcher(None, model, words, autojunk=False).get_opcodes()
    return [
        (place, word)
        for _, start, end, other_start, other_end in blocks
        for place, word in zip(range(start, end), words[other_start:other_end], strict=False)
        if word.startswith("-") == model[place].startswith("-")
    ]


def _varying(seen: list[str], key: str, before: str) -> str:
    """Returns a placeholder that keeps the words' common prefix, as in `--tag=<value>`."""
    usual, count = Counter(seen).most_common(1)[0]
    if count == len(seen) or (usual[0] == "-" and "=" not in usual):
        return usual
    versions = {_VERSION.sub("<version>", word) for word in seen}
    if len(versions) == 1:
        return versions.pop()
    if before in _AFTER_FLAG or (key.startswith("git") and re.fullmatch(r"-[a-z]*m", before)):
        return f'"<{_AFTER_FLAG.get(before, "message")}>"'
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*seen, strict=False))
    shared = "".join(column[0] for column in columns)
    if any(word[-1] in "\"'" for word in seen):
        named = re.match(r"[\w-]+=", shared)
        return f'{named[0] if named else ""}"<text>"'
    start = re.sub(r"[^/=:@]*$", "", shared)
    rests = [word[len(start) :] for word in seen]
    if all(re.fullmatch(r"#?\d+", rest) for rest in rests):
        return f"{start}<number>"
    if all(_VERSION.fullmatch(rest.removeprefix("v")) for rest in rests):
        return f"{start}<version>"
    if key in _ON_BRANCHES:
        return f"{start}<branch>"
    if any("://" in word for word in seen):
        return f"{start}<path>" if start.count("/") > 2 else "<url>"
    if key == "git add" or any(re.search(r"/|\.[a-z]{1,4}$", rest) for rest in rests):
        return f"{start}<path>" if start.endswith("=") else "<path>"
    return f"{start}<value>"


def _sentence(steps: Sequence[Step]) -> str:
    texts = [" ".join(step.words) for step in steps]
    common = clusters.common_words(map(clusters.words_of, texts))
    text = max(texts, key=lambda variant: clusters.jaccard(clusters.words_of(variant), common))

    def unless_in_all(found: re.Match[str]) -> str:
        if all(found[0] in variant for variant in texts):
            return found[0]
        return "<version>" if _VERSION.search(found[0]) else "<number>"

    text = re.sub(rf"\bv?{_VERSION.pattern}|\b\d+\b", unless_in_all, text)
    return WITHHELD.sub("<secret>", text[0].upper() + text[1:])
