"""What a client sees of the project that it runs in. The hooks see it by the same code."""

from afterword_hooks.repository import project_names

__all__ = ["project_names"]
