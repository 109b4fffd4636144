"""From a question to one ranked list within a token budget."""
