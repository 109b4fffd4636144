"""Wires afterword into each client, and takes it out again."""
