"""Turns requests and transcripts into redacted turns. Nothing here touches the database."""
