"""Clients of a server that has live toolsets on."""

import json
from contextlib import contextmanager

from tests.support.mcp import stdio_server
from tests.support.mcp_sockets import tcp_server

WAYS = ("stdio", "bridge")


@contextmanager
def live_client(way="stdio", toolsets="jvm", env=None):
    """`client.server` is the process that does the work."""
    if way == "stdio":
        with stdio_server("--toolsets", toolsets, env=env) as client:
            client.server = client.process
            yield client
        return
    with (
        tcp_server("--toolsets", toolsets, env=env) as server,
        stdio_server("bridge", env={"MCP_HOST": "127.0.0.1", "MCP_PORT": server.port}) as client,
    ):
        client.server = server.process
        yield client


def read(client, uri):
    """A resource's JSON, or its text if it is plain."""
    (contents,) = client.request("resources/read", {"uri": uri})["contents"]
    return json.loads(contents["text"]) if contents["mimeType"] == "application/json" else contents["text"]
