"""Models that run elsewhere: one module for each shape of API."""
