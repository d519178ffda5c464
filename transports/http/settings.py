"""What an HTTP server can be told."""

import msgspec

from ycrash_mcp.protocol.messages import MAX_MESSAGE_BYTES


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    path: str = "/mcp"
    api_key: str | None = None
    """Without one, the server will listen on loopback only."""
    allow_remote_origins: bool = False
    public_host: str | None = None
    """The name that a reverse proxy answers to. It is accepted in Host and Origin."""
    allowed_hosts: frozenset[str] = frozenset()
    """More such names. With any here, no other is accepted, even with the key."""
    max_sessions: int = 100
    session_idle_seconds: float = 1800
    session_prefix: str = ""
    keepalive_seconds: float = 15
    request_seconds: float = 20
    """For a request's head to arrive, and the longest pause in its body."""
    max_message_bytes: int = MAX_MESSAGE_BYTES
    max_buffered_bytes: int = 2 * MAX_MESSAGE_BYTES
    """For all bodies together, from their first byte to the end of their calls."""
