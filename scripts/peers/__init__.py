"""One adapter a peer. Each runs in that peer's environment, so none may import afterword."""
