"""Each configuration and call that the vendor's guide shows, with our command and the stand-in's address."""

import hashlib
import json
import re
import subprocess
import sys

import pytest
import requests
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.support import needs
from tests.support.mcp import LEGACY, spawned, stdio_server, text_of
from tests.support.mcp_sockets import KEY, Listening, free_port
from tests.support.product import command, printed_json
from tests.support.ycrash import API_KEY, ENDPOINTS, PASSWORD, UNIT, jwt

FOUR_TOOLS = [*ENDPOINTS, "generateLdapToken"]
SERVER = [sys.executable, "-m", "ycrash_mcp"]
GREETING = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": {"name": "my-app", "version": "1.0"}}
HTTP_CALLS = [
    ("analyzeGcLog", "gc.log", {"graphs": "true"}),
    ("analyzeThreadDump", "td.txt", {"appName": "checkout"}),
    ("analyzeHeapDump", "heap.hprof", {"fileName": "oom-sample"}),
]


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def assert_analysed(ycrash, text, tool, path):
    request, content = ycrash.requests[-1], path.read_bytes()
    assert (request.method, request.path) == ("POST", ENDPOINTS[tool])
    assert request.digest == hashlib.sha256(content).hexdigest()
    assert request.headers["Content-Length"] == str(len(content))
    assert request.headers["Content-Type"] == "text"
    assert json.loads(text)["webReport"].endswith(request.digest)


@pytest.fixture(scope="module")
def http(shared_stand_in, uploads):
    variables = shared_stand_in.key_mode(uploads) | {
        "YCRASH_MCP_HTTP_API_KEY": KEY,
        "YCRASH_MCP_HTTP_HOST": "127.0.0.1",
        "YCRASH_MCP_HTTP_PORT": free_port(),
        "YCRASH_MCP_HTTP_PATH": "/mcp",
    }
    with spawned([*SERVER, "http"], variables) as process:
        yield Listening(process, KEY)


@pytest.mark.parametrize("mode", ["key", "key, any folder", "key, two folders", "token", "sign-in"])
def test_each_stdio_configuration_lists_four_tools_and_analyses(ycrash, uploads, tmp_path, mode):
    variables = {
        "key": ycrash.key_mode(uploads),
        "key, any folder": ycrash.key_mode("*"),
        "key, two folders": ycrash.key_mode(f"{tmp_path},{uploads}"),
        "token": ycrash.bearer_mode(uploads, jwt("service")),
        "sign-in": ycrash.bearer_mode(uploads),
    }[mode]
    with stdio_server(env=variables) as client:
        assert [tool["name"] for tool in client.request("tools/list")["tools"]] == FOUR_TOOLS
        if mode == "sign-in":
            assert not client.call("generateLdapToken", username="jdoe", password=PASSWORD)["isError"]
        text = text_of(client.call("analyzeThreadDump", filePath=str(uploads / "td.txt")))
    assert_analysed(ycrash, text, "analyzeThreadDump", uploads / "td.txt")
    assert ycrash.requests[-1].query == ({"apiKey": API_KEY} if mode.startswith("key") else {"ou": UNIT})
    assert json.loads(text)["user"] == {"token": "service", "sign-in": "jdoe"}.get(mode)


@pytest.mark.parametrize(
    ("tool", "name", "options"),
    [
        ("analyzeThreadDump", "td.txt", {"appName": "checkout", "host": "prod-3"}),
        ("analyzeGcLog", "gc.log", {"graphs": "true", "fileName": "prod-gc"}),
        ("analyzeGcLog", "gc.log", {"graphs": "true", "appName": "payments"}),
        ("analyzeHeapDump", "heap.hprof", {"fileName": "oom-sample", "appName": "payments"}),
    ],
)
def test_a_file_is_uploaded_byte_for_byte_with_its_options(ycrash, client, uploads, tool, name, options):
    assert_analysed(
        ycrash, text_of(client.call(tool, options, filePath=str(uploads / name))), tool, uploads / name
    )
    assert options.items() < ycrash.requests[0].query.items()


def test_pasted_text_is_the_body(ycrash, client):
    log = "2024-01-01T10:00:00.123+0000: [GC (Allocation Failure) ...\r\né\n"
    assert not client.call("analyzeGcLog", textContent=log)["isError"]
    assert ycrash.requests[0].body == log.encode()


def test_a_location_is_passed_on_and_not_fetched(ycrash, client):
    location = f"{ycrash.url}/dumps/gc.log?X-Amz-Signature=a%2Fb&n=1+2#part"
    assert not client.call("analyzeGcLog", location=location)["isError"]
    (request,) = ycrash.requests
    assert (request.query, request.body) == ({"location": location, "apiKey": API_KEY}, b"")


@pytest.mark.anyio
async def test_the_official_sdk_calls_a_tool_over_stdio(ycrash, uploads):
    server = StdioServerParameters(command=SERVER[0], args=SERVER[1:], env=ycrash.key_mode(uploads))
    with open(uploads / "sdk.log", "w") as log:
        async with stdio_client(server, log) as (read, write), ClientSession(read, write) as session:
            await session.initialize()
            arguments = {"filePath": str(uploads / "gc.log"), "graphs": "true"}
            result = await session.call_tool("analyzeGcLog", arguments)
    assert_analysed(ycrash, result.content[0].text, "analyzeGcLog", uploads / "gc.log")


