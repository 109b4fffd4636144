"""Stores the shorter texts, by the user or an LLM, that a memory shows as it fades.

Callers that write hold the user's lock.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from afterword.capture.turns import tidy
from afterword.db.connection import Connection
from afterword.schemas.requests import Strict

_NAMES = {"summary": "L1", "essentials": "L2", "keywords": "L3", "1": "L1", "2": "L2", "3": "L3"}


def _joined(value: Any) -> Any:
    is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
    return ", ".join(value) if is_words else value


_Text = Annotated[str, StringConstraints(max_length=2_000), BeforeValidator(_joined)]


class LevelTexts(Strict):
    """An empty text takes the user's own back."""

    L1: _Text | None = Field(default=None, description="The summary.")
    L2: _Text | None = Field(default=None, description="The essentials.")
    L3: _Text | None = Field(default=None, description="The keywords.")

    @model_validator(mode="before")
    @classmethod
    def _any_name(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        names = _NAMES | {name.lower(): name for name in LevelTexts.model_fields}
        return {names.get(str(name).lower(), name): text for name, text in data.items()}

    def clean(self) -> dict[str, str]:
        return {
            level: tidy(text)
            for level in LevelTexts.model_fields
            if (text := getattr(self, level)) is not None
        }


async def store(
    db: Connection, user_id: str, memory_id: int, texts: Mapping[str, str], *, given: bool
) -> bool:
    """Stores texts by level, and says whether any changed. An LLM's never replace the user's."""
    changed = await db.fetchval(
        """
        WITH new (level, text) AS (SELECT * FROM unnest($3::text[], $4::text[])),
        cleared AS (
            DELETE FROM level_texts WHERE user_id = $1 AND memory_id = $2 AND given AND $5
              AND level IN (SELECT level FROM new WHERE text = '')
            RETURNING 1
        ),
        written AS (
            INSERT INTO level_texts AS old (user_id, memory_id, level, text, given)
            SELECT $1, $2, level, text, $5 FROM new WHERE text <> ''
            ON CONFLICT (user_id, memory_id, level) DO UPDATE
            SET (text, given) = (excluded.text, $5)
            WHERE ($5 OR NOT old.given) AND (old.text, old.given) <> (excluded.text, $5)
            RETURNING 1
        )
        SELECT EXISTS (TABLE cleared UNION ALL TABLE written)
        """,
        *(user_id, memory_id, list(texts), list(texts.values()), given),
    )
    return bool(changed)


async def outdate(
    db: Connection, user_id: str, memory_ids: Sequence[int], *, given_too: bool
) -> None:
    """Drops the texts that an LLM wrote for these memories, and with `given_too` the user's."""
    if memory_ids:
        await db.execute(
            """
            DELETE FROM level_texts WHERE user_id = $1 AND memory_id = ANY($2) AND ($3 OR NOT given)
            """,
            *(user_id, memory_ids, given_too),
        )
