"""What a memory holds, and how much that matters."""

from typing import Annotated, Literal

from afterword.core.requests import any_case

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


def importance_of(memory_type: MemoryType) -> float:
    # Rounded, so that a threshold of 0.7 compares equal to 0.5 + 0.2.
    return round(0.5 + _WEIGHTS[memory_type], 4)
