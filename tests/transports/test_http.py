"""The endpoint's rules: who is admitted, sessions, eras and statuses."""

import time

import anyio
import httpx
import pytest

from tests.support import mcp_sample
from tests.support.mcp import LEGACY, MODERN, RpcFailure, text_of
from tests.support.mcp_sockets import KEY, HttpClient, http_server, post_headers
from transports import http
from transports.listener import bind

INITIALIZE = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": LEGACY}}
PING = {"jsonrpc": "2.0", "id": 2, "method": "ping"}
web = httpx.Client(
    verify=False, trust_env=False, timeout=60, limits=httpx.Limits(max_keepalive_connections=0)
)


def sample(key=KEY, **options):
    return http_server(command=mcp_sample.COMMAND, key=key, env=mcp_sample.options(**options))


@pytest.fixture(scope="module")
def server():
    with sample(keepalive_seconds=0.05, public_host="mcp.example.com") as running:
        yield running


def post(server, message, headers=None, revision=LEGACY):
    """A header given as None is left out."""
    headers = post_headers(message, revision, server.key) | (headers or {})
    return web.post(server.url, json=message, headers={k: v for k, v in headers.items() if v is not None})


def session(server):
    return {"Mcp-Session-Id": post(server, INITIALIZE).headers["Mcp-Session-Id"]}


def modern(method, params=None):
    return HttpClient("", revision=MODERN).message(method, params)


@pytest.mark.parametrize(("headers", "status"), [
    ({}, 200),
    ({"Authorization": f"bearer  {KEY}"}, 200),
    ({"Authorization": None, "X-Mcp-Api-Key": KEY}, 200),
    ({"Authorization": "Basic cHJveHk6cHJveHk=", "X-Mcp-Api-Key": KEY}, 200),
    ({"Authorization": None}, 401),
    ({"Authorization": KEY}, 401),
    ({"Authorization": f"Bearer {KEY}x"}, 401),
    ({"Authorization": b"Bearer \xe9"}, 401),
    ({"Authorization": None, "X-Mcp-Api-Key": f"Bearer {KEY}"}, 401),
    ({"Origin": "http://localhost:6274"}, 200),
    ({"Origin": "http://[::1]"}, 200),
    ({"Origin": "https://mcp.example.com"}, 200),
    ({"Origin": "https://evil.example"}, 403),
    ({"Origin": "http://localhost.evil.example"}, 403),
    ({"Origin": "http://evil.example@localhost"}, 403),
    ({"Origin": "null"}, 403),
    ({"Host": "any-proxy.example"}, 200),
    ({"Content-Type": "application/JSON; charset=utf-8"}, 200),
    ({"Content-Type": "text/plain"}, 415),
    ({"Content-Encoding": "gzip"}, 415),
    ({"Accept": "text/html"}, 406),
    ({"Accept": "application/json;q=0"}, 406),
    ({"MCP-Protocol-Version": None}, 200),
    ({"MCP-Protocol-Version": MODERN}, 200),
    ({"Mcp-Session-Id": "stale"}, 200),
])  # fmt: skip
def test_the_headers_decide_whether_a_request_is_served(server, headers, status):
    response = post(server, INITIALIZE, headers)
    assert response.status_code == status
    assert ("result" in response.json()) == ("Mcp-Session-Id" in response.headers) == (status == 200)
    assert KEY not in response.text


@pytest.mark.parametrize(
    "options", [{"key": None, "public_host": "proxy.example"}, {"allowed_hosts": ["Proxy.example"]}]
)
def test_host_is_checked_without_a_key_or_with_a_list_of_names(options):
    hosts = {"localhost:1": 200, "127.0.0.1": 200, "[::1]:80": 200, "proxy.example": 200, "evil.example": 421}
    with sample(**options) as server:
        assert {host: post(server, INITIALIZE, {"Host": host}).status_code for host in hosts} == hosts


