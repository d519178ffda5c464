import pytest

from tests.support import mcp_sample


@pytest.fixture
def server():
    return mcp_sample.build()
