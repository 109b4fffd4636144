"""Holds what every layer shares: errors, ids, times, limits, logs, metrics and traces."""