def curl(*words):
    command = [needs.program("curl"), "-s", "--noproxy", "*", *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("key_header", [f"Authorization: Bearer {KEY}", f"X-Mcp-Api-Key: {KEY}"])
def test_curl_opens_a_session_and_calls_each_tool(ycrash, http, uploads, key_header):
    def post(message, *more):
        headers = ["Content-Type: application/json", "Accept: application/json", key_header]
        headers += [f"MCP-Protocol-Version: {LEGACY}", *more]
        words = [word for header in headers for word in ("-H", header)]
        return curl("-i", "-X", "POST", http.url, *words, "-d", json.dumps(message)).split("\n\n", 1)

    session = re.search(r"(?im)^Mcp-Session-Id: .+$", post(rpc("initialize", GREETING))[0])[0]
    for tool, name, options in HTTP_CALLS:
        arguments = {"filePath": str(uploads / name)} | options
        _, body = post(rpc("tools/call", {"name": tool, "arguments": arguments}), session)
        assert_analysed(ycrash, text_of(json.loads(body)["result"]), tool, uploads / name)
        assert options.items() < ycrash.requests[-1].query.items()
        assert KEY not in str(ycrash.requests[-1].headers)


def test_the_probes_answer_without_a_key_and_tell_no_address(ycrash, http):
    assert json.loads(curl(f"{http.base_url}/health")) == {"status": "ok"}
    assert json.loads(curl(f"{http.base_url}/ready")) == {
        "status": "ready",
        "toolsets": ["analysis"],
        "engine": "ycrash",
        "authentication": "apiKey",
    }
    assert not ycrash.requests


def test_a_python_script_calls_a_tool_with_requests(ycrash, http, uploads):
    headers = {"Accept": "application/json", "Authorization": f"Bearer {KEY}", "MCP-Protocol-Version": LEGACY}
    opened = requests.post(http.url, headers=headers, json=rpc("initialize", GREETING))
    headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
    arguments = {"filePath": str(uploads / "td.txt"), "appName": "checkout"}
    message = rpc("tools/call", {"name": "analyzeThreadDump", "arguments": arguments})
    result = requests.post(http.url, headers=headers, json=message).json()["result"]
    assert_analysed(ycrash, text_of(result), "analyzeThreadDump", uploads / "td.txt")


@pytest.mark.parametrize("over", ["stdio", "http"])
def test_the_sample_client_lists_and_calls(ycrash, http, uploads, over):
    remote = {"YCRASH_MCP_HTTP_URL": http.url, "YCRASH_MCP_HTTP_API_KEY": KEY}
    variables = remote if over == "http" else ycrash.key_mode(uploads)
    listing = command("tools", env=variables).stdout
    assert all(name in listing for name in FOUR_TOOLS)
    arguments = json.dumps({"filePath": str(uploads / "gc.log"), "graphs": "true"})
    reply = printed_json("call", "analyzeGcLog", arguments, env=variables)
    assert_analysed(ycrash, json.dumps(reply), "analyzeGcLog", uploads / "gc.log")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"YCRASH_OU": UNIT}, "YCRASH_API_KEY and YCRASH_OU"),
        ({"YCRASH_BEARER_TOKEN": "planted"}, "YCRASH_API_KEY and YCRASH_BEARER_TOKEN"),
        ({"YCRASH_API_KEY": "", "YCRASH_BEARER_TOKEN": "planted"}, "without YCRASH_OU"),
        ({"YCRASH_API_KEY": "", "YCRASH_OU": UNIT, "YCRASH_BEARER_TOKEN": "planted\nx"}, "not a token"),
        ({"YCRASH_API_KEY": " "}, "without credentials"),
        ({"YCRASH_BASE_URL": ""}, "YCRASH_API_KEY is set, but YCRASH_BASE_URL is not"),
        ({"YCRASH_BASE_URL": "", "YCRASH_API_KEY": "", "YCRASH_OU": UNIT}, "YCRASH_OU is set, but"),
        ({"YCRASH_BASE_URL": "127.0.0.1:8080"}, "YCRASH_BASE_URL must be"),
        ({"YCRASH_BASE_URL": "http://user:planted@127.0.0.1"}, "YCRASH_BASE_URL must be"),
        ({"YCRASH_MCP_HEAP_BASE_URL": "http://127.0.0.1/?apiKey=planted"}, "YCRASH_MCP_HEAP_BASE_URL must"),
        ({"YCRASH_MCP_BASE_URL_ALLOWLIST": "*"}, "YCRASH_MCP_BASE_URL_ALLOWLIST must"),
        ({"YCRASH_FILEPATH_ALLOWLIST": ""}, "YCRASH_FILEPATH_ALLOWLIST is not set"),
        ({"YCRASH_FILEPATH_ALLOWLIST": "*,/tmp"}, "mixes *"),
        ({"YCRASH_FILEPATH_ALLOWLIST": "dumps"}, "relative path"),
        ({"YCRASH_MAX_FILE_BYTES": "100MB"}, "YCRASH_MAX_FILE_BYTES"),
        ({"YCRASH_MCP_LDAP_FORMAT": "soap"}, "json or form"),
    ],
)
def test_a_bad_setting_stops_the_start_and_quotes_no_secret(ycrash, uploads, changes, named):
    message = command(env=ycrash.key_mode(uploads) | changes, status=2).stderr
    assert named in message
    assert "planted" not in message


def test_listing_the_tools_loads_no_http_library(ycrash, uploads):
    with stdio_server(env=ycrash.key_mode(uploads) | {"PYTHONPROFILEIMPORTTIME": "1"}) as client:
        client.request("tools/list")
        imports = client.process.stderr_text()
    assert "ycrash_mcp.ycrash.client" in imports
    assert not re.search("httpx|truststore|jsonschema|numpy", imports)
