"""How strong a memory is, and what use teaches: decay, tiers, levels, links and lessons."""
