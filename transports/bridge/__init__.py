"""Connects a stdio host to a TCP server, and outlives that server's restarts. See docs/transports.md."""

from transports.bridge.runner import serve
from transports.bridge.settings import Settings

__all__ = ["Settings", "serve"]
