import json
import uuid

import pytest

from tests.support.mcp import text_of, wait_until


class Gate:
    """Holds calls to the sample server's `wait` tool, and tells what became of them."""

    def __init__(self):
        self.name = uuid.uuid4().hex
        self.call = {"name": "wait", "arguments": {"gate": self.name}}

    def hold(self, client, observer=None):
        """Starts a call and returns its id once it runs."""
        before = self.history(observer or client).get("started", 0)
        request_id = client.start("tools/call", self.call)
        self.await_count(observer or client, "started", before + 1)
        return request_id

    def release(self, client):
        client.call("release", gate=self.name)

    def history(self, client):
        return json.loads(text_of(client.call("history", gate=self.name)))

    def await_count(self, client, event, count=1):
        wait_until(lambda: self.history(client).get(event, 0) >= count)


@pytest.fixture
def gate():
    return Gate()
