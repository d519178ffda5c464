import pytest

from tests.support.mcp_sockets import tcp_server


@pytest.fixture(scope="module")
def server():
    with tcp_server("--toolsets", "reasoning", env={"YCRASH_MCP_TCP_ALLOW_INSECURE": "true"}) as listening:
        yield listening


@pytest.fixture
def client(server):
    """A new connection, and so a client that has no steps yet."""
    with server.client() as connected:
        yield connected
