"""The request for recall on a prompt."""

from typing import Annotated

from pydantic import Field, StringConstraints

from afterword.core import limits
from afterword.core.ids import MemoryId
from afterword.recall.stages import Excerpt
from afterword.schemas.requests import Listed, Name, ProjectRequest, TimeText


class PromptRequest(ProjectRequest):
    prompt: Annotated[str, StringConstraints(max_length=limits.QUERY_CHARS)]
    exclude_session: Name | None = None
    """The session that is asking."""
    exclude_ids: Annotated[list[Name], Field(max_length=limits.IDS), Listed] = []
    """The memories that the session was given already. The next best do not take their place."""
    as_of: TimeText | None = None
    """Answers as it would have at that time."""

    def has(self, memory: Excerpt) -> bool:
        """Whether the asking session said it, or was given it."""
        is_own = self.exclude_session is not None and memory.session_id == self.exclude_session
        return is_own or str(MemoryId(memory.kind, memory.id)) in self.exclude_ids
