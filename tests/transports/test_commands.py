"""`ycrash-mcp http`, `tcp` and `bridge`, as an operator starts them."""

import json
import os
import re
import subprocess

import pytest
import requests

from tests.support import needs
from tests.support.mcp import LEGACY, MODERN, YCRASH_MCP, encoded, text_of
from tests.support.mcp_sockets import KEY, http_server, post_headers, tcp_server

SAMPLES = needs.ROOT / "samples"
DEADLOCK = {"filePath": str(SAMPLES / "deadlock.txt")}
INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": LEGACY}}


@pytest.fixture(scope="module")
def server():
    with http_server("--allow", SAMPLES) as running:
        yield running


def test_curl_can_initialize_and_call_with_no_step_between(server):
    def curl(message, *headers):
        lines = ["Content-Type: application/json", "Accept: application/json", f"Authorization: Bearer {KEY}"]
        options = [
            word for line in (*lines, f"MCP-Protocol-Version: {LEGACY}", *headers) for word in ("-H", line)
        ]
        command = [needs.program("curl"), "-si", "-X", "POST", server.url, *options, "-d", encoded(message)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n", 1)

    session = re.search(r"^Mcp-Session-Id: .*$", curl(INITIALIZE)[0], re.MULTILINE)[0]
    call = INITIALIZE | {
        "method": "tools/call",
        "params": {"name": "analyzeThreadDump", "arguments": DEADLOCK},
    }
    assert json.loads(text_of(json.loads(curl(call, session)[1])["result"]))["isProblem"]


def test_the_endpoints_are_logged_and_the_probes_need_no_key(server):
    for path, label in [("/health", "Health: "), ("/ready", "Ready:  ")]:
        assert requests.get(server.base_url + path).json()["status"] in ("ok", "ready")
        assert label + server.base_url + path in server.process.stderr_text()
    assert KEY not in server.process.stderr_text()


def test_a_report_opens_by_its_link_alone_and_nothing_lists_reports(server):
    with server.client(revision=MODERN) as client:
        link = client.call("analyzeThreadDump", DEADLOCK)["structuredContent"]["webReport"]
    page = requests.get(link)
    assert link.startswith(server.base_url) and "deadlock" in page.text.lower()
    assert "Content-Security-Policy" in page.headers
    for path in ("/reports", "/reports/", "/reports/..%2f..", "/reports/" + "a" * 32):
        assert requests.get(server.base_url + path).status_code == 404


def test_metrics_need_the_key_and_count_sessions(server):
    assert requests.get(f"{server.base_url}/metrics").status_code == 401
    with server.client():
        text = requests.get(f"{server.base_url}/metrics", headers={"X-Mcp-Api-Key": KEY}).text
    assert len(re.findall(r"^ycrash_mcp_http_(?:sessions|connections) [1-9]", text, re.MULTILINE)) == 2


def test_behind_a_proxy_links_use_the_public_address_and_sessions_name_their_replica():
    env = {
        "YCRASH_MCP_HTTP_PUBLIC_URL": "https://mcp.example.com/jvm/",
        "YCRASH_MCP_HTTP_PATH": "/v1/mcp",
        "YCRASH_MCP_REPLICA": "b",
    }
    with http_server("--allow", SAMPLES, env=env, key=None) as server, server.client() as client:
        link = client.call("analyzeThreadDump", DEADLOCK)["structuredContent"]["webReport"]
        proxied = post_headers(INITIALIZE, LEGACY) | {
            "Host": "mcp.example.com",
            "Origin": "https://mcp.example.com",
        }
        assert requests.post(f"{server.base_url}/v1/mcp", json=INITIALIZE, headers=proxied).status_code == 200
    assert link.startswith("https://mcp.example.com/jvm/reports/")
    assert re.fullmatch(r"b\.[0-9a-f]{32}", client.session_id)


@pytest.mark.parametrize("start", [http_server, tcp_server])
def test_twenty_pasted_megabytes_reach_the_tool(start):
    dump = (SAMPLES / "deadlock.txt").read_text() + ("x" * 199 + "\n") * 100_000
    with start("--allow", SAMPLES) as server, server.client() as client:
        assert client.call("analyzeThreadDump", textContent=dump)["structuredContent"]["isProblem"]


def refusal(*arguments, **variables):
    env = os.environ | {
        "YCRASH_FILEPATH_ALLOWLIST": str(SAMPLES),
        "YCRASH_MCP_HTTP_PORT": "0",
        "YCRASH_MCP_TCP_PORT": "0",
    }
    run = subprocess.run(
        [*YCRASH_MCP, *arguments], env=env | variables, capture_output=True, text=True, timeout=60, input=""
    )
    assert (run.returncode, run.stderr.count("\n")) == (2, 1), run.stderr
    return run.stderr


@pytest.mark.parametrize(("command", "name", "value"), [
    ("http", "YCRASH_MCP_HTTP_API_KEY", " "),
    ("http", "YCRASH_MCP_HTTP_PORT", "70000"),
    ("http", "YCRASH_MCP_HTTP_PATH", "/health"),
    ("http", "YCRASH_MCP_HTTP_PUBLIC_URL", "mcp.example.com"),
    ("http", "YCRASH_MCP_HTTP_ALLOWED_HOSTS", "https://a.example"),
    ("http", "YCRASH_MCP_HTTP_MAX_SESSIONS", "0"),
    ("http", "YCRASH_MCP_HTTP_ALLOW_REMOTE", "maybe"),
    ("tcp", "YCRASH_MCP_TCP_PORT", "http"),
    ("bridge", "MCP_PORT", "0"),
    ("bridge", "MCP_RECONNECT_MIN_DELAY", "soon"),
])  # fmt: skip
def test_a_bad_setting_stops_the_start_and_is_named(command, name, value):
    assert name in refusal(command, **{"YCRASH_MCP_HTTP_API_KEY": KEY, name: value})


@pytest.mark.parametrize("command", ["http", "tcp"])
def test_insecure_mode_never_applies_beyond_loopback(command):
    prefix = f"YCRASH_MCP_{command.upper()}"
    assert f"{prefix}_API_KEY" in refusal(
        command, "--host", "0.0.0.0", **{f"{prefix}_ALLOW_INSECURE": "true"}
    )


def test_a_port_in_use_is_explained(server):
    assert "in use" in refusal("tcp", "--port", str(server.port))
