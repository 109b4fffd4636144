"""Computes how strong a memory is, and what use teaches: decay, tiers, links and lessons."""
