"""Heap dumps: speed and memory beside VisualVM's heap library, other shapes of heap, and warm queries.

Needs Debian's `visualvm` package. The 5 GB dump takes 8 GB of memory and 13 GB of disk, so it is made,
measured and deleted only with `--huge`.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from tests.analysis.heap.recording import record_server
from tests.analysis.heap.support import ask
from tests.benchmarks.harness import WORKLOADS, YCRASH_MCP, cached_input, report, timed
from tests.support.jvm import jdk
from tests.support.needs import ROOT, installed
from tests.support.sources import analyzed

PEER_JAR = "/usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar"


def run_workload(name, memory, *arguments):
    with tempfile.TemporaryDirectory() as classes:
        jdk().compile([WORKLOADS / f"{name}.java"], classes)
        jdk().run("java", f"-Xmx{memory}", "-cp", classes, name, *arguments, timeout=1800)


def leaky(sessions):
    return cached_input(
        f"leaky-{sessions}.hprof", lambda path: run_workload("Leaky", "3g", sessions, path.with_suffix(""))
    )


def shape(name):
    return cached_input(f"heap-{name}.hprof", lambda path: run_workload("HeapShapes", "2g", name, path))


def server():
    return cached_input(
        "heap-server.hprof", lambda path: record_server(path.parent, "sessions", 20_000).rename(path)
    )


def peer_run(dump):
    """VisualVM keeps its results beside the dump, so it gets a link to it in an empty folder."""
    with tempfile.TemporaryDirectory(dir=dump.parent) as folder:
        path = f"{installed(PEER_JAR)}:{folder}"
        jdk().compile([WORKLOADS / "VisualVmPeer.java"], folder, "-cp", path)
        Path(folder, dump.name).hardlink_to(dump)
        return timed([jdk().tool("java"), "-cp", path, "VisualVmPeer", Path(folder, dump.name)], repeat=1)


def measure(label, dump, holder, repeat=3):
    run = timed([YCRASH_MCP, "analyze", "--json", dump], repeat)
    result = json.loads(run.output)
    assert holder in result["leakSuspects"][0]["heldBy"], result["leakSuspects"]
    objects = result["summary"]["objectCount"]
    figure = f"{run.seconds:.2f} s ({run.cpu_seconds:.2f} s of CPU), {run.peak_mb:.0f} MB"
    report(f"{label}: {dump.stat().st_size / 1e6:,.0f} MB, {objects:,} objects", figure)
    return run, objects


def queries(dump, analysis_seconds):
    with analyzed("heap", dump) as (analysis, stored):
        suspect = analysis.sections["leakSuspects"][0]
        table = suspect["accumulationPoint"]["objectId"]
        session = ask(stored, "instances", filter="Leaky$Session", offset=1000).rows[0]["objectId"]
        for label, view, arguments in [
            ("", "histogram", {}),
            ("of String", "instances", {"filter": "java.lang.String"}),
            ("at the top", "dominators", {}),
            ("under the map's table", "dominators", {"object_id": table}),
            ("the map's table", "object", {"object_id": table}),
            ("with showValues", "object", {"object_id": session, "show_values": True}),
            ("to a session", "references", {"object_id": session}),
            ("to a session", "path", {"object_id": session}),
        ]:
            seconds = min(query_seconds(stored, view, arguments) for _ in range(3))
            figure = f"{seconds * 1000:.0f} ms, 1/{analysis_seconds / seconds:.0f} of the analysis"
            report(f"  warm query: {view} {label}", figure, "1/20", seconds * 20 <= analysis_seconds)


def query_seconds(stored, view, arguments):
    started = time.perf_counter()
    assert ask(stored, view, **arguments).rows
    return time.perf_counter() - started


def main():
    measure("sample", ROOT / "samples" / "static-map.hprof.gz", "SESSIONS")
    run = peer_run(leaky(65_000))
    peer = run.seconds
    report("VisualVM, retained sizes of the 100 MB dump", f"{peer:.1f} s ({run.cpu_seconds:.1f} s of CPU)")
    small, _ = measure("Leaky", leaky(65_000), "CACHE")
    report("  beside VisualVM", f"{peer / small.seconds:.1f}x", "15x", peer >= 15 * small.seconds)
    large, objects = measure("Leaky", leaky(650_000), "CACHE")
    share, memory = large.seconds / peer, large.peak_mb * 2**20 / objects
    report("  share of VisualVM's time on the 100 MB dump", f"{share:.2f}", "0.25", share <= 0.25)
    report("  memory per object", f"{memory:.1f} bytes", "50", memory <= 50)
    measure("a chain", shape("chain"), "chain")
    measure("four huge arrays", shape("arrays"), "ARRAYS")
    measure("Tomcat with 20,000 sessions", server(), "sessions")
    if "--huge" in sys.argv:
        with tempfile.TemporaryDirectory() as folder:
            run_workload("Leaky", "8g", 3_250_000, Path(folder, "huge"))
            measure("Leaky", Path(folder, "huge.hprof"), "CACHE", repeat=1)
    # Last, because a child process's peak memory starts from this one's.
    queries(leaky(650_000), large.seconds)


if __name__ == "__main__":
    main()
