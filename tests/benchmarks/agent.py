"""What the agent costs: each call through MCP, and memory and logging time in the target."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.harness import report
from tests.live.agent.driving import LOG4J2_JARS, Driver, compile_apps
from tests.live.clients import live_client
from tests.support.jvm import jdk

FLOOD_LINES = 1500


def seconds(action, repeat=1):
    def once():
        started = time.perf_counter()
        action()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeat))


def first_use(what, app, action):
    memory = psutil.Process(app.process.pid).memory_info
    before = memory().rss
    report(what, f"{seconds(action):.2f} s, {(memory().rss - before) / 1e6:+.0f} MB in the target")


def objects(client, java, classes):
    with Driver.of_new(client, java, "-cp", classes, "shop.Shop", "share") as app:
        app.tell("warm")
        first_use("First call, loading the agent", app, lambda: app.read("context"))
        first_use("First snippet", app, lambda: app.value("1"))
        calls = {
            "Read an MBean": lambda: app.read("mbeans", action="attributes", name="java.lang:type=Memory"),
            "Inspect an object": lambda: app.inspect('context.get("myService")'),
            "Inspect 1.5 million items": lambda: app.inspect('context.get("big")'),
            "Later snippet": lambda: app.value("shop.Shop.visitors"),
        }
        for what, call in calls.items():
            report(what, f"{seconds(call, 30) * 1000:.1f} ms")


def logs(client, java, classes):
    path = ":".join([str(classes), *LOG4J2_JARS])
    with Driver.of_new(client, java, "-cp", path, "talker.Talker", "Log4j2") as app:

        def flood():
            return seconds(lambda: app.tell("flood shop.orders order 17 failed: timeout=30"), 40)

        bare = flood()
        app.logs("tail")
        report("Added to each logged exception", f"{(flood() - bare) / FLOOD_LINES * 1e6:.1f} µs")
        report("tail, full buffer", f"{seconds(lambda: app.logs('tail'), 30) * 1000:.1f} ms")
        report("grep, full buffer", f"{seconds(lambda: app.logs('grep', pattern='14..'), 30) * 1000:.1f} ms")


def main():
    with tempfile.TemporaryDirectory() as folder:
        classes = compile_apps(Path(folder, "classes"))
        with live_client("stdio", "jvm-agent,jshell", {"YCRASH_MCP_DATA_DIR": folder}) as client:
            with Driver.of_new(client, jdk(17), "-cp", classes, "shop.Shop") as app:
                first_use("Very first call, compiling the agent", app, lambda: app.read("context"))
            for version in (17, 25):
                print(f"JDK {version}")
                objects(client, jdk(version), classes)
                logs(client, jdk(version), classes)


if __name__ == "__main__":
    main()
