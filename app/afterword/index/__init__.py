"""Passages, and the two ways to find one: BM25 and vectors."""
