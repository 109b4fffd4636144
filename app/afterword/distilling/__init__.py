"""Distilling: a model reads batches of turns, and the server checks and stores what it finds."""
