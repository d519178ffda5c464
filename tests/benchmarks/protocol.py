"""The MCP library beside the official SDKs: start-up, idle memory, and echo calls over stdio and HTTP.

The servers take turns, round by round, so that a busy spell hits them alike, and each keeps its best round.
The clients are bare sockets and pipes, which cost far less than the servers that they measure.
"""

import itertools
import re
import selectors
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from tests.benchmarks.harness import YCRASH_MCP, report
from tests.support import node
from tests.support.mcp import LEGACY, MODERN, encoded, spawned, stdio_server
from tests.support.mcp_sockets import connect, free_port, http_client, post_bytes, post_headers, wait_for_port
from tests.support.needs import ROOT

PEERS = Path(__file__).with_name("peers")
OURS, PYTHON, TYPESCRIPT = "ours", "Python SDK", "TypeScript SDK"
ROUNDS = 7
ROUND_SECONDS = 0.7
CONNECTIONS = 16
TEXT = "a line of text to send back"
ECHO = {"name": "echo", "arguments": {"text": TEXT}}


def start_up(command, data):
    """Seconds from the spawn to the list of tools, and then the resident megabytes, children included."""
    started = time.perf_counter()
    with stdio_server(command=command, env={"YCRASH_MCP_DATA_DIR": data}) as client:
        assert client.request("tools/list")["tools"]
        seconds = time.perf_counter() - started
        time.sleep(0.5)
        process = psutil.Process(client.process.pid)
        return seconds, sum(each.memory_info().rss for each in [process, *process.children(True)]) / 1e6


def numbered(message):
    """The message as bytes, with a new id of the same length each time."""
    before, after = encoded(message | {"id": "ID"}).split(b'"ID"')
    return (b"%s%d%s" % (before, number, after) for number in itertools.count(10**8))


def rate(step):
    """`step()` makes some calls and returns their number."""
    started, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - started) < ROUND_SECONDS:
        calls += step()
    return calls / elapsed


@contextmanager
def stdio_calls(command, revision):
    with stdio_server(command=command, revision=revision) as client:
        requests, expected = numbered(client.message("tools/call", ECHO)), TEXT.encode()

        def step():
            client.send(next(requests))
            assert expected in client.reader.readline()
            return 1

        yield lambda: rate(step)


class Caller:
    """One connection, and in the legacy era one session, that calls again as soon as it has its answer."""

    def __init__(self, link, client):
        message = client.message("tools/call", ECHO)
        self.link, self.bodies, self.received = link, numbered(message), b""
        own = {"Host": client.url.netloc, "Content-Length": len(next(self.bodies))}
        own |= {"Mcp-Session-Id": client.session_id}
        self.head = post_bytes(b"", post_headers(message, client.revision) | own)

    def call(self):
        self.link.sendall(self.head + next(self.bodies))

    def read(self):
        """True once the whole answer has come."""
        data = self.link.recv(65536)
        assert data, "the server closed the connection"
        self.received += data
        head, _, body = self.received.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: (\d+)", head)
        if len(body) < int(length[1]) if length else not body.endswith(b"0\r\n\r\n"):
            return False
        assert TEXT.encode() in body, self.received
        self.received = b""
        return True


@contextmanager
def http_calls(command, revision):
    port = free_port()
    with ExitStack() as stack:
        wait_for_port(port, stack.enter_context(spawned([*command, port])))
        selector = stack.enter_context(selectors.DefaultSelector())
        callers = []
        for _ in range(CONNECTIONS):
            client = stack.enter_context(http_client(f"http://127.0.0.1:{port}/mcp", revision=revision))
            callers.append(Caller(stack.enter_context(connect(port)), client))
            selector.register(callers[-1].link, selectors.EVENT_READ, callers[-1])

        def answered():
            return [key.data for key, _ in selector.select() if key.data.read()]

        def measure():
            for caller in callers:
                caller.call()
            calls = rate(lambda: len([caller.call() for caller in answered()]))
            waiting = len(callers)
            while waiting:
                waiting -= len(answered())
            return calls

        yield measure


def best_rates(calls, commands, revision):
    with ExitStack() as stack:
        measures = {name: stack.enter_context(calls(command, revision)) for name, command in commands.items()}
        rounds = [{name: measure() for name, measure in measures.items()} for _ in range(ROUNDS)]
    return {name: max(each[name] for each in rounds) for name in commands}


def compare(what, figures, unit, target, less_is_better=False):
    report(what, ", ".join(f"{name} {figure:,.0f} {unit}" for name, figure in figures.items()))
    for peer in (PYTHON, TYPESCRIPT):
        ratio = figures[peer] / figures[OURS] if less_is_better else figures[OURS] / figures[peer]
        goal = f"{target}x" if peer == PYTHON else None
        report(f"  better than the {peer} by", f"{ratio:.1f}x", goal, ratio >= target)


def main():
    echoes = {
        OURS: [sys.executable, ROOT / "docs" / "examples" / "echo.py"],
        PYTHON: [sys.executable, PEERS / "python_mcp.py"],
        TYPESCRIPT: node.script(PEERS / "typescript_mcp.mjs"),
    }
    with tempfile.TemporaryDirectory() as data:
        commands = echoes | {OURS: [YCRASH_MCP, "--allow", data]}
        rounds = [
            {name: start_up(command, data) for name, command in commands.items()} for _ in range(ROUNDS)
        ]
    seconds = {name: min(each[name][0] for each in rounds) * 1000 for name in commands}
    compare("spawn to tools/list (ours with the analysis tools)", seconds, "ms", 4, less_is_better=True)
    memory = {name: min(each[name][1] for each in rounds) for name in commands}
    compare("idle memory", memory, "MB", 2, less_is_better=True)
    for revision in (LEGACY, MODERN):
        compare(
            f"sequential stdio echo calls, {revision}", best_rates(stdio_calls, echoes, revision), "/s", 6
        )
    for revision in (LEGACY, MODERN):
        rates = best_rates(http_calls, echoes, revision)
        compare(f"HTTP echo calls on {CONNECTIONS} connections, {revision}", rates, "/s", 2.5)


if __name__ == "__main__":
    main()
