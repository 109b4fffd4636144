"""The pages that `reference.py` writes. Each is a series of Markdown blocks."""
