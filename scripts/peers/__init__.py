"""One adapter for each peer. Each runs in its peer's environment, so none may import afterword."""