@pytest.mark.parametrize("key", [KEY, None])
def test_a_remote_page_may_read_answers_only_where_a_key_is_needed(key):
    origin = {"Origin": "https://app.example"}
    with sample(key, allow_remote_origins=True) as server:
        asked = web.options(server.url, headers=origin | {"Access-Control-Request-Headers": "authorization"})
        posted = post(server, INITIALIZE, origin)
    assert (asked.status_code, posted.status_code) == (204, 200)
    assert asked.headers["Access-Control-Allow-Headers"] == "authorization"
    for response in (asked, posted):
        assert response.headers.get("Access-Control-Allow-Origin") == (key and origin["Origin"])


def test_a_server_without_a_key_refuses_to_listen_beyond_loopback():
    async def serve():
        with bind("0.0.0.0", 0) as everywhere:
            await http.HttpServer(mcp_sample.build(), http.Settings()).serve(everywhere)

    with pytest.raises(ValueError, match="loopback"):
        anyio.run(serve)


@pytest.mark.parametrize(("accept", "kind"), [
    ("application/json", "application/json"), ("*/*", "application/json"), ("", "application/json"),
    ("text/event-stream", "text/event-stream"), ("text/event-stream, application/json", "application/json"),
])  # fmt: skip
def test_the_answer_has_a_type_that_the_client_accepts(server, accept, kind):
    response = post(server, INITIALIZE, {"Accept": accept})
    assert response.headers["Content-Type"] == kind and '"serverInfo"' in response.text


def test_a_client_that_takes_only_json_gets_just_the_result_of_a_talkative_call(server):
    call = PING | {"method": "tools/call", "params": {"name": "chatter", "_meta": {"progressToken": 1}}}
    assert (
        text_of(post(server, call, session(server) | {"Accept": "application/json"}).json()["result"])
        == "done"
    )


def test_a_long_call_is_kept_alive(server, gate):
    message = modern("tools/call", gate.call)
    with web.stream("POST", server.url, json=message, headers=post_headers(message, MODERN, KEY)) as response:
        assert response.headers["X-Accel-Buffering"] == "no"
        lines = filter(None, response.iter_lines())
        assert [next(lines), next(lines)] == [": keepalive"] * 2
        post(server, modern("tools/call", gate.call | {"name": "release"}), revision=MODERN)
        assert "released" in list(lines)[-1]


def test_a_session_is_needed_and_ends_with_delete(server):
    headers = session(server)
    assert post(server, PING).status_code == 400
    assert post(server, PING, {"Mcp-Session-Id": "unknown"}).status_code == 404
    assert post(server, PING, headers | {"MCP-Protocol-Version": "1999-01-01"}).status_code == 400
    accepted = post(server, {"jsonrpc": "2.0", "method": "notifications/initialized"}, headers)
    assert (accepted.status_code, accepted.content) == (202, b"")
    assert post(server, PING | {"method": "no/such"}, headers).status_code == 200
    deletions = [web.delete(server.url, headers=headers | {"X-Mcp-Api-Key": key}) for key in ("?", KEY, KEY)]
    assert [each.status_code for each in deletions] == [401, 200, 404]
    assert post(server, PING, headers).status_code == 404


def test_delete_cancels_the_calls_of_its_session(server, gate):
    with server.client() as client, server.client() as observer:
        request_id = gate.hold(client)
        web.delete(server.url, headers={"Mcp-Session-Id": client.session_id, "X-Mcp-Api-Key": KEY})
        with pytest.raises(RpcFailure, match="session has ended"):
            client.result(request_id)
        assert gate.history(observer) == {"started": 1, "cancelled": 1}


def test_a_second_get_stream_replaces_the_first(server):
    with server.client() as client:
        headers = post_headers({}, LEGACY, KEY) | {"Mcp-Session-Id": client.session_id}
        assert web.get(server.url, headers=headers | {"Accept": "application/json"}).status_code == 406
        with web.stream("GET", server.url, headers=headers) as first:
            client.listen()
            client.call("change")
            assert client.notification("notifications/tools/list_changed")
            assert b"data:" not in first.read()


