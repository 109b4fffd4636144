"""A turn that is sent again as it grows, however long it becomes."""

import json
import random
from typing import get_args

import pytest

from afterword.capture.turns import Part
from afterword.core.limits import TURN_ITEMS
from afterword.memory.resends import grown, occurring
from afterword.schemas.turns import TOOL_KINDS, PartKind
from tests.support.api import counts, turn
from tests.support.machine import save
from tests.support.rollouts import Rollout

# A final reply merges as a reply, and the todo list is kept apart from the parts.
KINDS = [kind for kind in get_args(PartKind) if kind not in ("final", "todo")]


def plainly_grown(stored, sent, same_id):
    """The rule of `grown`, which compares each part with every other."""

    def size(parts, kind):
        return sum(len(part.text) for part in parts if part.kind == kind)

    def holds(parts, wanted):
        if wanted.kind in TOOL_KINDS:
            return wanted in parts
        return any(part.role == wanted.role and wanted.text in part.text for part in parts)

    new = [part for part in sent if not holds(stored, part)]
    if same_id:
        longer = [kind for kind in KINDS if size(sent, kind) > size(stored, kind)]
        new = [part for part in new if part.kind in (*longer, *TOOL_KINDS)]
    if not new:
        return stored
    if all(holds(sent, part) for part in stored):
        return sent
    merged = [part for part in stored if not holds(new, part)] + new
    return sorted(merged, key=lambda part: part.kind != "prompt")


def text(chance):
    return "".join(chance.choices("aab é🎉\n", k=chance.choice((0, 1, 2, 3, 7, 8, 9, 33, 70))))


def changed(chance, old):
    start = chance.randint(0, len(old))
    return chance.choice((old, old + text(chance), old[start:], old[:start], text(chance)))


def test_a_resend_gives_what_comparing_every_pair_of_parts_gives():
    chance = random.Random(17)
    for _ in range(300):
        size = chance.choice((0, 1, 3, 10, 300))
        stored = [Part(chance.choice(KINDS), text(chance)) for _ in range(size)]
        share = chance.choice((0, 0.1, 1))
        sent = [
            Part(kind, changed(chance, old) if chance.random() < share else old)
            for kind, old in stored[: chance.choice((size, size // 2))]
        ] + [Part(chance.choice(KINDS), text(chance)) for _ in range(chance.choice((0, 2, size)))]
        for same_id in (True, False):
            assert grown(stored, sent, same_id=same_id) == plainly_grown(stored, sent, same_id)


def test_many_texts_are_found_exactly_where_a_scan_finds_them():
    chance = random.Random(4)
    for _ in range(100):
        texts = [text(chance) for _ in range(chance.choice((1, 2, 50)))]
        wanted = [changed(chance, chance.choice(texts)) for _ in range(200)]
        assert occurring(wanted, texts) == {w for w in wanted if any(w in t for t in texts)}


@pytest.mark.parametrize(
    ("field", "item"),
    [
        ("parts", {"kind": "reply", "text": "ok"}),
        ("pages", {"url": "https://example.com", "text": "ok"}),
        *((field, "ok") for field in ("commands", "errors", "files")),
    ],
)
async def test_a_list_past_the_limit_is_refused_by_name(api, field, item):
    turn = {"user": "Go on.", field: [item] * (TURN_ITEMS + 1)}
    reply = await api.http.post("/ingest", json={"session_id": "s", "turns": [turn]})
    assert reply.status_code == 422
    assert field in reply.text
    assert str(TURN_ITEMS) in reply.text
    assert await api.prompts() == []


def with_steps(rollout, steps):
    for step in steps:
        rollout.item("CommandExecution", command=f"x{step}")
    return rollout


async def stored_parts(api):
    [[parts]] = await api.sql("SELECT parts FROM episodes")
    return [text for _, text in json.loads(parts)]


async def test_raw_records_of_a_longer_turn_lose_nothing(api):
    rollout = with_steps(Rollout().ask("Go on."), range(TURN_ITEMS + 1)).answer("Done.")
    assert counts(await api.post("/ingest", records=rollout.records)) == (1, 0, 0, 0)
    assert len(await stored_parts(api)) == TURN_ITEMS + 3


async def test_a_longer_turn_is_shortened_and_goes_on_growing(machine, api):
    path = machine.home / ".codex/sessions/rollout-a.jsonl"
    rollout = with_steps(Rollout().ask("Go on."), range(5_500)).steer("Skip the docs.")
    with_steps(rollout, range(5_500, 11_000)).say("All the modules are ported so far.")
    save(path, rollout.records)
    assert (await machine.imported())["stored"] == 1
    save(path, with_steps(rollout, range(11_000, 11_500)).answer("Done.").records)
    assert (await machine.imported())["stored"] == 0
    parts = await stored_parts(api)
    assert (parts[0], parts[-1]) == ("Go on.", "Done.")
    assert {"x0", "Skip the docs.", "All the modules are ported so far.", "x11499"} <= set(parts)
    assert "x5400" not in parts
    assert sum("left out" in part for part in parts) == 1


async def test_a_turn_takes_another_branch_only_if_it_has_gone_on(api):
    await api.ingest(turn(1, "Start a branch", "Looking.", branch="main"))
    await api.ingest(turn(1, "Start a branch", "Looking. Started.", branch="retry"))
    await api.ingest(turn(1, "Start a branch", "Looking. Started.", branch="main"))
    assert [one["branch"] for one in await api.episodes()] == ["retry"]
