"""Ways to carry MCP messages."""
