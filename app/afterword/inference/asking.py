"""Asks the chosen language model for a reply of a given shape, within the daily cap."""

import json
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta

from afterword.core.metrics import provider_call
from afterword.core.settings import Settings
from afterword.db.connection import Database
from afterword.db.jobs import Hopeless, Later
from afterword.inference import replies, spend
from afterword.inference.outages import Breaker, Outage
from afterword.inference.protocols import Completes, Completion, Question
from afterword.inference.replies import Reply, Unreadable
from afterword.inference.spend import Spend

# Each is a paid call, and a model that fails three times seldom does better on a fourth.
TRIES = 3


@dataclass(frozen=True)
class Llm:
    provider: Completes
    settings: Settings = field(repr=False)
    breaker: Breaker = field(default_factory=Breaker)


async def ask(
    database: Database, llm: Llm, user_id: str, system: str, prompt: str, reply: type[Reply]
) -> Reply:
    """Raises `Later` at the cap or in an outage, and `Hopeless` if no reply can be used.

    A call takes seconds to minutes, so hold no connection or lock across it.
    """
    schema = reply.model_json_schema()
    # Not every server enforces the schema, and one that does may not show it to the model.
    shape = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    system = f"{system}\n\nReply with one JSON object and nothing else. Its schema:\n{shape}"
    question = Question(system, prompt, replies.strict(schema), llm.settings.llm_max_tokens)
    for _ in range(TRIES):
        completion = await _call(database, llm, user_id, question)
        try:
            return replies.read(completion.text, reply)
        except Unreadable as unreadable:
            fault = "was cut off" if completion.truncated else str(unreadable)
        question = question._replace(system=f"{system}\n\nYour last reply {fault}. Try again.")
        if completion.truncated:
            question = question._replace(max_tokens=2 * llm.settings.llm_max_tokens)
    cure = "Raise AFTERWORD_LLM_MAX_TOKENS" if completion.truncated else "Try another model"
    raise Hopeless(f"The LLM was asked {TRIES} times, and its last reply {fault}. {cure}.")


async def _call(database: Database, llm: Llm, user_id: str, question: Question) -> Completion:
    zone, cap = llm.settings.zone, llm.settings.llm_daily_calls
    day = datetime.now(zone).date()

    async def count(more: Spend) -> None:
        async with database.connection() as db:
            await spend.add(db, user_id, day, more)

    with llm.breaker.guard(hash(question.prompt)):
        async with database.connection() as db:
            if not await spend.reserve(db, user_id, day, cap):
                midnight = datetime.combine(day + timedelta(days=1), time(), zone)
                cause = f"The day's {cap} LLM calls are used up (AFTERWORD_LLM_DAILY_CALLS)."
                llm.breaker.hold(midnight, cause)
                raise Later(midnight, cause)
        try:
            with provider_call("llm"):
                completion = await llm.provider.complete(question)
        except Outage as outage:
            # A long outage must not use up the calls for when it ends.
            if not outage.began:
                await count(Spend(calls=-1))
            raise
    await count(Spend(input_tokens=completion.input_tokens, output_tokens=completion.output_tokens))
    return completion
