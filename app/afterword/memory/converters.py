"""Turns a memory's row into the shape of its kind. No I/O."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

from afterword.capture.turns import TOOL_KINDS, stored_parts
from afterword.core.ids import Kind, MemoryId
from afterword.schemas.memories import AnyMemory, Episode, Fact, Happening, Note, Summary, WebPage


def shaped(row: dict[str, Any]) -> AnyMemory:
    """`row` is as `records.load` reads it."""
    return _MAKERS[row["kind"]](_with_common(row))


def page_text(url: str, title: str, body: str) -> str:
    return f"{title}\n{url}\n{body}".strip()


def note_text(hook: str, body: str) -> str:
    """A note as one text. A hook that only repeats the body's opening is left out."""
    return (
        body if " ".join(body[:1000].split()).startswith(hook.rstrip("…")) else f"{hook}\n\n{body}"
    )


def _with_common(row: dict[str, Any]) -> dict[str, Any]:
    return row | {
        "superseded_by": row["heir"],
        "feedback": Counter(row["outcomes"]),
        "group_id": "personal" if row["personal"] else "technical",
        "entities": json.loads(row["named"] or "[]"),
        "sources": [_id("episode", number) for number in dict.fromkeys(row["turns"])],
        "merged_into": row["survivor"],
        "levels": {
            own["level"]: {"text": own["text"], "by": "user" if own["given"] else "llm"}
            for own in json.loads(row["written"] or "[]")
        },
    }


def _id(kind: Kind, number: int | None) -> str | None:
    return None if number is None else str(MemoryId(kind, number))


def _episode(row: dict[str, Any]) -> Episode:
    parts = stored_parts(row["parts"])
    said = [part for part in parts if part.kind not in TOOL_KINDS]
    fields: dict[str, Any] = {
        "id": _id("episode", row["id"]),
        "text": "\n\n".join(f"{part.role.title()}: {part.text}" for part in said),
        "user": "\n\n".join(part.text for part in said if part.role == "user"),
        "assistant": "\n\n".join(part.text for part in said if part.role == "assistant"),
        "parts": [{"role": part.role, "kind": part.kind, "text": part.text} for part in said],
        "commands": [part.text for part in parts if part.kind == "command"],
        "errors": [part.text for part in parts if part.kind == "error"],
        "previous_id": _id("episode", row["previous"]),
        "next_id": _id("episode", row["next"]),
        "reply_to": next(iter(row["anchors"]), None),
        "page_ids": [_id("web", number) for number in row["page_ids"]],
        "derived_ids": list(dict.fromkeys(row["supported"])),
        "fixed_by": [_id("episode", number) for number in row["fixers"]],
        "summary_id": _id("summary", row["summary_id"]),
    }
    return Episode.model_validate(row | fields)


def _note(row: dict[str, Any]) -> Note:
    fields: dict[str, Any] = {
        "id": _id("note", row["id"]),
        "text": note_text(row["hook"], row["body"]),
        "revisions": json.loads(row["revisions"] or "[]"),
    }
    return Note.model_validate(row | fields)


def _web_page(row: dict[str, Any]) -> WebPage:
    fields = {
        "id": _id("web", row["id"]),
        "text": page_text(row["url"], row["title"], row["page"]),
        "sources": [_id("episode", row["source_id"])],
    }
    return WebPage.model_validate(row | fields)


def _fact(row: dict[str, Any]) -> Fact:
    fields = {
        "id": _id("fact", row["id"]),
        "text": row["sentence"],
        "valid_from": row["at"],
        "valid_to": row["superseded_at"],
    }
    return Fact.model_validate(row | fields)


def _happening(row: dict[str, Any]) -> Happening:
    fields = {
        "id": _id("timeline", row["id"]),
        "text": row["sentence"],
        "retellings": [own for own in dict.fromkeys(row["tellings"]) if own != row["sentence"]],
    }
    return Happening.model_validate(row | fields)


def _summary(row: dict[str, Any]) -> Summary:
    fields = {
        "id": _id("summary", row["id"]),
        "text": row["summary"],
        "sources": [_id("episode", number) for number in row["condensed"]],
        "written_by": "llm" if row["by_llm"] else "extraction",
    }
    return Summary.model_validate(row | fields)


_MAKERS: dict[str, Callable[[dict[str, Any]], AnyMemory]] = {
    "episode": _episode,
    "note": _note,
    "web": _web_page,
    "fact": _fact,
    "timeline": _happening,
    "summary": _summary,
}
