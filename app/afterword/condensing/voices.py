"""What of a memory may be condensed. No I/O."""

from typing import NamedTuple

from afterword.knowledge.english import prose
from afterword.memory.shapes import Episode, Note, WebPage, Whole

_MOST_CHARS = 6_000


class Voice(NamedTuple):
    speaker: str
    """`User`, `Agent`, or nothing for a note or a page."""
    text: str
    weight: float = 1


def voices_of(memory: Whole) -> list[Voice]:
    """Of a turn, only the two speakers' own words, since its summary may reach the board."""
    if isinstance(memory, Episode):
        asked = prose.own_words(memory.user[: 4 * _MOST_CHARS])[:_MOST_CHARS]
        # A turn's outcome is in its last reply. The earlier ones say what is about to be tried.
        replies = [part.text for part in memory.parts if part.kind == "reply"]
        replies = [prose.own_words(text[: 4 * _MOST_CHARS]) for text in replies[-2:]]
        voices = [
            Voice("User", asked, 1.3),
            Voice("Agent", "".join(replies[:-1])[:_MOST_CHARS], 0.6),
            Voice("Agent", "".join(replies[-1:])[:_MOST_CHARS]),
        ]
    elif isinstance(memory, Note) and memory.text != memory.body:
        voices = [Voice("", memory.hook, 3), Voice("", memory.body[:_MOST_CHARS])]
    elif isinstance(memory, WebPage):
        page = memory.text.partition(memory.url)[2]
        voices = [Voice("", memory.title, 3), Voice("", page[:_MOST_CHARS])]
    else:
        voices = [Voice("", memory.text[:_MOST_CHARS])]
    return [voice._replace(text=voice.text.strip()) for voice in voices if voice.text.strip()]


def names_of(memory: Whole) -> list[str]:
    return list(dict.fromkeys([*memory.tags, *(entity.name for entity in memory.entities)]))
