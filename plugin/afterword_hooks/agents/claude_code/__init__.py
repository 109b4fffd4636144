"""The adapter for Claude Code."""
