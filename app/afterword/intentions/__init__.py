"""What is to come back unasked: open loops, scripts, and the cues that raise them."""
