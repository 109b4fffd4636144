"""What one server process holds for all of its requests."""

from dataclasses import dataclass, field

from afterword.core.settings import Settings
from afterword.db.connection import Database
from afterword.index.resident import Resident
from afterword.inference.local import Embedder
from afterword.inference.models import Models
from afterword.inference.protocols import Embeds


@dataclass(frozen=True)
class Resources:
    settings: Settings
    database: Database
    models: Models
    resident: Resident = field(default_factory=lambda: Resident(Embedder.name), kw_only=True)

    async def embedder_for(self, user_id: str) -> tuple[Embeds | None, Resident]:
        """The model that searches this user's vectors, and the server's copies of them."""
        return self.models.embedder, self.resident
