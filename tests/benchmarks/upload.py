"""A 1 GB upload to a stand-in yCrash: the server's memory, its pings meanwhile, and its time beside curl's.

The upload is each server's first call, so the memory includes loading the HTTP and TLS libraries.
"""

import hashlib
import os
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psutil

from tests.benchmarks.harness import YCRASH_MCP, report
from tests.support.mcp import stdio_server, text_of
from tests.support.mcp_sockets import http_server
from tests.support.ycrash import API_KEY, self_signed, stand_in

SIZE = 1 << 30


def write_dump(path):
    block, digest = b"JAVA PROFILE 1.0.2\0".ljust(64) + os.urandom((1 << 20) - 64), hashlib.sha256()
    with path.open("wb") as file:
        for _ in range(SIZE // len(block)):
            file.write(block)
            digest.update(block)
    return digest.hexdigest()


@contextmanager
def connected(transport, variables):
    if transport == "stdio":
        with stdio_server(command=[YCRASH_MCP], env=variables) as client:
            yield client, psutil.Process(client.process.pid)
    else:
        with http_server(command=[YCRASH_MCP], env=variables) as server, server.client() as client:
            yield client, psutil.Process(server.process.pid)


def upload(client, process, dump):
    """The result, the seconds, the megabytes added at the peak, and each ping's milliseconds."""
    idle = peak = process.memory_info().rss
    started, pings = time.perf_counter(), []
    arguments = {"name": "analyzeHeapDump", "arguments": {"filePath": str(dump)}}
    call = client.start("tools/call", arguments | {"_meta": {"progressToken": 1}})
    while call not in client.responses:
        asked = time.perf_counter()
        client.request("ping")
        pings.append((time.perf_counter() - asked) * 1000)
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    return client.result(call), time.perf_counter() - started, (peak - idle) / 1e6, pings


def curl_seconds(url, dump, certificate):
    started = time.perf_counter()
    words = ["curl", "-sf", "--cacert", certificate, "-X", "POST", "-H", "Expect:", "-T", dump]
    subprocess.run([*words, f"{url}/analyze-hd-api?apiKey={quote(API_KEY)}"], check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dump, certificate = folder / "heap.hprof", self_signed(folder)
        digest = write_dump(dump)
        for transport, secure in (("stdio", False), ("stdio", True), ("http", True)):
            with stand_in(certificate if secure else None) as ycrash:
                variables = {"YCRASH_MAX_FILE_BYTES": SIZE, "SSL_CERT_FILE": certificate}
                with connected(transport, ycrash.key_mode(folder) | variables) as (client, process):
                    result, seconds, added, pings = upload(client, process, dump)
                assert digest in text_of(result), text_of(result)
                peer = curl_seconds(ycrash.url, dump, certificate)
            what = f"1 GB, MCP over {transport}, yCrash over {'https' if secure else 'http'}"
            report(f"{what}: memory added", f"{added:.1f} MB", "under 20 MB", added < 20)
            spread = f"median {statistics.median(pings):.1f} ms, slowest {max(pings):.0f} ms"
            report(f"{what}: pings", f"{len(pings)} answered, {spread}")
            report(f"{what}: time", f"{seconds:.1f} s, {seconds / peer:.2f}x curl's")


if __name__ == "__main__":
    main()
