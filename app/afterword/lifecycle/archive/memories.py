"""Restores memories. One that is stored already stays, and takes what is later in the file."""

from collections.abc import Container, Sequence
from dataclasses import replace
from typing import Any

from afterword.capture.turns import Part, Turn
from afterword.facts import edits
from afterword.index import passages, vectors
from afterword.index.passages import Indexed, Passage
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import Memory, Row
from afterword.lifecycle.archive.restore_state import InconsistentLine, RestoreState
from afterword.memory import episodes, identities, note_rows, writer
from afterword.memory.note_rows import Wording
from afterword.memory.records import page_text

# These columns may name a memory that comes later in the file, so `finish` sets them.
_SET_AT_THE_END = {
    **dict.fromkeys(("superseded_by", "superseded_at", "merged_into")),
    **dict.fromkeys(("inferred_end", "overruled"), False),
}
_SAME_NOTE = """
    SELECT m.id FROM notes n JOIN memories m ON (m.user_id, m.id) = (n.user_id, n.memory_id)
    WHERE n.user_id = $1 AND m.project_id = $2 AND n.text_digest = $3 AND NOT m.derived
      AND (m.superseded_at < $4) IS NOT TRUE AND (m.at > $5) IS NOT TRUE
    ORDER BY m.id
"""
_SAME_ENTRY = """
    SELECT m.id FROM memories m JOIN happenings h ON (h.user_id, h.memory_id) = (m.user_id, m.id)
    WHERE m.user_id = $1 AND m.project_id = $2 AND h.text = $3 AND m.at = $4 AND NOT m.derived
      AND h.commit IS NOT DISTINCT FROM $5
    ORDER BY m.id
"""


