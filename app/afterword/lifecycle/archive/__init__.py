"""The export file: its format, writing it, and restoring from it."""
