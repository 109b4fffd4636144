"""The HTTP client behind the commands, the MCP tools, the importer and `afterword.Memory`."""
