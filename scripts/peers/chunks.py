"""Traces a chunk of a transcript back to its turns."""


def turns_holding(chunk: str, texts: dict[str, str]) -> list[str]:
    """Return the turns that the chunk overlaps. `texts` has a session's texts by id, in order.

    `texts` maps a session's turn ids, in order, to texts.
    """
    wanted, bare = _bare(chunk), {turn_id: _bare(text) for turn_id, text in texts.items()}
    start = "".join(bare.values()).index(wanted)
    found, at = [], 0
    for turn_id, text in bare.items():
        if at < start + len(wanted) and start < at + len(text):
            found.append(turn_id)
        at += len(text)
    return found


def _bare(text: str) -> str:
    """Remove all white space, since a chunker may have trimmed some."""
    return "".join(text.split())
