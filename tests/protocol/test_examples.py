import json
import re
import socket
import sys

import pytest

from tests.support.mcp import LEGACY, MODERN, encoded, spawned, stdio_server, text_of, wait_until
from tests.support.mcp_sockets import free_port, http_client, wait_for_port
from tests.support.needs import ROOT

EXAMPLES = ROOT / "docs" / "examples"
ECHO = [sys.executable, EXAMPLES / "echo.py"]


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_echo_speaks_stdio(revision):
    with stdio_server(command=ECHO, revision=revision) as client:
        assert [text_of(client.call("echo", text=text)) for text in ("hi", "")] == ["hi", ""]


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_echo_speaks_http_when_given_a_port(revision):
    port = free_port()
    with spawned([*ECHO, port]) as process:
        wait_for_port(port, process)
        with http_client(f"http://127.0.0.1:{port}/mcp", revision=revision) as client:
            assert text_of(client.call("echo", text="hi")) == "hi"


def test_the_custom_transport_carries_a_call(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "socket"
    call = encoded({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "transport"}})
    with (
        spawned([sys.executable, EXAMPLES / "custom_transport.py", path]),
        socket.socket(socket.AF_UNIX) as link,
    ):
        wait_until(lambda: link.connect_ex(str(path)) == 0)
        link.sendall(len(call).to_bytes(4) + call)
        with link.makefile("rb") as file:
            assert text_of(json.loads(file.read(int.from_bytes(file.read(4))))["result"]) == "unix"


def test_the_code_in_the_manual_runs_as_one_server(tmp_path):
    first, *others = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "library.md").read_text(), re.DOTALL)
    opening, run = first.rstrip().rsplit("\n", 1)
    script = tmp_path / "manual.py"
    script.write_text("\n".join([opening, *others, run]))
    with stdio_server(command=[sys.executable, script], capabilities={"elicitation": {}}) as client:
        assert text_of(client.call("echo", text="hi")) == "hi"
        assert (
            '"field":"age"'
            in client.request("resources/read", {"uri": "app://users/7?field=age"})["contents"][0]["text"]
        )
        assert "7" in str(
            client.request("prompts/get", {"name": "greet", "arguments": {"id": "7"}})["messages"]
        )
        request_id = client.start("tools/call", {"name": "wipe"})
        client.send(
            {
                "jsonrpc": "2.0",
                "id": client.notification("elicitation/create")["id"],
                "result": {"action": "decline"},
            }
        )
        assert text_of(client.result(request_id)) == "Kept."
