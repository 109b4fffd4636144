"""Recognises a resent text that was stored under the redaction rules of revision 0008."""

from dataclasses import replace

from afterword.capture.turns import Part, Turn, derived_id, redacted, tidy
from afterword.text.redaction import redact, redact_surely
from afterword.text.secrets.rules_0008 import redact_0008


def as_of_0008(turn: Turn) -> Turn | None:
    """Returns the turn's id, prompt and pages as that revision stored them, given its original."""
    if not (sent := turn.unredacted):
        return None
    if sent.id or (sent.at and sent.prompt.strip()):
        sent = replace(sent, parts=[part for part in sent.parts if part.kind == "prompt"])
    former = redacted(sent, redact_0008)
    # In that revision's ids, any time counted as exact.
    return replace(former, id=former.id or derived_id(replace(former, is_timed=bool(former.at))))


def as_upgraded(text: str) -> str:
    """Returns the text as revision 0008 stored it, and the upgrade then redacted it again."""
    return redact_surely(redact_0008(text))


def as_stored(stored: list[Part], sent: Turn) -> list[Part]:
    """Returns the sent parts, with the stored form of each that only redaction changed."""
    known = set(stored)
    if known.issubset(sent.parts) or known.issuperset(sent.parts):
        return sent.parts
    if sent.unredacted is None:
        # The turn is from an export, and either side may have met the old rules.
        alike = {_under_both(part): part for part in known.difference(sent.parts)}
        return [
            part if part in known else alike.get(_under_both(part), part) for part in sent.parts
        ]
    originals = [part for part in sent.unredacted.parts if part.text.strip()]
    return [
        part if part in known else _stored_form(original, known) or part
        for part, original in zip(sent.parts, originals, strict=True)
    ]


def _stored_form(original: Part, known: set[Part]) -> Part | None:
    text = tidy(original.text, redact_0008)
    forms = (Part(original.kind, text), Part(original.kind, redact_surely(text)))
    return next((form for form in forms if form in known), None)


def _under_both(part: Part) -> Part:
    return Part(part.kind, redact(redact_0008(part.text)))
