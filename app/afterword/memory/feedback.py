"""Records whether memories helped. Nothing ranks by it."""

from typing import Annotated, Literal
from uuid import uuid4

from pydantic import BaseModel

from afterword.core.requests import Skipped, UserRequest, any_case
from afterword.core.scope import Scope
from afterword.db.connection import Database
from afterword.memory import records

Outcome = Literal["helpful", "misleading", "neutral"]


class Feedback(UserRequest):
    ids: records.Ids
    outcome: Annotated[Outcome, any_case(Outcome)]


class Recorded(BaseModel):
    recorded: int
    ids: list[str]
    skipped: list[Skipped]


async def record(database: Database, scope: Scope, feedback: Feedback) -> Recorded:
    async with database.writing(scope.user_id) as db:
        ids, skipped = await records.existing(db, scope.user_id, feedback.ids)
        await db.execute(
            """
            INSERT INTO feedback (user_id, memory_id, occasion, outcome, at)
            SELECT $1, unnest($2::bigint[]), $3, $4, $5
            """,
            *(scope.user_id, [i.number for i in ids], uuid4(), feedback.outcome, scope.now),
        )
    return Recorded(recorded=len(ids), ids=list(map(str, ids)), skipped=skipped)
