"""Summaries of old sessions, and the short texts that show a faded memory."""
