"""Answers a query with one ranked list within a token budget. Start at `pipeline.py`."""
