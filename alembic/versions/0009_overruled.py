"""Marks the extracted memories that an edit replaced, and has what is stored redacted again.

The worker does that for memories, in the background. Loops and skills are few, and are done here.
"""

from alembic import op
from sqlalchemy import text

from afterword.text.redaction import redact_surely

revision = "0009"
down_revision = "0008"

_STATEMENTS = """
ALTER TABLE memories ADD overruled boolean NOT NULL DEFAULT false;
INSERT INTO jobs (user_id, memory_id, kind, event_at)
SELECT user_id, id, 'upgrade', at FROM memories WHERE NOT derived OR pinned_at IS NOT NULL
"""
_TEXTS = {"intentions": ("name", "text", "steps", "directory"), "skill_texts": ("text",)}


def upgrade() -> None:
    db = op.get_bind()
    for statement in _STATEMENTS.split(";"):
        db.exec_driver_sql(statement)
    for table, columns in _TEXTS.items():
        for column in columns:
            stored = f"SELECT user_id, id, {column} FROM {table} WHERE {column} IS NOT NULL"
            change = f"UPDATE {table} SET {column} = :new WHERE user_id = :user_id AND id = :id"
            for user_id, row_id, old in db.exec_driver_sql(stored).all():
                new = redact_surely(old) if isinstance(old, str) else list(map(redact_surely, old))
                if new != old:
                    db.execute(text(change), {"new": new, "user_id": user_id, "id": row_id})
    # Without its secret, a cue would wait for something else.
    drop = "DELETE FROM cues WHERE user_id = :user_id AND id = :id"
    for user_id, cue_id, value in db.exec_driver_sql("SELECT user_id, id, value FROM cues").all():
        if redact_surely(value) != value:
            db.execute(text(drop), {"user_id": user_id, "id": cue_id})
