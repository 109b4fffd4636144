"""Starts, supervises, checks and stops the service's processes."""
