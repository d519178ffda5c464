"""An MCP server that diagnoses a sick JVM."""

__version__ = "0.1.0"
