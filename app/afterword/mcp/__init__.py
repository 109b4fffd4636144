"""The MCP server, whose tools let an agent use the memory."""
