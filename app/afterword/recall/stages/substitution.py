"""The stage that shows one memory in the place of another that matched, and its three rules.

A fact or a note stands in for the turn that said it, a memory for one that was merged into it,
and a summary for its turns. The substitute keeps the original's place and score.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace

from afterword.db.connection import Connection, Params
from afterword.index.passages import Passage
from afterword.index.selection import Selection
from afterword.memory import records
from afterword.recall.fusion import Hit
from afterword.recall.retrievers.candidates import load_candidates
from afterword.recall.stages import Combine, Excerpt, Search, Stage
from afterword.summaries import summary_rows

SUMMARY_DEPTH = 200
"""A search for summaries looks at this many of the best turns."""
# A turn's passage is shown beside its fact if it is this many times as long.
_SAYS_MORE = 1.5

Substitutes = Mapping[int, list[int]]
"""For a hit, the memories to show in its place. A hit without an entry stays."""
Rule = Callable[[Connection, Search, list[Hit]], Awaitable[Substitutes]]


def substitute(rule: Rule, combine: Combine | None = None) -> Stage:
    """Makes the stage for a rule. A memory that would appear twice keeps its better place.

    With `combine`, `load_passages` also loads each original and joins it to its substitute.
    """

    async def stage(db: Connection, search: Search, hits: list[Hit]) -> list[Hit]:
        substitutes = await rule(db, search, hits)
        placed: dict[int, Hit] = {}
        originals: dict[int, int] = {}
        for hit in hits:
            for memory_id in substitutes.get(hit.id, [hit.id]):
                if memory_id == hit.id:
                    placed.setdefault(memory_id, hit)
                elif memory_id not in placed:
                    placed[memory_id], originals[memory_id] = hit._replace(id=memory_id), hit.id
        if combine:
            search.substitutions.append((originals, combine))
        return list(placed.values())

    return stage


async def fact_for_turn(db: Connection, search: Search, hits: list[Hit]) -> Substitutes:
    """A current fact, or the note that a turn was found by, stands in for the turn that said it."""
    ids = [hit.id for hit in hits]
    used = set(ids)
    substitutes: dict[int, list[int]] = {}
    for fact_id in search.current_facts.values():
        turns = [turn_id for turn_id in ids if turn_id in search.revisions[fact_id].sources]
        free = [turn_id for turn_id in turns if turn_id not in substitutes]
        if free and fact_id not in used:
            substitutes[free[0]] = [fact_id]
        used.add(fact_id)
    for turn_id in ids:
        note_id = search.candidates.derived.notes.get(turn_id)
        if note_id and note_id not in used and turn_id not in substitutes:
            substitutes[turn_id] = [note_id]
            used.add(note_id)
    return substitutes


def cite_turn(fact: Excerpt, turn: Excerpt) -> Excerpt:
    """A fact or a note cites the turn whose place it took, and keeps a passage that says more."""
    statement = fact.passages[0]
    more = [
        passage
        for passage in turn.passages
        if len(passage.text) > _SAYS_MORE * len(statement.text) or passage.role != statement.role
    ]
    return fact._replace(
        turn_id=turn.turn_id,
        session_id=turn.session_id,
        passages=[statement, *more[:1]],
        scored=turn.scored,
        coverage=max(fact.coverage, turn.coverage),
        whole_coverage=max(fact.whole_coverage, turn.whole_coverage),
        terms=fact.terms | turn.terms,
        found_by=turn.passages[0].text,
    )


async def survivor_for_merged(db: Connection, search: Search, hits: list[Hit]) -> Substitutes:
    """A memory that was merged away is still found by its words, but its survivor is shown."""
    return {merged: [survivor] for merged, survivor in search.candidates.survivors.items()}


def quote_merged(survivor: Excerpt, merged: Excerpt) -> Excerpt:
    """A survivor quotes the merged memory, if that holds more of the query."""
    if merged.coverage > survivor.coverage:
        return survivor._replace(folded=merged, coverage=merged.coverage)
    return survivor


async def summary_for_turn(db: Connection, search: Search, hits: list[Hit]) -> Substitutes:
    """A summary stands in for its best turn, or follows it if turns were asked for too.

    It has no passages, so this rule runs after `load_passages` and makes its excerpt.
    """
    if "summary" not in search.selection.kinds:
        return {}
    user_id, excerpts = search.selection.user_id, search.excerpts
    summary_ids = await summary_rows.of_turns(db, user_id, excerpts)
    selection = replace(search.selection, folded_too=True)
    selected = await load_candidates(db, selection, {*excerpts, *summary_ids.values()})
    traces = {memory.id: memory.trace for memory in selected}
    summaries = await records.load(db, user_id, list(traces.keys() & summary_ids.values()))
    unplaced = {summary.number: summary for summary in summaries}
    substitutes = {
        hit.id: [hit.id] if hit.id in excerpts and hit.id in traces else [] for hit in hits
    }
    for hit in hits:
        if summary := unplaced.pop(summary_id := summary_ids.get(hit.id, 0), None):
            turn = excerpts[hit.id]
            substitutes[hit.id].append(summary_id)
            excerpts[summary_id] = turn._replace(
                id=summary_id,
                kind="summary",
                at=summary.at,
                turn_id=None,
                tags=[],
                memory_type=summary.memory_type,
                passages=[Passage("mixed", summary.text), turn.passages[0]],
                trace=traces[summary_id],
            )
    return substitutes


def with_summarised_turns(selection: Selection) -> Selection:
    """Widens a filter to the turns of the summaries that it selects, by which those are found."""
    asked = replace(selection, folded_too=True)

    def condition(param: Params) -> str:
        summaries = (
            f"SELECT m.id FROM memories m WHERE {asked.memories(param)} AND m.kind = 'summary'"
        )
        return f"""({asked.memories(param)}) OR m.id IN (
            SELECT source_id FROM summary_sources
            WHERE user_id = {param(asked.user_id)} AND memory_id IN ({summaries})
        )"""

    kinds = (*asked.kinds, "episode")
    return Selection(
        asked.user_id, asked.project_ids, kinds, as_of=asked.as_of, conditions=(condition,)
    )
