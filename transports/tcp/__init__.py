"""MCP over TCP, one message a line. See docs/transports.md."""

from transports.tcp.server import TcpServer, serve

__all__ = ["TcpServer", "serve"]
