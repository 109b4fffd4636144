"""How far a forget reaches into what is no memory: loops, scripts and skills."""

from collections.abc import Callable, Iterable
from typing import NamedTuple


class Reach(NamedTuple):
    project_ids: tuple[int, ...] | None
    matches: Callable[[str], object] | None = None
    """None takes all of them, and the marks of those that were deleted before."""

    def takes(self, project_id: int, texts: Iterable[str]) -> bool:
        if self.project_ids is not None and project_id not in self.project_ids:
            return False
        return not self.matches or any(map(self.matches, texts))
