"""Reads statements from turns and notes, by rules or with an LLM."""
