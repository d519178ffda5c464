"""A server with one tool. `echo.py` speaks stdio, and `echo.py PORT` speaks HTTP on loopback."""

import sys

import anyio

from transports import http, stdio
from ycrash_mcp.protocol import Server

server = Server("echo", "1.0")


@server.tool(input_schema={"type": "object", "properties": {"text": {"type": "string"}}})
async def echo(context, arguments):
    """Returns the text that it is given."""
    return arguments.get("text", "")


if len(sys.argv) > 1:
    anyio.run(http.serve, server, int(sys.argv[1]))
else:
    anyio.run(stdio.serve, server)