class MemoryRestorer:
    def __init__(self, state: RestoreState) -> None:
        self._state = state
        self._seen: set[int] = set()
        self._taken: set[int] = set()
        """The stored memories that stand for a memory of the file."""
        self._ends: list[Memory] = []
        """The file's memories that are superseded or merged."""
        self._revised: dict[bytes, int] | None = None
        """The notes that were stored before the restore, by the identities of their wordings."""

    async def restore(self, batch: Sequence[Memory]) -> None:
        state = self._state
        if self._revised is None:
            self._revised = await identities.of_revised_notes(state.db, state.user_id, state.key)
        stored = await state.db.fetch(
            "SELECT uuid, id, kind, updated_at FROM memories WHERE user_id = $1 AND uuid = ANY($2)",
            *(state.user_id, [memory.uuid for memory in batch]),
        )
        by_uuid = {row["uuid"]: row for row in stored}
        names = {memory.id: self._names(memory) for memory in batch if memory.uuid not in by_uuid}
        digests = [name for group in names.values() for name in group]
        known = await identities.known(state.db, state.user_id, digests)
        spare = iter([] if state.keeps_ids else await writer.new_ids(state.db, len(names)))
        new, present = [], []
        for memory in batch:
            self._require_sound(memory)
            matches = [known[name] for name in names.get(memory.id, ()) if name in known]
            if row := by_uuid.get(memory.uuid):
                state.stored_ids[memory.id] = row["id"]
                if row["kind"] == memory.kind and (
                    memory.episode or memory.updated_at > row["updated_at"]
                ):
                    present.append(memory)
            elif duplicate := next(filter(None, matches), None) or await self._duplicate(memory):
                state.stored_ids[memory.id] = duplicate
                state.duplicates.add(memory.id)
                if memory.episode:
                    present.append(memory)
            elif matches and not state.forgotten_too:
                state.counts["forgotten"] += 1
                continue
            elif self._has_sources(memory):
                state.stored_ids[memory.id] = memory.id if state.keeps_ids else next(spare)
                state.new.add(memory.id)
                new.append(memory)
            else:
                continue
            self._taken.add(state.stored_ids[memory.id])
            state.counts[memory.kind if memory.id in state.new else "present"] += 1
            if memory.superseded_by or memory.merged_into:
                self._ends.append(_bare(memory))
        await self._insert(new)
        await self._record_identities(batch, names, known)
        await self._update(present)

    async def _record_identities(
        self, batch: Sequence[Memory], names: dict[int, list[bytes]], known: Container[bytes]
    ) -> None:
        """Has the memory that stands for one of the file go by that one's UUID too.

        A turn that was stored already also gains the identities that it has in the file.
        """
        state = self._state
        by_uuid: dict[bytes, int] = {}
        of_turns: dict[bytes, int] = {}
        for memory in batch:
            if memory.derived or memory.id not in names or memory.id not in state.stored_ids:
                continue
            stored_id = state.stored_ids[memory.id]
            if not state.keeps_ids:
                by_uuid[names[memory.id][0]] = stored_id
            if memory.episode and memory.id in state.duplicates:
                of_turns |= {name: stored_id for name in names[memory.id] if name not in known}
        await identities.record(state.db, state.user_id, by_uuid | of_turns)

    async def finish(self) -> None:
        """Records the file's supersessions and merges.

        A memory that was stored before is superseded only by a new note, at a request's word.
        """
        state, ends, merges = self._state, [], []
        for memory in self._ends:
            stored_id, is_new = state.stored_ids[memory.id], memory.id in state.new
            successor = state.stored_ids.get(memory.superseded_by or 0)
            is_requested = memory.superseded_by in state.new and not memory.inferred_end
            is_retired = memory.superseded_by == memory.id and memory.derived
            if successor and (is_new or is_requested) and (successor != stored_id or is_retired):
                how = (memory.superseded_at, memory.inferred_end, memory.overruled)
                ends.append(writer.Supersession(stored_id, successor, *how))
            if is_new and (kept := state.stored_ids.get(memory.merged_into or 0)):
                merges.append((stored_id, kept))
        await writer.restore_ends(state.db, state.user_id, ends)
        await writer.merge(state.db, state.user_id, merges)

    def _require_sound(self, memory: Memory) -> None:
        if memory.id in self._seen:
            raise InconsistentLine(f"two memories have the id {memory.id}")
        if max([memory.id, *memory.former_ids]) > self._state.header.last_id:
            raise InconsistentLine(f"the memory {memory.id} has an id above the header's `last_id`")
        self._seen.add(memory.id)

    def _names(self, memory: Memory) -> list[bytes]:
        """Returns the memory's identities, that of its UUID first.

        Those that are computed again here match under any of the user's keys.
        """
        key, again = self._state.key, []
        by_uuid = identities.of_uuid(key, memory.uuid)
        if memory.episode:
            again = identities.identities_of(_turn(memory, memory.episode), key)
        elif memory.timeline and memory.timeline.commit:
            again = [identities.named(key, "commit", memory.timeline.commit.lower())]
        elif memory.note and not memory.derived:
            return [by_uuid, *memory.identities, self._wording_name(memory)]
        # A turn that came without a time was never known by its time and its words.
        in_file = set(memory.identities)
        had = [name for name in again if in_file.intersection(identities.under_each_key(name))]
        return [by_uuid, *had, *memory.identities]

    def _wording_name(self, memory: Memory) -> bytes:
        body = memory.note.body if memory.note else ""
        return identities.of_wording(self._state.key, memory.at, body)

    async def _duplicate(self, memory: Memory) -> int | None:
        """Finds a stored note or timeline entry with the same text, project and time."""
        state = self._state
        same: tuple[object, ...]
        if state.keeps_ids or memory.derived:
            return None
        if memory.note:
            if heir := await self._folded_into(memory):
                return heir
            _, text_digest = _wording(memory.note).digests()
            query, same = _SAME_NOTE, (text_digest, memory.at, memory.superseded_at)
        elif memory.timeline:
            query, same = _SAME_ENTRY, (memory.timeline.text, memory.at, memory.timeline.commit)
        else:
            return None
        found = await state.db.fetch(query, state.user_id, state.project(memory.project_id), *same)
        return next((row[0] for row in found if row[0] not in self._taken), None)

    async def _folded_into(self, memory: Memory) -> int | None:
        """Finds the stored note of the same project that has this one among its wordings."""
        state, note_id = self._state, (self._revised or {}).get(self._wording_name(memory))
        heir = await note_rows.by_id(state.db, state.user_id, note_id) if note_id else None
        return heir.id if heir and heir.project_id == state.project(memory.project_id) else None

    def _has_sources(self, memory: Memory) -> bool:
        state = self._state
        if page := memory.web:
            return page.source_id in state.stored_ids and page.source_id not in state.duplicates
        if memory.summary:
            return any(all(state.supports([n]) for n in group) for group in memory.made_of)
        return not memory.derived or any(map(state.supports, memory.made_of))

    async def _insert(self, new: Sequence[Memory]) -> None:
        state, stored_ids = self._state, self._state.stored_ids
        db, user_id = state.db, state.user_id
        places = [
            {"id": stored_ids[memory.id], "project_id": state.project(memory.project_id)}
            | _SET_AT_THE_END
            for memory in new
        ]
        await state.insert(zip(new, places, strict=True))
        for kind in lines.BODIES:
            await state.insert(self._body(memory) for memory in new if memory.kind == kind)
        for name in lines.PARTS:
            await state.insert(
                (part, {"memory_id": stored_ids[memory.id]})
                for memory in new
                if self._keeps(memory, name)
                for part in getattr(memory, name)
            )
        if state.keeps_ids:
            await db.executemany(
                "INSERT INTO former_ids (user_id, former_id, memory_id) VALUES ($1, $2, $3)",
                [(user_id, former, memory.id) for memory in new for former in memory.former_ids],
            )
        names = {digest: stored_ids[memory.id] for memory in new for digest in memory.identities}
        await identities.record(db, user_id, names)
        indexed = [
            Indexed(stored_ids[memory.id], state.project(memory.project_id), _passages(memory))
            for memory in new
        ]
        await passages.add(db, user_id, indexed)
        with_text = [item.memory_id for item in indexed if item.passages]
        await vectors.embed_later(db, user_id, with_text)
        unread = [
            stored_ids[memory.id]
            for memory in new
            if memory.unread or memory.id in state.redactions.values
        ]
        await writer.extract_later(db, user_id, unread)

    def _keeps(self, memory: Memory, part: str) -> bool:
        """Says whether to restore the part, which may hold the words of an omitted turn."""
        is_whole = memory.summary or all(map(self._state.supports, memory.made_of))
        return part in ("feedback", "mentions") or bool(is_whole)

    def _body(self, memory: Memory) -> tuple[Row, dict[str, Any]]:
        columns: dict[str, Any] = {"memory_id": self._state.stored_ids[memory.id]}
        if memory.note:
            wording = _wording(memory.note)
            columns["hook_digest"], columns["text_digest"] = wording.digests()
            columns["hook"] = wording.hook
        if memory.web:
            columns["source_id"] = self._state.stored_ids[memory.web.source_id]
        return getattr(memory, memory.kind), columns

    async def _update(self, later: Sequence[Memory]) -> None:
        """Takes in the file's later states: a turn grows, and an edited note gains a revision."""
        state = self._state
        copies = [
            (state.stored_ids[memory.id], _turn(memory, memory.episode))
            for memory in later
            if memory.episode
        ]
        state.counts["updated"] += await episodes.grow_turns(state.db, state.scope, copies)
        for memory in later:
            if not (note := memory.note) or memory.derived:
                continue
            if old := await note_rows.by_id(state.db, state.user_id, state.stored_ids[memory.id]):
                new = replace(old, wording=_wording(note), type=note.type, tags=memory.tags)
                new = replace(new, memory_type=memory.memory_type, at=memory.at, derived=False)
                if new != old:
                    # With the time of the restore, it would pass for later than a later edit.
                    edited = replace(state.scope, now=memory.updated_at)
                    await edits.save(state.db, edited, old, new, {})
                    state.counts["updated"] += 1


def _bare(memory: Memory) -> Memory:
    """Drops the memory's texts, so that they are not held until the end of the file."""
    return memory.model_copy(update=dict.fromkeys(Memory.nested))


def _wording(note: lines.Note) -> Wording:
    return Wording(note.body, note.hook if note.own_hook else None)


def _turn(memory: Memory, episode: lines.Episode) -> Turn:
    return Turn(
        session_id=memory.session_id or "",
        id=episode.turn_id,
        at=memory.at,
        source=episode.source,
        parts=[Part(*part) for part in episode.parts],
        files=memory.files,
        branch=episode.branch,
        directory=episode.directory,
        parent_id=episode.parent_id,
        parser_version=episode.parser_version,
        changed_files=episode.changed_files,
        todo=episode.todo,
        undone=memory.undone,
        origin=episode.origin,
    )


def _passages(memory: Memory) -> list[Passage]:
    if memory.episode:
        return episodes.passages_of(_turn(memory, memory.episode))
    if memory.note:
        return _wording(memory.note).passages()
    if page := memory.web:
        return passages.passages_of([("assistant", page_text(page.url, page.title, page.body))])
    body = memory.fact or memory.timeline
    return passages.passages_of([(body.role, body.text)]) if body else []
