"""Summarises old sessions, and writes the short texts that show a faded memory."""
