"""Seeded random sequences of all that a user does, held against a model of what they decided.

Each text has a word of its own, by which it is looked for in every door and in a dump.
"""

import itertools
import json
import random
import re
from dataclasses import dataclass, field

import pytest

from tests.support.archives import exported, restored
from tests.support.conversations import day

WORD = re.compile(r"(?i)zq[a-z]{3}x")
PROMPTS = [
    "Never rebase {} branches in this repo.",
    "Remember that the {} sandbox resets on Sundays.",
    "The flaky test is test_{}.",
    "Our cache is Redis, and the queue is called {}.",
    "We switched the cache to Valkey because of {}.",
    "Yesterday we shipped {}.",
]
NOTED = ["The flaky test is test_{}.", "Deploys of {} need Docker 24.", "Always use {}."]


@dataclass
class User:
    api: object
    rng: random.Random
    turns: dict = field(default_factory=dict)
    """The word and the request of each turn that is stored, by its id."""
    sent: list = field(default_factory=list)
    notes: dict = field(default_factory=dict)
    """The words that the user wrote into each note, the present one last."""
    pins: dict = field(default_factory=dict)
    """The words of each pinned memory when it was pinned."""
    forgotten: set = field(default_factory=set)
    dismissed: set = field(default_factory=set)
    """The words whose extracted note the user rewrote or forgot."""
    files: list = field(default_factory=list)

    def __post_init__(self):
        self.words = (f"zq{''.join(w)}x" for w in itertools.product("bcdfghjklm", repeat=3))

    async def pick(self, *kinds):
        listed = await self.api.listed(kinds=",".join(kinds), limit=200)
        return self.rng.choice(sorted(listed, key=lambda m: m["id"])) if listed else None

    async def resolved(self, memory_id):
        found = (await self.api.post("/api/fetch", ids=[memory_id], use=False))["results"]
        return found[0] if found else None

    async def ingest(self):
        word, session = next(self.words), f"s{self.rng.randrange(3)}"
        at = day(self.rng.randrange(9) + len(self.sent) / 1000)
        sent_turn = {
            "id": str(len(self.sent)),
            "at": at,
            "user": self.rng.choice(PROMPTS).format(word),
        }
        await self.api.ingest(sent_turn, session_id=session)
        [stored] = await self.api.listed(kinds="episode", since=at, until=at)
        self.turns[stored["id"]] = word
        self.sent.append((sent_turn, session))

    async def resend(self):
        if self.sent:
            sent_turn, session = self.rng.choice(self.sent)
            grown = sent_turn | {"assistant": "Done. " * self.rng.randrange(1, 9)}
            reply = await self.api.ingest(grown, session_id=self.rng.choice([session, "fork"]))
            assert reply["stored"] == 0

    async def remember(self):
        """Sometimes twice in nearly the same words, which the worker folds into one note."""
        word = next(self.words)
        text = self.rng.choice(NOTED).format(word)
        for wording in [text, text[0].lower() + text[1:-1]][: self.rng.randint(1, 2)]:
            self.notes[await self.api.remember(wording, at=day(self.rng.randrange(9)))] = [word]
        if self.rng.random() < 0.5:
            await self.export()

    async def edit(self):
        if note := await self.pick("note"):
            word = next(self.words)
            await self.api.request("PUT", f"/api/memory/{note['id']}", content=f"Mind the {word}.")
            self.dismissed |= words_in(note["text"]).intersection(self.turns.values())
            for other in [*self.notes, note["id"]]:
                if (await self.resolved(other))["id"] == note["id"]:
                    self.notes[other] = [*self.notes.get(other, []), word]
            for pinned in self.pins:
                if (await self.resolved(pinned))["id"] == note["id"]:
                    self.pins[pinned] = set()

    async def pin(self):
        kind = self.rng.choice(["note", "note", "fact", "summary", "summary", "episode"])
        if memory := await self.pick(kind) or await self.pick("note", "timeline"):
            await self.api.post(f"/api/memory/{memory['id']}/pin")
            self.pins[memory["id"]] = words_in(memory["text"])

    async def merge(self):
        one, other = await self.pick("note"), await self.pick("note")
        if one:
            path = f"/api/memory/{one['id']}/merge"
            reply = await self.api.http.post(path, json={"into": other["id"]})
            assert reply.status_code in (200, 409, 422), reply.text

    async def forget_turn(self):
        if self.turns:
            turn_id = self.rng.choice(sorted(self.turns))
            word = self.turns[turn_id]
            by = self.rng.choice([("ids", {"ids": [turn_id]}), ("pattern", {"pattern": word})])
            await self.forget(*by)

    async def forget_memory(self):
        if memory := await self.pick("note", "note", "fact", "summary"):
            await self.forget("ids", {"ids": [memory["id"]]})
            if memory["kind"] == "note":
                self.dismissed |= words_in(memory["text"]).intersection(self.turns.values())

    async def forget(self, route, selector):
        """Only what the preview names may go. A note of the user's goes only if it is selected."""
        homes = {known: (await self.resolved(known))["id"] for known in {*self.notes, *self.pins}}
        preview = await self.api.post(f"/forget/{route}", dry_run=True, **selector)
        before = await self.current()
        summaries = [await self.resolved(key) for key in self.pins if key.startswith("s:")]
        await self.api.post(f"/forget/{route}", **selector)
        assert await self.current() - before >= {m["id"] for m in preview.get("current_again", [])}
        for turn_id in set(preview["ids"]).intersection(self.turns):
            self.forgotten.add(self.turns.pop(turn_id))
        going = {*preview["ids"], *(m["id"] for m in preview.get("derived_memories", []))}
        for summary in summaries:
            is_selected = summary["id"] in preview["ids"] or going.issuperset(summary["sources"])
            assert (summary["id"] in going) == is_selected
        self.pins = {key: words for key, words in self.pins.items() if homes[key] not in going}
        gone = [self.notes.pop(key) for key in list(self.notes) if homes[key] in preview["ids"]]
        self.forgotten |= set().union(*gone) - set().union(*self.notes.values())

    async def current(self):
        return {memory["id"] for memory in await self.api.listed(kinds="note,fact", limit=200)}

    async def sweep(self):
        await self.api.post("/api/decay")
        await self.api.drain()

    async def work(self):
        await self.api.drain()

    async def export(self):
        self.files.append(await exported(self.api))

    async def restore(self):
        if self.files:
            await restored(self.api, self.rng.choice(self.files))

    async def check(self):
        pinned = await self.api.listed(kinds="note,fact,summary,episode,timeline", pinned=True)
        for memory_id in self.pins:
            assert (await self.resolved(memory_id))["id"] in {memory["id"] for memory in pinned}
        for note_id, words in self.notes.items():
            assert words_in((await self.resolved(note_id))["text"]) == {words[-1]}
        spared = set().union(*self.pins.values())
        shown = words_in(
            json.dumps(await self.api.texts(kinds="note,fact", limit=200), default=list)
        )
        assert not shown & (self.dismissed - spared)

    async def check_doors(self):
        api, query = self.api, " ".join(sorted(self.forgotten)) or "nothing"
        doors = {
            "dump": await api.dump(),
            "export": (await exported(api)).decode(),
            "pages": (await exported(api, format="markdown")).decode(),
            "board": await api.board(),
            "recall": json.dumps(await api.recall(query, limit=200)),
            "prompt": json.dumps(await api.post("/api/recall/prompt", prompt=query)),
            "facts": json.dumps(await api.get("/api/facts", history=True)),
            "timeline": json.dumps(await api.post("/api/recall/timeline")),
            "sessions": json.dumps(await api.get("/api/sessions")),
            "brain": json.dumps(await api.get("/api/brain/default")),
        }
        for name, text in doors.items():
            assert not words_in(text) & self.forgotten, name
        assert words_in(doors["export"]) >= {*self.turns.values()}


def words_in(text):
    return {word.lower() for word in WORD.findall(text)}


STEPS = {
    User.ingest: 6,
    User.resend: 1,
    User.remember: 3,
    User.edit: 3,
    User.pin: 3,
    User.merge: 1,
    User.forget_turn: 2,
    User.forget_memory: 2,
    User.sweep: 2,
    User.work: 5,
    User.export: 2,
    User.restore: 2,
}


@pytest.mark.parametrize("seed", range(8))
async def test_what_was_forgotten_is_nowhere_and_what_was_pinned_or_edited_stays(api, seed):
    user = User(api, random.Random(seed))
    for number in range(1, 61):
        [step] = user.rng.choices(list(STEPS), STEPS.values())
        print(step.__name__)
        await step(user)
        await user.check()
        if number % 20 == 0:
            await user.check_doors()
    await user.work()
    for note_id in sorted(user.notes)[::2]:
        if note_id in user.notes:
            await user.forget("ids", {"ids": [note_id]})
    for file in user.files:
        await restored(api, file)
    await api.drain()
    await user.check()
    await user.check_doors()
    assert await api.sql("SELECT kind, error FROM jobs") == []
