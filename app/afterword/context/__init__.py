"""Builds what an agent is told unasked: the board, recall on a prompt, cues and earlier fixes."""
