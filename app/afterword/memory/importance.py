"""A memory's type, and the importance and category that follow from it."""

from typing import Annotated, Literal

from afterword.schemas.requests import any_case

MemoryType = Literal[
    "Decision", "Learning", "Error", "Discovery", "Pattern", "Task", "Context", "Observation"
]
AnyMemoryType = Annotated[MemoryType, any_case(MemoryType)]
DEFAULT_TYPE: MemoryType = "Observation"

_WEIGHTS: dict[MemoryType, float] = {
    "Decision": 0.30,
    "Learning": 0.25,
    "Error": 0.25,
    "Discovery": 0.20,
    "Pattern": 0.20,
    "Task": 0.15,
    "Context": 0.10,
    "Observation": 0.10,
}
_PER_ENTITY, _MOST_ENTITIES = 0.02, 5

_CATEGORY = """CASE
    WHEN m.kind IN ('episode', 'timeline', 'summary') THEN 'episodic'
    WHEN m.kind <> 'note' THEN 'semantic'
    WHEN m.memory_type IN ('Pattern', 'Task') OR (
        -- A correction of how to work, or the fix for an error.
        SELECT type = 'feedback' OR (m.derived AND type = 'reference') FROM notes
        WHERE (user_id, memory_id) = ({user}, m.id)
    ) THEN 'procedural'
    ELSE 'semantic'
END"""


def category(user: str) -> str:
    """Returns SQL for whether `memories m` says what happened, what is so, or how to do a thing."""
    return _CATEGORY.format(user=user)


def as_type(name: str) -> MemoryType:
    return next((known for known in _WEIGHTS if known == name), DEFAULT_TYPE)


def importance_of(memory_type: MemoryType) -> float:
    """Returns the importance of a memory of this type that names no entity."""
    # It is rounded, so that a threshold of 0.7 compares equal to 0.5 + 0.2.
    return round(0.5 + _WEIGHTS[memory_type], 4)


def with_entities(memory_type: str, entities: str) -> str:
    """Returns SQL for the importance, given SQL for a type and for the number of entities."""
    # Citus garbles the shorter `CASE $1 WHEN`.
    types = " ".join(
        f"WHEN {memory_type} = '{name}' THEN {importance_of(name)}" for name in _WEIGHTS
    )
    return f"CASE {types} END + {_PER_ENTITY} * least({entities}, {_MOST_ENTITIES})"
