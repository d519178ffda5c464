"""JSON-RPC and MCP."""
