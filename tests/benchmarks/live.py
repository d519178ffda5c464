"""A thread dump and a memory overview through MCP, beside spawning the JDK's own tools for the same JVM."""

import statistics
import time

from tests.benchmarks.harness import report, timed
from tests.live.clients import WAYS, live_client
from tests.live.patients import VERSIONS, patient
from tests.support.jvm import jdk
from tests.support.product import answer

TARGET = 20
CALLS = 25
RUNS = 5
CROWDS = (100, 1000)
JOBS = (
    ("thread dump", "thread_analyzer", "thread_dump", ["jstack"]),
    ("memory overview", "memory_analyzer", "overview", ["jstat", "-gc"]),
)


def call_seconds(client, tool, operation, pid):
    started = time.perf_counter()
    answer(client, tool, operation=operation, pid=pid)
    return time.perf_counter() - started


def compare(version, crowd, clients):
    """Each extra thread is parked 25 frames deep. The target is for the usual size, and both are medians."""
    with patient("crowd", "hoard", version=version, flags=[f"-Dcrowd={crowd}"], heap="256m") as jvm:
        for job, tool, operation, (program, *options) in JOBS:
            first = call_seconds(clients["stdio"], tool, operation, jvm.pid)
            command = [jdk(version).tool(program), *options, str(jvm.pid)]
            peer = statistics.median(timed(command, repeat=1).seconds for _ in range(RUNS))
            label = f"JDK {version}, {crowd} threads: {job}"
            report(f"{label}, first call", f"{first * 1000:.1f} ms")
            for way, client in clients.items():
                ours = statistics.median(call_seconds(client, tool, operation, jvm.pid) for _ in range(CALLS))
                figure = f"{ours * 1000:.1f} ms, {program} {peer * 1000:.0f} ms: {peer / ours:.0f}x"
                target = f"{TARGET}x" if crowd == CROWDS[0] else None
                report(f"{label}, {way}", figure, target, peer / ours >= TARGET)


def main():
    with live_client("stdio") as direct, live_client("bridge") as bridged:
        for version in VERSIONS:
            for crowd in CROWDS:
                compare(version, crowd, dict(zip(WAYS, (direct, bridged), strict=True)))


if __name__ == "__main__":
    main()
