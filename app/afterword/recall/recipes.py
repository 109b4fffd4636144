"""The tuned numbers of recall. `scripts/fit_recall.py` fits the weights, and prints them."""

from collections.abc import Mapping
from dataclasses import dataclass

from afterword.config.fields import Effort


@dataclass(frozen=True)
class Recipe:
    per_leg: int = 50
    """Memories that each leg puts forward. More finds more, and each is scored on every leg."""
    sample: int = 96
    """Memories that say what an ordinary score is. Fewer is faster and noisier."""
    widened: int = 10
    """The best memories, whose neighbouring turns are scored too."""
    postings_share: float = 0.1
    """Of the passages, what the words leg may read. It finds by the rarest terms that fit."""
    least_postings: int = 3_000
    most_postings: int = 20_000
    graph_from: int = 40_000
    """Passages from which a scope's vectors are left in Postgres, where HNSW may search them."""
    graph_share: float = 0.5
    """The share of the index that a search must cover, or HNSW would miss its rows."""
    rare_share: float = 0.01
    """An identifier in more of the passages than this, and in over 20, is an ordinary word."""
    knowledge: bool = True
    """The fact leg and the history leg."""
    reranked: int = 0
    """The most memories that the cross-encoder reads."""
    rerank_weight: float = 0.0
    """What a point of its logit adds. It is one more score, never the whole order."""
    unanswered_rerank_weight: float = 0.0
    """The same where turns have no assistant's answer."""
    rerank_tokens: int = 1_600
    """What a local one reads in all. It takes about 0.1 ms a token."""
    rescored_from: int = 20_000
    """Passages from which the candidates are also scored on the terms that did not find them."""

    def rerank_weight_for(self, answered: float) -> float:
        return answered * self.rerank_weight + (1 - answered) * self.unanswered_rerank_weight


RECIPES: Mapping[Effort, Recipe] = {
    "fast": Recipe(),
    "deep": Recipe(reranked=24, rerank_weight=0.1, unanswered_rerank_weight=0.3),
}

# A feature's weight where turns have an assistant's answer, and where they have none: notes, or
# people talking. A scope gets the mix that its sample has. `fusion.py` defines the features.
FITTED_WEIGHTS: Mapping[str, tuple[float, float]] = {
    "meaning": (0.5, 0.5),
    "user_meaning": (0.02, 0.23),
    "words": (0.25, 0.25),
    "user_words": (0.25, 0.0),
    "all_terms": (0.5, 0.5),
    "rank": (0.25, 0.0),
    "previous": (0.12, 0.0),
    "previous_asked": (0.0, 0.47),
    "second_previous": (0.0, 0.35),
    "next": (0.07, 0.14),
    "session": (0.3, 0.43),
    "opens_session": (0.0, 1.07),
    "in_period": (1.5, 2.74),
    "ends_asking": (0.0, -0.93),
    "standing": (0.5, 0.0),
    "figure": (0.0, 0.55),
    "dated": (0.0, 0.67),
    "dated_when_asked": (0.08, 1.18),
    "short": (0.0, -0.93),
}

# Set by hand: the histories that the rest are fitted on hold almost no such queries.
SET_WEIGHTS: Mapping[str, float] = {
    "identifier": 6.0,
    "only_identifier": 100.0,
    "focus": 2.0,
    "fact": 0.3,
    # More than a vague match has, and less than a clear one.
    "on_date": 3.0,
    # Under 1, so the reply comes behind its question.
    "short_reply": 0.9,
}

# `learned.py` defines the features, and `scripts/benchmark_strength.py` measures the weights.
LEARNED_WEIGHTS: Mapping[str, float] = {
    # It only breaks ties. Already 0.05 costs recall, and more costs more.
    "strength": 0.001,
    # Whatever the question, so it stays small. Both features are under 1.
    "helped": 0.3,
    "doubt": -1.0,
    "linked": 0.6,
    "shared_entity": 0.1,
    "lesson": 1.0,
}

# The log-odds that the store holds an answer: an intercept, and a weight for each sign of it.
CONFIDENCE: Mapping[str, Mapping[str, float]] = {
    "lexical": {"intercept": -2.25, "smallness": 0.32, "coverage": 8.2},
    "hybrid": {"intercept": -16.91, "smallness": 0.51, "coverage": 5.41, "cosine": 32.55},
    "reranked": {
        "intercept": -7.38,
        "smallness": 0.53,
        "coverage": 1.3,
        "cosine": 16.98,
        "logit": 0.32,
    },
}


@dataclass(frozen=True)
class Facts:
    """The fact and history legs. Scores are in deviations above the scope's ordinary memory."""

    hop_from: int = 2
    """The best facts, whose entities are followed."""
    hop_base: float = 1.5
    """What such a fact must score."""
    hop_share: float = 0.3
    """Of that score, what its neighbours gain."""
    named_bonus: float = 1.0
    """For a fact that names an entity of the query."""
    hop_width: int = 12
    """An entity in more facts than this is not followed."""
    history_hits: int = 2
    """The best hits, for which today's answer is looked up. Each may push one result out."""
    margin: float = 0.75
    """A fact or a note that scores this near its turn is what the turn was found by."""
    terms_share: float = 0.6
    """So is a fact that holds this share of the query's terms."""


FACTS = Facts()


@dataclass(frozen=True)
class Learning:
    seeds: int = 3
    """The best matches, from which activation spreads."""
    reached: int = 20
    """The most activated memories, which join the candidates."""
    entity_width: int = 6
    """An entity in more memories than this links none."""
    lesson: float = 2.0
    """What a verdict on this very query adds to a score, or takes from it."""
    catch_up: float = 0.6
    """It also moves this share of the way to the best score, or to the middle one."""
    longest_way: float = 8.0
    """No more of that way counts, so an exact identifier stays first."""
    as_good: float = 1.0
    """A later memory that scores this near one that helped gains as much."""
    match_coverage: float = 0.5
    """With this share of the query's IDF, a result of a search from a level is given in full."""


LEARNING = Learning()


@dataclass(frozen=True)
class Unasked:
    """What a hit must show to be offered on a prompt."""

    most: int = 3
    confidence: float = 0.75
    """Its own, and it must hold two of the prompt's words. At 0.5 there is thrice the noise."""
    name_confidence: float = 0.5
    """For a hit that holds a name from the prompt, where one word is enough."""
    identifier_coverage: float = 0.2
    """The share of the prompt's IDF that makes a rare identifier enough."""
    unembedded_coverage: float = 0.5
    """The share that a hit needs while its words alone are known."""
    news: int = 2
    """An earlier prompt with fewer words of its own than this only repeats the present one."""


UNASKED = Unasked()
