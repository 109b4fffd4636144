"""Finds what recurs across sessions, and keeps the skills that are drafted from it."""
