"""Counts the calls to a language model by the day. The cap is on all users together."""

from datetime import date

from pydantic import BaseModel

from afterword.db.connection import Connection


class Spend(BaseModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


async def reserve(db: Connection, user_id: str, day: date, cap: int) -> bool:
    """Counts a call that is about to be made, unless the day's are used up."""
    async with db.transaction():
        # Two workers must not both take the last call.
        await db.execute("SELECT pg_advisory_xact_lock(hashtext('afterword llm_spend'))")
        if (await of_day(db, day)).calls >= cap:
            return False
        await add(db, user_id, day, Spend(calls=1))
    return True


async def add(db: Connection, user_id: str, day: date, more: Spend) -> None:
    await db.execute(
        """
        INSERT INTO llm_spend AS s (user_id, day, calls, input_tokens, output_tokens)
        VALUES ($1, $2, $3, $4, $5)
        ON CONFLICT (user_id, day) DO UPDATE
        SET (calls, input_tokens, output_tokens)
          = (s.calls + $3, s.input_tokens + $4, s.output_tokens + $5)
        """,
        *(user_id, day, more.calls, more.input_tokens, more.output_tokens),
    )


async def of_day(db: Connection, day: date) -> Spend:
    [row] = await db.fetch(
        """
        SELECT coalesce(sum(calls), 0) AS calls,
               coalesce(sum(input_tokens), 0)::bigint AS input_tokens,
               coalesce(sum(output_tokens), 0)::bigint AS output_tokens
        FROM llm_spend WHERE day = $1
        """,
        day,
    )
    return Spend(**row)
