"""Finds the entities that a text names, by the English rules and, if it is loaded, by NER."""

from afterword.extraction.english import prose
from afterword.inference.extraction_models import Ner
from afterword.text.english.names import (
    LONGEST_NAME,
    Entity,
    distinct,
    key_of,
    may_be_name,
    named_in,
)
from afterword.text.english.tokens import tokens_of


def entities_of(text: str, ner: Ner | None = None) -> tuple[Entity, ...]:
    """Without the model, a capitalised name is of the kind `other`."""
    # Each sentence opens with a capital, and no name runs from one into the next.
    sentences = [
        tokens_of(sentence) for line in text.splitlines() for sentence in prose.split(line)
    ]
    found = [named.entity for tokens in sentences for named in named_in(tokens)]
    certain = [entity for entity in found if entity.kind != "other"]
    # The model knows names by their capitals, and is slow.
    opens_with_name = any(tokens and may_be_name(tokens[0]) for tokens in sentences)
    if ner is None or (len(certain) == len(found) and not opens_with_name):
        return distinct(found)
    recognised = [
        Entity(key_of(name), name, span.kind)
        for span in ner.entities(text)
        for name in [text[span.start : span.end]]
        if 1 < len(name) <= LONGEST_NAME and not any(name in entity.name for entity in certain)
    ]
    others = [entity for entity in found if not any(entity.name in r.name for r in recognised)]
    return distinct([*certain, *recognised, *others])
