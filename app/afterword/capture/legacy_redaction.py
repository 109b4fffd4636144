"""Recognises a resent text that was stored under the redaction rules of revision 0008."""

from dataclasses import replace

from afterword.capture.attribution import attributed
from afterword.capture.turns import Part, Turn, derived_id, redacted, tidy
from afterword.schemas.turns import PartKind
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
    known, sent_texts = {part.text for part in stored}, {part.text for part in sent.parts}
    if known <= sent_texts or known >= sent_texts:
        return sent.parts
    if sent.unredacted is None:
        # The turn is from an export, and either side may have met the old rules.
        alike = {_under_both(text): text for text in known - sent_texts}
        forms = {text: alike.get(_under_both(text), text) for text in sent_texts - known}
    else:
        forms = {}
        for original in sent.unredacted.parts:
            if (text := tidy(original.text)) not in known:
                former = tidy(original.text, redact_0008)
                for form in (former, redact_surely(former)):
                    forms |= _pairs(original.kind, text, form, known)
    return [
        part if part.text in known else Part(part.kind, forms.get(part.text, part.text))
        for part in sent.parts
    ]


def _pairs(kind: PartKind, text: str, former: str, known: set[str]) -> dict[str, str]:
    """Maps each text that a part gives to its stored form, if the old rules' one is stored."""
    new, old = (attributed(Turn("", None, None, "", [Part(kind, t)])).parts for t in (text, former))
    return {now.text: then.text for now, then in zip(new, old, strict=False) if then.text in known}


def _under_both(text: str) -> str:
    return redact(redact_0008(text))
