"""Reads what people browse: sessions, facts, the timeline, statistics and similar memories."""
