"""What a client sees of the project that it runs in. The hooks see it by the same code."""

import os
from pathlib import Path

from afterword_hooks.repository import project_names

__all__ = ["names_of", "project_names"]


def names_of(project: str | os.PathLike[str]) -> list[str]:
    """The server knows nothing of this working directory, so `.` is resolved here."""
    if isinstance(project, str) and not (
        project in (".", "..") or project.startswith(("./", "../", "~"))
    ):
        return [project]
    folder = Path(project).expanduser().resolve()
    return project_names(folder) or [str(folder)]
