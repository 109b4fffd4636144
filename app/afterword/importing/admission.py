"""Applies the user's rules to a document, as the gate does to a turn."""

from typing import NamedTuple

from afterword.importing.sources import Document
from afterword_hooks.shipping import Gate


class Placed(NamedTuple):
    project: list[str]
    refusal: str | None


def project_of(document: Document, gate: Gate) -> Placed:
    """A memory file is its folder's even outside a repository. A plain text is then no one's."""
    rules, folder = gate.rules, document.folder
    names = gate.projects.names(folder) if folder else []
    if document.slug and not names:
        names = [folder or document.slug]
    if rules.ignores([document.name]) or (not folder and rules.ignores_slug(document.slug)):
        return Placed(names, "ignored")
    return Placed(names, rules.refusal(folder, names))
