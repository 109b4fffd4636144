"""Records feedback on whether memories helped, and updates their counters and links."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal
from uuid import UUID, uuid4

from pydantic import Field

from afterword.core import limits
from afterword.core.errors import Invalid, NotFound
from afterword.core.ids import MemoryId
from afterword.core.scope import Scope
from afterword.db.connection import Connection, Database
from afterword.memory import records
from afterword.schemas.requests import Listed, Name, UserRequest, any_case
from afterword.schemas.writes import Recorded
from afterword.strength import counters, links, retrievals
from afterword.strength.retrievals import Retrieval

Outcome = Literal["helpful", "misleading", "neutral"]
# A verdict on a whole list counts as much as one on this many named memories. At full credit
# for each, whatever a search returns would rise for having been returned.
_LIST_CREDIT = 2


class Feedback(UserRequest):
    ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """Omitted, it is all that `tracking_id`'s recall returned, and they share the credit."""
    outcome: Annotated[Outcome, any_case(Outcome)]
    tracking_id: UUID | None = None
    """Of the recall that this is about. Omitted, it is a recent one that returned any of `ids`."""


async def record(database: Database, scope: Scope, feedback: Feedback) -> Recorded:
    """Records a verdict. With a `tracking_id`, a later verdict replaces the earlier one."""
    # An empty list is no verdict on all that was returned.
    if not feedback.ids and ("ids" in feedback.model_fields_set or not feedback.tracking_id):
        raise Invalid.field("ids", "give at least one, or leave it out and give a `tracking_id`")
    async with database.writing(scope.user_id) as db:
        ids, skipped = await records.existing(db, scope.user_id, feedback.ids)
        if not feedback.tracking_id:
            memory_ids, may_guess = (
                [memory_id.number for memory_id in ids],
                feedback.outcome == "helpful",
            )
            retrieval = await retrievals.infer_for_feedback(
                db, scope, memory_ids, may_guess=may_guess
            )
        elif not (retrieval := await retrievals.by_id(db, scope, feedback.tracking_id)):
            raise NotFound(
                f"tracking_id: no recall of the last {retrievals.KEPT.days} days has it; "
                "give `ids` alone"
            )
        elif not feedback.ids:
            ids = await _returned(db, scope.user_id, retrieval)
        changed = await _learn(
            db, scope, feedback, [memory_id.number for memory_id in ids], retrieval
        )
    return Recorded(recorded=len(ids), ids=list(map(str, ids)), skipped=skipped, links=changed)


async def cite(db: Connection, scope: Scope, memory_ids: Sequence[int]) -> None:
    """Counts that an answer drew on these memories. The caller holds the user's lock."""
    if memory_ids:
        await counters.count_uses(db, scope, memory_ids)
        await links.strengthen(db, scope, memory_ids, 1)


async def _returned(db: Connection, user_id: str, retrieval: Retrieval) -> list[MemoryId]:
    found = await records.by_numbers(db, user_id, retrieval.memory_ids)
    return list(dict.fromkeys(found.values()))


async def _learn(
    db: Connection, scope: Scope, feedback: Feedback, judged: list[int], retrieval: Retrieval | None
) -> int:
    """Stores the verdicts that are new, and returns how many links changed."""
    user_id, outcome, named = scope.user_id, feedback.outcome, bool(feedback.ids)
    occasion = feedback.tracking_id or uuid4()
    rows = await db.fetch(
        "SELECT memory_id, outcome, named, spent FROM feedback"
        " WHERE user_id = $1 AND occasion = $2",
        *(user_id, occasion),
    )
    before = {row[0]: (row["outcome"], row["named"]) for row in rows}
    spent = defaultdict(float, {row[0]: row["spent"] for row in rows})
    # A verdict on the list leaves alone the memories that were judged by name.
    kept = {(outcome, named), *((verdict, True) for verdict, _ in before.values() if not named)}
    new = [memory_id for memory_id in judged if before.get(memory_id) not in kept]
    if not new:
        return 0
    credit = 1 if named else min(1, _LIST_CREDIT / len(judged))
    await db.execute(
        """
        WITH overruled AS (
            DELETE FROM feedback WHERE user_id = $1 AND occasion = $3 AND memory_id = ANY($2)
        )
        INSERT INTO feedback
            (user_id, memory_id, occasion, outcome, at, credit, named, terms, weights, spent)
        SELECT $1, judged.id, $3, $4, $5, $6, $7, $8, $9, judged.spent
        FROM unnest($2::bigint[], $10::float8[]) judged (id, spent)
        """,
        *(user_id, new, occasion, outcome, scope.now, credit, named),
        *((retrieval.terms, retrieval.weights) if retrieval else ([], [])),
        [max(spent[memory_id], credit if outcome == "helpful" else 0) for memory_id in new],
    )
    await counters.recount_feedback(db, user_id, new)
    if outcome == "misleading":
        among = retrieval.memory_ids if retrieval else None
        return await links.weaken(db, scope, new, credit, among)
    if outcome == "neutral":
        return 0
    await counters.count_uses(db, scope, [memory_id for memory_id in new if not spent[memory_id]])
    earlier = [memory_id for memory_id, verdict in before.items() if verdict == ("helpful", True)]
    return await links.strengthen(
        db, scope, [memory_id for memory_id in new if spent[memory_id] < credit], credit, earlier
    )
