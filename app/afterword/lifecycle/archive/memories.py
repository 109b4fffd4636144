"""Restores memories. One that is here already stays, and takes what is later in the file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from afterword.capture.turns import Part, Turn
from afterword.facts import edits
from afterword.index import passages, vectors
from afterword.index.passages import Indexed, Passage
from afterword.lifecycle.archive import lines
from afterword.lifecycle.archive.lines import Memory, Row
from afterword.lifecycle.archive.restore_state import Restoring, Unfit
from afterword.memory import episodes, identities, note_rows, writer
from afterword.memory.note_rows import Wording
from afterword.memory.records import page_text

_LATER = {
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


class Memories:
    def __init__(self, run: Restoring) -> None:
        self._run = run
        self._seen: set[int] = set()
        self._taken: set[int] = set()
        """The ids here of those that stand for a memory of the file."""
        self._ends: list[Memory] = []
        """Those that name another, which may come later."""
        self._revised: dict[bytes, int] | None = None
        """The notes that were here before, by their wordings."""

    async def restore(self, batch: Sequence[Memory]) -> None:
        run = self._run
        if self._revised is None:
            self._revised = await identities.of_revised_notes(run.db, run.user_id, run.key)
        stored = await run.db.fetch(
            "SELECT uuid, id, kind, updated_at FROM memories WHERE user_id = $1 AND uuid = ANY($2)",
            *(run.user_id, [own.uuid for own in batch]),
        )
        by_uuid = {row["uuid"]: row for row in stored}
        names = {own.id: self._names(own) for own in batch if own.uuid not in by_uuid}
        digests = [name for own in names.values() for name in own]
        known = await identities.known(run.db, run.user_id, digests)
        spare = iter([] if run.keeps_ids else await writer.new_ids(run.db, len(names)))
        new, present = [], []
        for own in batch:
            self._require_sound(own)
            matches = [known[name] for name in names.get(own.id, ()) if name in known]
            if row := by_uuid.get(own.uuid):
                run.here[own.id] = row["id"]
                if row["kind"] == own.kind and (own.episode or own.updated_at > row["updated_at"]):
                    present.append(own)
            elif twin := next(filter(None, matches), None) or await self._twin(own):
                run.here[own.id] = twin
                run.twins.add(own.id)
                if own.episode:
                    present.append(own)
            elif matches and not run.forgotten_too:
                run.counts["forgotten"] += 1
                continue
            elif self._has_sources(own):
                run.here[own.id] = own.id if run.keeps_ids else next(spare)
                run.new.add(own.id)
                new.append(own)
            else:
                continue
            self._taken.add(run.here[own.id])
            run.counts[own.kind if own.id in run.new else "present"] += 1
            if own.superseded_by or own.merged_into:
                self._ends.append(_bare(own))
        await self._insert(new)
        # A twin, or a memory that this one is folded into, goes by its UUID too from now on.
        met = [own for own in batch if own.id in names and own.id in run.here and not own.derived]
        also = {names[own.id][0]: run.here[own.id] for own in met if not run.keeps_ids}
        # So does a turn by the names that it has in the file.
        twins = [own for own in met if own.episode and own.id in run.twins]
        also |= {n: run.here[own.id] for own in twins for n in names[own.id] if n not in known}
        await identities.record(run.db, run.user_id, also)
        await self._update(present)

    async def finish(self) -> None:
        """What is here already is ended only by a request's word, and by a note that is new."""
        run = self._run
        await writer.restore_ends(
            run.db,
            run.user_id,
            [
                writer.Supersession(
                    run.here[own.id], heir, own.superseded_at, own.inferred_end, own.overruled
                )
                for own in self._ends
                if (heir := run.here.get(own.superseded_by or 0))
                and (own.id in run.new or (own.superseded_by in run.new and not own.inferred_end))
            ],
        )
        await writer.merge(
            run.db,
            run.user_id,
            [
                (run.here[own.id], sibling)
                for own in self._ends
                if own.id in run.new and (sibling := run.here.get(own.merged_into or 0))
            ],
        )

    def _require_sound(self, own: Memory) -> None:
        if own.id in self._seen:
            raise Unfit(f"two memories have the id {own.id}")
        if max([own.id, *own.former_ids]) > self._run.header.last_id:
            raise Unfit(f"the memory {own.id} has an id above the header's `last_id`")
        self._seen.add(own.id)

    def _names(self, own: Memory) -> list[bytes]:
        """The first is of its UUID. Those made again match under any key, and not only its own."""
        key, again = self._run.key, []
        if own.episode:
            again = identities.identities_of(_turn(own, own.episode), key)
        elif own.timeline and own.timeline.commit:
            again = [identities.named(key, "commit", own.timeline.commit.lower())]
        elif own.note and not own.derived:
            return [identities.of_uuid(key, own.uuid), *own.identities, self._wording_name(own)]
        # A turn that came without a time was never known by its time and its words.
        had = [name for name in again if set(identities.under_each_key(name)) & set(own.identities)]
        return [identities.of_uuid(key, own.uuid), *had, *own.identities]

    def _wording_name(self, own: Memory) -> bytes:
        return identities.name_of(self._run.key, own.at, own.note.body if own.note else "")

    async def _twin(self, own: Memory) -> int | None:
        """A note or a timeline entry with the same text, in the same project at the same time."""
        run = self._run
        if run.keeps_ids or own.derived:
            return None
        if own.note:
            if heir := await self._folded_into(own):
                return heir
            query = _SAME_NOTE
            same: tuple[object, ...] = (_wording(own.note).digests()[1], own.at, own.superseded_at)
        elif own.timeline:
            query, same = _SAME_ENTRY, (own.timeline.text, own.at, own.timeline.commit)
        else:
            return None
        found = await run.db.fetch(query, run.user_id, run.project(own.project_id), *same)
        return next((row[0] for row in found if row[0] not in self._taken), None)

    async def _folded_into(self, own: Memory) -> int | None:
        """The note of its project that has this one among its wordings."""
        run, number = self._run, (self._revised or {}).get(self._wording_name(own))
        heir = await note_rows.by_id(run.db, run.user_id, number) if number else None
        return heir.id if heir and heir.project_id == run.project(own.project_id) else None

    def _has_sources(self, own: Memory) -> bool:
        run = self._run
        if own.web:
            return own.web.source_id in run.here and own.web.source_id not in run.twins
        if own.summary:
            return any(all(run.supports([n]) for n in group) for group in own.made_of)
        return not own.derived or any(map(run.supports, own.made_of))

    async def _insert(self, new: Sequence[Memory]) -> None:
        run, here = self._run, self._run.here
        db, user_id = run.db, run.user_id
        await run.insert(
            (own, {"id": here[own.id], "project_id": run.project(own.project_id)} | _LATER)
            for own in new
        )
        for kind in lines.BODIES:
            await run.insert(self._body(own) for own in new if own.kind == kind)
        for name in lines.PARTS:
            await run.insert(
                (part, {"memory_id": here[own.id]})
                for own in new
                if self._keeps(own, name)
                for part in getattr(own, name)
            )
        await db.executemany(
            "INSERT INTO former_ids (user_id, former_id, memory_id) VALUES ($1, $2, $3)",
            [(user_id, n, own.id) for own in new if run.keeps_ids for n in own.former_ids],
        )
        names = {digest: here[own.id] for own in new for digest in own.identities}
        await identities.record(db, user_id, names)
        indexed = [Indexed(here[m.id], run.project(m.project_id), _passages(m)) for m in new]
        await passages.add(db, user_id, indexed)
        await vectors.embed_later(db, user_id, [own.memory_id for own in indexed if own.passages])
        unread = [here[own.id] for own in new if own.unread or own.id in run.redactions.values]
        await writer.extract_later(db, user_id, unread)

    def _keeps(self, own: Memory, part: str) -> bool:
        """Not what may hold the words of a turn that was left out."""
        is_whole = own.summary or all(map(self._run.supports, own.made_of))
        return part in ("feedback", "mentions") or bool(is_whole)

    def _body(self, own: Memory) -> tuple[Row, dict[str, Any]]:
        columns: dict[str, Any] = {"memory_id": self._run.here[own.id]}
        if own.note:
            wording = _wording(own.note)
            columns["hook_digest"], columns["text_digest"] = wording.digests()
            columns["hook"] = wording.hook
        if own.web:
            columns["source_id"] = self._run.here[own.web.source_id]
        return getattr(own, own.kind), columns

    async def _update(self, later: Sequence[Memory]) -> None:
        """A turn grows, and a note that was edited since gains a revision."""
        run = self._run
        copies = [(run.here[own.id], _turn(own, own.episode)) for own in later if own.episode]
        run.counts["updated"] += await episodes.grow_turns(run.db, run.scope, copies)
        for own in later:
            old = own.note and await note_rows.by_id(run.db, run.user_id, run.here[own.id])
            if old and own.note and not own.derived:
                new = replace(old, wording=_wording(own.note), type=own.note.type, tags=own.tags)
                new = replace(new, memory_type=own.memory_type, at=own.at, derived=False)
                if new != old:
                    # With the time of the restore, it would pass for later than a later edit.
                    edited = replace(run.scope, now=own.updated_at)
                    await edits.save(run.db, edited, old, new, {})
                    run.counts["updated"] += 1


def _bare(own: Memory) -> Memory:
    """Without its texts, which are not kept until the end."""
    return own.model_copy(update=dict.fromkeys(Memory.nested))


def _wording(note: lines.Note) -> Wording:
    return Wording(note.body, note.hook if note.own_hook else None)


def _turn(own: Memory, episode: lines.Episode) -> Turn:
    parts = [Part(*part) for part in episode.parts]
    return Turn(
        session_id=own.session_id or "",
        id=episode.turn_id,
        at=own.at,
        source=episode.source,
        parts=parts,
        files=own.files,
        branch=episode.branch,
        directory=episode.directory,
        parent_id=episode.parent_id,
        parser_version=episode.parser_version,
    )


def _passages(own: Memory) -> list[Passage]:
    if own.episode:
        return episodes.passages_of(_turn(own, own.episode))
    if own.note:
        return _wording(own.note).passages()
    if page := own.web:
        return passages.passages_of([("assistant", page_text(page.url, page.title, page.body))])
    said = own.fact or own.timeline
    return passages.passages_of([(said.role, said.text)]) if said else []