def test_a_batch_is_answered_as_one_in_the_revision_that_has_them(server):
    opened = post(server, INITIALIZE | {"params": {"protocolVersion": "2025-03-26"}})
    headers = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
    answers = post(server, [PING, PING | {"id": 3}], headers, revision=None).json()
    assert [each["id"] for each in answers] == [2, 3]


def test_at_the_cap_the_longest_idle_session_gives_way_but_never_a_busy_one(gate):
    with (
        sample(max_sessions=3) as server,
        server.client(revision=MODERN) as observer,
        server.client() as busy,
    ):
        gate.hold(busy, observer)
        used, idle = session(server), session(server)
        post(server, PING, used)
        with server.client() as second:
            assert [post(server, PING, each).status_code for each in (used, idle)] == [200, 404]
            gate.hold(second, observer)
            with server.client() as third:
                gate.hold(third, observer)
                refused = post(server, INITIALIZE)
                assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
                gate.release(observer)
                assert busy.request("ping") == {}


def test_an_idle_session_expires_but_a_busy_one_does_not(gate):
    with (
        sample(session_idle_seconds=2) as server,
        server.client(revision=MODERN) as observer,
        server.client() as busy,
    ):
        request_id = gate.hold(busy, observer)
        idle = session(server)
        time.sleep(2.1)
        assert post(server, PING, idle).status_code == 404
        gate.release(observer)
        assert text_of(busy.result(request_id)) == "released"


@pytest.mark.parametrize(("message", "headers", "status", "code"), [
    (modern("tools/list"), {"Mcp-Session-Id": "ignored"}, 200, None),
    (modern("tools/call", {"name": "écho"}), {}, 200, -32602),
    (modern("resources/read", {"uri": "app://absent"}), {}, 200, -32602),
    (modern("ping"), {}, 404, -32601),
    (PING, {}, 400, -32602),
    (modern("tools/list"), {"Mcp-Method": None}, 400, -32020),
    (modern("tools/list"), {"MCP-Protocol-Version": LEGACY}, 400, -32020),
    (modern("tools/call", {"name": "echo"}), {"Mcp-Name": "Echo"}, 400, -32020),
    (modern("tools/call", {"name": "echo"}), {"Mcp-Name": "=?base64?!?="}, 400, -32020),
    (modern("tools/call", {"name": "interview"}), {}, 400, -32021),
    (modern("tools/list", {"_meta": {"io.modelcontextprotocol/protocolVersion": "2099-01-01"}}),
     {"MCP-Protocol-Version": "2099-01-01"}, 400, -32022),
])  # fmt: skip
def test_a_modern_outcome_has_its_own_status(server, message, headers, status, code):
    response = post(server, message, headers, MODERN)
    assert (response.status_code, response.json().get("error", {}).get("code")) == (status, code)
    assert "Mcp-Session-Id" not in response.headers


@pytest.mark.parametrize(("method", "path", "key", "status"), [
    ("GET", "/open/a?b=c", "", 200), ("HEAD", "/open/a", "", 200), ("GET", "/open/", "", 404),
    ("GET", "/open/a/b", "", 404), ("POST", "/open/a", "", 405), ("GET", "/open/broken", "", 500),
    ("GET", "/closed/a", "", 401), ("GET", "/closed/a", KEY, 200), ("GET", "/", KEY, 404),
    ("PUT", "/mcp", KEY, 405), ("GET", "/mcp/", "", 401),
])  # fmt: skip
def test_pages_stand_beside_the_endpoint(server, method, path, key, status):
    response = web.request(method, server.base_url + path, headers={"X-Mcp-Api-Key": key})
    assert response.status_code == status and "secret" not in response.text
    if status == 200:
        assert response.text == ("" if method == "HEAD" else "a")
