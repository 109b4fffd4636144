"""Keeps intentions (open loops and scripts), and the cues that bring them back unasked."""
