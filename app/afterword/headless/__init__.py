"""Runs the user's own coding agent as a plain language model, with one module for each agent."""

from afterword.headless.agent import Agent
from afterword.headless.claude_code import ClaudeCode
from afterword.headless.codex import Codex

AGENTS: dict[str, type[Agent]] = {agent.name: agent for agent in (ClaudeCode, Codex)}
