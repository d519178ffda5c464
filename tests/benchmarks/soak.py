"""`make soak`: 100 HTTP sessions call for ten minutes. No call may fail, and memory must stay level."""

import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.benchmarks.harness import report
from tests.support.mcp_sockets import http_server
from tests.support.product import GC_LOG, HEAP_DUMP, SAMPLES, STEP, THREAD_DUMP, answer

SESSIONS = 100


def converse(server, seed, deadline):
    """One engineer's assistant."""
    chance, calls = random.Random(seed), Counter()
    with server.client() as client:
        report_id = answer(client, "analyzeGcLog", filePath=GC_LOG)["reportId"]
        actions = {
            "ping": (40, lambda: client.request("ping")),
            "tools/list": (10, lambda: client.request("tools/list")),
            "crash": (15, lambda: answer(client, "crash", **STEP)),
            "query": (25, lambda: answer(client, "queryReport", reportId=report_id, view="events")),
            "gc": (5, lambda: answer(client, "analyzeGcLog", textContent=GC_LOG.read_text())),
            "threads": (5, lambda: answer(client, "analyzeThreadDump", filePath=THREAD_DUMP)),
            "heap": (0.1, lambda: answer(client, "analyzeHeapDump", filePath=HEAP_DUMP)),
        }
        while time.monotonic() < deadline:
            [name] = chance.choices(list(actions), [weight for weight, _ in actions.values()])
            try:
                actions[name][1]()
                calls[name] += 1
            except Exception as error:
                calls["errors"] += 1
                print(f"{name}: {error!r}", file=sys.stderr)
            client.close()
            time.sleep(chance.uniform(0, 2))
    return calls


def footprint(server):
    """The server's megabytes, its workers', and its descriptors."""
    workers = sum(worker.memory_info().rss for worker in server.children())
    return server.memory_info().rss / 1e6, workers / 1e6, server.num_fds()


def main(seconds):
    with tempfile.TemporaryDirectory() as data:
        env = {"YCRASH_MCP_DATA_DIR": data, "YCRASH_MCP_TOOLSETS": "analysis,reasoning"}
        # Short enough for each session's history to be full before memory is compared.
        env["MAX_HISTORY_SIZE"] = 10
        with http_server("--allow", SAMPLES, env=env) as server, ThreadPoolExecutor(SESSIONS) as pool:
            deadline = time.monotonic() + seconds
            sessions = [pool.submit(converse, server, seed, deadline) for seed in range(SESSIONS)]
            samples = []
            while time.monotonic() < deadline:
                samples.append(footprint(psutil.Process(server.process.pid)))
                time.sleep(1)
            calls = sum((session.result() for session in sessions), Counter())
    errors = calls.pop("errors", 0)
    figure = f"{calls.total():,} calls, {errors} errors"
    report(f"Soak: {SESSIONS} sessions for {seconds} s", figure, "no error", not errors)
    fifth = len(samples) // 5
    for column, what in enumerate(("server's MB", "workers' MB", "server's descriptors")):
        middle, end = (
            statistics.median(sample[column] for sample in samples[start : start + fifth])
            for start in (2 * fifth, 4 * fifth)
        )
        report(
            f"  {what}, middle and last fifth", f"{middle:.0f}, {end:.0f}", "level", end <= middle * 1.05 + 2
        )
    return bool(errors)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 600))
