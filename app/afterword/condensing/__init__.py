"""Makes less of more, and keeps the original: level texts, summaries, merges and the sweep."""
