import json
import signal
import socket
import subprocess

import pytest

from tests.support import mcp_sample
from tests.support.mcp import LineClient, spawned, stdio_server, text_of

CALLS = b"".join(
    b'{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"%s","arguments":%s}}%s' % line
    for line in [
        (1, b"wait", b'{"gate":"a","seconds":0.01}', b"\r\n\r\n"),
        (2, b"wait", b'{"gate":"never"}', b"\n"),
        (3, b"echo", b'{"text":"x","times":3000000}', b""),
    ]
)


def answered(output):
    return {each["id"]: len(text_of(each["result"])) for each in map(json.loads, output.splitlines())}


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_quick_calls_are_answered_after_the_input_has_ended_and_slow_ones_are_not_awaited(mark):
    finished = subprocess.run(mcp_sample.COMMAND, input=mark + CALLS, capture_output=True, timeout=60)
    assert (finished.returncode, finished.stderr) == (0, b"")
    assert answered(finished.stdout) == {1: len("released"), 3: 3_000_000}


def test_input_and_output_may_be_files(tmp_path):
    (tmp_path / "in").write_bytes(CALLS)
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        subprocess.run(mcp_sample.COMMAND, stdin=source, stdout=sink, check=True, timeout=60)
    assert answered((tmp_path / "out").read_bytes()) == {1: len("released"), 3: 3_000_000}


def test_input_and_output_may_be_one_socket():
    ours, theirs = socket.socketpair()
    with ours, theirs, spawned(mcp_sample.COMMAND, stdin=theirs, stdout=theirs), ours.makefile("rwb") as file:
        assert text_of(LineClient(file, file).greet().call("echo", text="hi")) == "hi"


def test_neither_a_print_nor_a_child_process_reaches_the_wire():
    with stdio_server(command=mcp_sample.COMMAND) as client:
        assert text_of(client.call("misbehave")) == "done"
        client.writer.close()
        assert client.receive() is None
        client.process.wait(60)
        assert {"a stray print", "a child read ''"} <= set(client.process.stderr_text().splitlines())


def test_a_question_fails_at_once_when_the_input_ends():
    with stdio_server(command=mcp_sample.COMMAND, capabilities={"elicitation": {}}) as client:
        request_id = client.start("tools/call", {"name": "interview"})
        client.notification("elicitation/create")
        client.writer.close()
        assert "no answer" in text_of(client.result(request_id))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_counts_as_the_end_of_the_input(gate, number):
    with stdio_server(command=mcp_sample.COMMAND) as client:
        gate.hold(client)
        client.process.send_signal(number)
        assert (client.process.wait(60), client.process.stderr_text()) == (0, "")


def test_a_plain_call_loads_no_heavy_module():
    with stdio_server(command=mcp_sample.COMMAND, env={"PYTHONPROFILEIMPORTTIME": "1"}) as client:
        client.request("tools/list")
        client.call("measure", text="abc")
        assert "jsonschema" not in client.process.stderr_text()
        assert client.call("measure", text=["abc"])["isError"]
        assert "jsonschema" in client.process.stderr_text()
