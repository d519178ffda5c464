"""The shipped nginx configuration, with two replicas on loopback behind it."""

import json
import re
import ssl
import subprocess
import threading
from collections import deque
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.support.mcp import LEGACY, MODERN, Client, spawned
from tests.support.mcp_sockets import KEY, free_port, http_server, post_headers, wait_for_port
from tests.support.needs import ROOT, program
from tests.support.product import SAMPLES, STEP, THREAD_DUMP, answer, finding_ids
from tests.support.web import serving
from tests.support.ycrash import PASSWORD, self_signed, stand_in

MAIN_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http {
    access_log off; client_body_temp_path body; proxy_temp_path proxy;
    fastcgi_temp_path proxy; uwsgi_temp_path proxy; scgi_temp_path proxy;
    include site.conf;
}
"""
ADDRESSES = [f"127.0.0.{number}" for number in range(1, 21)]
"""nginx spreads clients by address."""


class ProxiedClient(Client):
    def __init__(self, http, **options):
        super().__init__(**options)
        self.http = http
        self._inbox = deque()

    def streamed(self, message):
        with self.http.stream(
            "POST", "/mcp", json=message, headers=post_headers(message, self.revision, KEY)
        ) as reply:
            reply.raise_for_status()
            if "Mcp-Session-Id" in reply.headers:
                self.http.headers["Mcp-Session-Id"] = reply.headers["Mcp-Session-Id"]
            yield from (json.loads(line.removeprefix("data:")) for line in reply.iter_lines() if "{" in line)

    def send(self, message):
        self._inbox += self.streamed(message)

    def receive(self):
        return self._inbox.popleft()

    @property
    def replica(self):
        return self.http.headers["Mcp-Session-Id"].partition(".")[0]


class Site:
    def __init__(self, folder, stack, env):
        self._stack = stack
        port, certificate = free_port(), self_signed(folder)
        self.url, self.tls = f"https://127.0.0.1:{port}", ssl.create_default_context(cafile=certificate)
        env |= {"YCRASH_MCP_HTTP_PUBLIC_URL": self.url, "YCRASH_MCP_DATA_DIR": folder / "shared"}
        self.replicas = {
            name: stack.enter_context(http_server("--allow", SAMPLES, env=env | {"YCRASH_MCP_REPLICA": name}))
            for name in "ab"
        }
        site = (ROOT / "deploy" / "nginx.conf").read_text().replace("listen 443", f"listen 127.0.0.1:{port}")
        site = re.sub(r":808([12])\b", lambda found: f":{self.replicas['ab'[int(found[1]) - 1]].port}", site)
        (folder / "site.conf").write_text(re.sub(r"/etc/ssl/\S+\.pem", str(certificate), site))
        (folder / "nginx.conf").write_text(MAIN_CONFIGURATION)
        nginx = [program("nginx"), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
        wait_for_port(port, stack.enter_context(spawned(nginx)))

    def http(self, address="127.0.0.1"):
        transport = httpx.HTTPTransport(verify=self.tls, local_address=address)
        return self._stack.enter_context(httpx.Client(base_url=self.url, transport=transport, timeout=120))

    def client(self, address="127.0.0.1", revision=LEGACY):
        return ProxiedClient(self.http(address), revision=revision).greet()

    def client_of_each_replica(self):
        clients = {client.replica: client for client in map(self.client, ADDRESSES)}
        return clients["a"], clients["b"]


@contextmanager
def deployed(folder, **env):
    with ExitStack() as stack:
        yield Site(folder, stack, env)


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_both_eras_get_a_diagnosis_and_a_link_that_opens(tmp_path, revision):
    with deployed(tmp_path) as site:
        padded = THREAD_DUMP.read_text() + "application output\n" * 300_000
        result = answer(site.client(revision=revision), "analyzeThreadDump", textContent=padded)
        assert "deadlock" in finding_ids(result)
        assert result["webReport"].startswith(f"{site.url}/reports/")
        assert result["reportId"] in site.http().get(result["webReport"]).text
        assert [site.http().get(path).status_code for path in ("/ready", "/metrics", "/mcp")] == [
            200,
            404,
            401,
        ]


def test_a_session_follows_its_id_from_any_address(tmp_path):
    with deployed(tmp_path) as site:
        for client in site.client_of_each_replica():
            session = client.http.headers["Mcp-Session-Id"]
            for address in ADDRESSES:
                client.http = site.http(address)
                client.http.headers["Mcp-Session-Id"] = session
                assert client.request("ping") == {}


def test_handles_reach_their_owner_from_any_address(tmp_path):
    with (
        stand_in() as ycrash,
        deployed(tmp_path, **ycrash.bearer_mode(SAMPLES), YCRASH_MCP_TOOLSETS="analysis,reasoning") as site,
    ):
        clients = [site.client(address, MODERN) for address in ADDRESSES]
        signed_in = clients[0].call("generateLdapToken", username="ann", password=PASSWORD)
        handle = json.loads(signed_in["content"][0]["text"])["tokenHandle"]
        chain = {}
        for number, client in enumerate(clients, 1):
            client.call("analyzeThreadDump", filePath=str(THREAD_DUMP), tokenHandle=handle)
            reply = client.call("crash", STEP | {"step_number": number, "estimated_total": 20} | chain)
            progress = json.loads(reply["content"][0]["text"])
            assert progress["total_steps"] == number
            chain = {"chain_id": progress["chain_id"]}
        assert sum(request.path == "/fastthread-api" for request in ycrash.requests) == len(clients)


def test_progress_passes_nginx_while_the_call_still_runs(tmp_path):
    seen = threading.Event()
    pages = {"/dump": lambda: seen.wait(120) and (200, {}, THREAD_DUMP.read_bytes())}
    with serving(pages) as web, deployed(tmp_path, YCRASH_MCP_LOCATION_HOSTS="127.0.0.1") as site:
        client = site.client()
        call = {"name": "analyzeThreadDump", "arguments": {"location": f"{web.url}/dump"}}
        messages = client.streamed(client.message("tools/call", call | {"_meta": {"progressToken": 1}}))
        assert next(messages)["method"] == "notifications/progress"
        seen.set()
        assert list(messages)[-1]["result"]["structuredContent"]["isProblem"]


def test_after_a_replica_is_killed_its_reports_open_and_its_clients_start_again(tmp_path):
    with deployed(tmp_path) as site:
        orphan, other = site.client_of_each_replica()
        result = answer(orphan, "analyzeThreadDump", filePath=THREAD_DUMP)
        site.replicas["a"].process.kill()
        site.replicas["a"].process.wait()
        assert answer(other, "queryReport", reportId=result["reportId"]) == result
        assert orphan.http.get(result["webReport"]).status_code == 200
        with pytest.raises(httpx.HTTPStatusError, match="404"):
            orphan.request("ping")
        del orphan.http.headers["Mcp-Session-Id"]
        assert orphan.greet().replica == "b"
        for client in (orphan, *(site.client(address, MODERN) for address in ADDRESSES)):
            assert answer(client, "queryReport", reportId=result["reportId"], view="locks")["rows"]


def test_systemd_accepts_the_unit(tmp_path):
    unit = (
        (ROOT / "deploy" / "ycrash-mcp@.service")
        .read_text()
        .replace("/opt/ycrash-mcp/bin/ycrash-mcp", "/bin/true")
    )
    (tmp_path / "ycrash-mcp@a.service").write_text(unit)
    verify = [program("systemd-analyze"), "verify", tmp_path / "ycrash-mcp@a.service"]
    done = subprocess.run(verify, capture_output=True, text=True)
    assert (done.returncode, "ycrash-mcp@a" in done.stderr) == (0, False), done.stderr
