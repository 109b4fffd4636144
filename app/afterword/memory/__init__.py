"""Stores and reads memories and projects. No other package writes a memory's rows."""
