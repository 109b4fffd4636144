"""What replies share."""

from typing import Any

from pydantic import Field


def left_out_if(default: object) -> Any:
    """A field that a reply has only where it is something else, which saves an agent's tokens."""
    return Field(default=default, exclude_if=lambda value: value == default)
