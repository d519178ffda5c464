"""The echo example on the official Python SDK, in its fastest form: no thread, no log, no event stream."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("echo", log_level="ERROR")


@server.tool(structured_output=False)
async def echo(text: str) -> str:
    """Returns the text that it is given."""
    return text


if len(sys.argv) > 1:
    server.run("streamable-http", port=int(sys.argv[1]), json_response=True)
else:
    server.run()
