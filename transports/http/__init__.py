"""MCP over Streamable HTTP. See docs/transports.md."""

from transports.http.server import HttpServer, Page, Route, serve
from transports.http.settings import Settings

__all__ = ["HttpServer", "Page", "Route", "Settings", "serve"]
