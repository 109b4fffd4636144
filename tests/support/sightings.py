"""A kind of job that only the tests have: it asks the LLM one question."""

from pydantic import BaseModel, Field

from afterword.db import jobs
from afterword.inference.llm import ask
from tests.support.api import turn

GOOD = {"animal": "walrus", "legs": [{"count": 0}]}


class Legs(BaseModel):
    count: int = Field(default=4, ge=0)


class Sighting(BaseModel):
    animal: str = Field(max_length=20)
    legs: list[Legs]


def sighting_step(heard):
    async def step(database, models, job):
        prompt = f"walrus {job.memory_id}"
        heard.append(await ask(database, models.llm, job.user_id, "Read.", prompt, Sighting))
        return True

    return step


async def queue(api, count=1):
    await api.ingest(*(turn(n, f"turn {n}") for n in range(count)))
    await api.sql("DELETE FROM jobs")
    async with api.resources.database.connection() as db:
        await jobs.enqueue(db, "default", "sight", range(1, count + 1))


async def the_job(api):
    [job] = await api.sql("SELECT *, run_at - now() AS wait FROM jobs")
    return job
