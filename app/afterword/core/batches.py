"""Cuts a list into batches. Python has `itertools.batched` only from 3.12."""

from typing import TypeVar

Item = TypeVar("Item")


def batches_of(items: list[Item], size: int) -> list[list[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
