"""Asks the LLM for a reply that fits a schema, and counts the calls against the daily cap.

The cap is on all users together.
"""

import json
import re
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from afterword.config.settings import Settings
from afterword.core.completions import Completion, Question, Unreadable, first_object
from afterword.core.metrics import provider_call
from afterword.db.connection import Connection, Database
from afterword.db.jobs import PermanentError, RetryLater
from afterword.inference.circuit_breaker import Breaker, Outage
from afterword.inference.protocols import Completes
from afterword.schemas.reports import Spend

Reply = TypeVar("Reply", bound=BaseModel)

# Anthropic refuses a schema with other keywords, such as `maxLength`. Validation still has them.
_ENFORCED = ("type", "enum", "const", "description", "$ref")
_MOST_FAULTS = 3
# No tokenizer gets more characters than this into a token, over a whole prompt of ours.
_MOST_CHARS_A_TOKEN = 6
_REPEATS = re.compile(r"(.)\1+", re.DOTALL)
# No context is smaller, so a lower count only shows that a server does not count properly.
_LEAST_CONTEXT_TOKENS = 1000
# Each try is a paid call, and a model that fails three times seldom does better on a fourth.
TRIES = 3


def strict(schema: dict[str, Any]) -> dict[str, Any]:
    """Reduces a schema to what providers enforce: every field is required, and no other allowed."""
    if "$ref" in schema and "$defs" not in schema:
        return {"$ref": schema["$ref"]}
    subset = {key: schema[key] for key in _ENFORCED if key in schema}
    for key in ("$defs", "properties"):
        if key in schema:
            subset[key] = {name: strict(part) for name, part in schema[key].items()}
    if "properties" in subset:
        subset |= {"required": list(subset["properties"]), "additionalProperties": False}
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        subset["anyOf"] = [strict(choice) for choice in choices]
    if schema.get("type") == "array":
        subset["items"] = strict(schema.get("items", {}))
    return subset


def read(text: str, reply: type[Reply]) -> Reply:
    try:
        return reply.model_validate_json(json.dumps(first_object(text)))
    except ValidationError as error:
        # A key that the model made up is its own text, and so may be a user's.
        known = json.dumps(reply.model_json_schema())
        faults = [
            ".".join(
                str(key) if isinstance(key, int) or f'"{key}"' in known else "?"
                for key in fault["loc"]
            )
            + f": {fault['type']}"
            for fault in error.errors()[:_MOST_FAULTS]
        ]
        raise Unreadable(f"did not fit the schema ({'; '.join(faults)})") from None


def _overran_context(question: Question, completion: Completion) -> bool:
    """Whether the server's counts show that the prompt, or the reply after it, did not fit.

    Ollama cuts a prompt to its context without a word, and answers from what is left.
    """
    if completion.input_tokens < _LEAST_CONTEXT_TOKENS:
        return False
    # A run of spaces or dashes is one token, however long it is.
    chars = len(_REPEATS.sub(r"\1", question.system + question.prompt))
    ended_early = completion.truncated and 0 < completion.output_tokens < question.max_tokens / 2
    return ended_early or chars > _MOST_CHARS_A_TOKEN * completion.input_tokens


async def reserve_call(db: Connection, user_id: str, day: date, cap: int) -> bool:
    """Counts a call that is about to be made, or returns False if the day's cap is reached."""
    async with db.transaction():
        # Two workers must not both take the last call.
        await db.execute("SELECT pg_advisory_xact_lock(hashtext('afterword llm_spend'))")
        if (await spend_on(db, day)).calls >= cap:
            return False
        await add_spend(db, user_id, day, Spend(calls=1))
    return True


async def add_spend(db: Connection, user_id: str, day: date, more: Spend) -> None:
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


async def spend_on(db: Connection, day: date) -> Spend:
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


@dataclass(frozen=True)
class Llm:
    provider: Completes
    settings: Settings = field(repr=False)
    breaker: Breaker = field(default_factory=Breaker)


async def ask(
    database: Database, llm: Llm, user_id: str, system: str, prompt: str, reply: type[Reply]
) -> Reply:
    """Returns the LLM's reply, parsed as `reply`.

    Raises `RetryLater` at the cap or in an outage, and `PermanentError` if no reply can be used. A
    call takes seconds to minutes, so hold no connection or lock across it.
    """
    schema = reply.model_json_schema()
    # Not every server enforces the schema, and one that does may not show it to the model.
    shape = json.dumps(schema, ensure_ascii=False, separators=(",", ":"))
    system = f"{system}\n\nReply with one JSON object and nothing else. Its schema:\n{shape}"
    question = Question(system, prompt, strict(schema), llm.settings.llm_max_tokens)
    for _ in range(TRIES):
        completion = await _call(database, llm, user_id, question)
        if _overran_context(question, completion):
            raise PermanentError(
                "The LLM's context is too small: it ended after about "
                f"{completion.input_tokens + completion.output_tokens:,} tokens. Raise it (in "
                "Ollama, with OLLAMA_CONTEXT_LENGTH=32768), or lower AFTERWORD_LLM_BATCH_CHARS."
            )
        try:
            return read(completion.text, reply)
        except Unreadable as unreadable:
            fault = "was cut off" if completion.truncated else str(unreadable)
        question = question._replace(system=f"{system}\n\nYour last reply {fault}. Try again.")
        if completion.truncated:
            question = question._replace(max_tokens=2 * llm.settings.llm_max_tokens)
    cure = "Raise AFTERWORD_LLM_MAX_TOKENS" if completion.truncated else "Try another model"
    raise PermanentError(f"The LLM was asked {TRIES} times, and its last reply {fault}. {cure}.")


async def _call(database: Database, llm: Llm, user_id: str, question: Question) -> Completion:
    zone, cap = llm.settings.zone, llm.settings.llm_daily_calls
    day = datetime.now(zone).date()

    async def count(more: Spend) -> None:
        async with database.connection() as db:
            await add_spend(db, user_id, day, more)

    with llm.breaker.guard(hash(question.prompt)):
        async with database.connection() as db:
            if not await reserve_call(db, user_id, day, cap):
                midnight = datetime.combine(day + timedelta(days=1), time(), zone)
                cause = f"The day's {cap} LLM calls are used up (AFTERWORD_LLM_DAILY_CALLS)."
                llm.breaker.hold(midnight, cause)
                raise RetryLater(midnight, cause)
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
