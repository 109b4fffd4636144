"""Reads Claude Code transcripts. No vendor promises this format, so the unknown is passed over."""
