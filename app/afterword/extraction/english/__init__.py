"""Reads English as engineers write it, by rules: sentences, clauses, names and dates."""
