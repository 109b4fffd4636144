"""The search index: memories are cut into passages, which are found by BM25 and by vectors."""
