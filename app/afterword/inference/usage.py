"""How a local model is to be used. It lies beside the graph, so that a folder is all it takes."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

Pooling = Literal["mean", "first", "last"]
USAGE_FILE = "usage.json"


class Usage(BaseModel):
    name: str
    """Stored with each vector. It changes with whatever would change the vector."""
    max_tokens: int
    pooling: Pooling = "mean"
    query_prefix: str = ""
    passage_prefix: str = ""

    @classmethod
    def of(cls, folder: Path) -> "Usage":
        return cls.model_validate_json((folder / USAGE_FILE).read_bytes())
