"""What runs inside a coding agent: the hooks, and all that they share with `afterword import`.

A plugin brings no dependencies, so this package uses the standard library of Python 3.9 alone.
"""

FROM_SHELL = "AFTERWORD_FROM_SHELL"
"""Set to the names of the variables that only this session is known to have."""


class HookError(Exception):
    """Its message is one line with the cause and the cure, and holds none of the user's words."""


def describe(error: Exception) -> str:
    """Any other error's message could quote those words."""
    if isinstance(error, (HookError, OSError)):
        return " ".join(str(error).split())
    return f"A hook failed with {type(error).__name__}. Upgrade afterword, or report it."
