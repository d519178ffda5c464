"""The `jvm` toolset: what needs no code loaded into the target."""

from typing import Any

from ycrash_mcp.engine.service import Engine
from ycrash_mcp.live.blocking import in_thread
from ycrash_mcp.live.jvms import Targets
from ycrash_mcp.protocol import Context, Resource, Tool
from ycrash_mcp.reports.budget import fit
from ycrash_mcp.tools.common import explained, parameter, schema
from ycrash_mcp.tools.targets import DISTURBS, PID, READS, chosen, jvm_resource, jvm_tool, lazily

Json = dict[str, Any]

_DIAGNOSE = """\
Start here when a running JVM is slow, hung or short of memory. Takes a series of thread dumps, samples the \
GC counters and reads the JVM's own GC log, then returns ranked findings with evidence, advice and report \
links. notJudged says what the evidence could not show. Takes 6 s, and up to 30 s if the heap is growing."""
_OFFSET = parameter("integer", "For the next page: the nextOffset of the last result.", minimum=0)
_THREAD_CHOICE = {
    "thread_name": parameter("string", "Only threads that have this in their name."),
    "include_stack": parameter("boolean", "Add each thread's stack.", default=False),
    "offset": _OFFSET,
}
_RESOURCES = (
    (
        ("app://classpath",),
        "Classpath",
        "classpath",
        "The class path and what is loaded. action: summary, jars, packages (prefix), classloaders, "
        "search (pattern).",
    ),
    (
        ("app://system/properties", "app://system-properties"),
        "System properties",
        "properties",
        "Properties, environment and JVM arguments, with secrets masked. type: all, system, environment, "
        "runtime, jvm; filter: part of a name.",
    ),
    (
        ("app://metrics",),
        "JVM metrics",
        "metrics",
        "Current figures. type: all, memory, cpu, threads, gc, compilation.",
    ),
    (
        ("app://threads/dump", "app://threads"),
        "Thread dump",
        "thread_dump",
        "Every thread now. format: json, text, summary; stackTrace, locks, monitors: true or false; "
        "maxDepth, state, name, offset.",
    ),
)


def jvm_tools(targets: Targets, engine: Engine) -> list[Tool]:
    return [
        _list_jvms(),
        _diagnose_jvm(targets, engine),
        _system_monitoring(targets),
        _thread_analyzer(targets),
        _memory_analyzer(targets),
        _process_inspector_stacks(targets),
    ]


def jvm_resources(targets: Targets) -> list[Resource]:
    """Descartes's code and its manual spell two of the URIs differently, and both are served."""
    return [
        jvm_resource(targets, uri, name, description, lazily(f"views.{view}", view))
        for uris, name, view, description in _RESOURCES
        for uri in uris
    ]


def _list_jvms() -> Tool:
    async def handle(_: Context, __: Json) -> Json:
        return fit(await in_thread(lazily("views.jvm_list", "list_jvms")))

    return Tool(
        name="list_jvms",
        title="List running JVMs",
        description="The JVMs on this machine, containers included: pid, main class, version and uptime.",
        input_schema=schema({}),
        annotations=READS,
        handler=explained(handle),
    )


def _diagnose_jvm(targets: Targets, engine: Engine) -> Tool:
    async def handle(context: Context, arguments: Json) -> Json:
        from ycrash_mcp.live.diagnosis.examination import diagnose
        from ycrash_mcp.live.views.jvm_list import described

        jvm = await in_thread(lambda: chosen(targets, arguments))
        seconds, heap_dump = arguments.get("duration_seconds"), arguments.get("heap_dump", False)
        verdict = await diagnose(engine, jvm, seconds, heap_dump, context.progress)
        follow_up = (
            "Pass a reportId to queryReport."
            if "queryReport" in context.server.tools
            else "Open a webReport, or run `ycrash-mcp query REPORT_ID` on this machine. The queryReport "
            "tool comes with the analysis toolset, when no yCrash server is configured."
        )
        return fit({"status": "success"} | described(jvm) | verdict | {"followUp": follow_up})

    parameters = {
        "pid": PID,
        "heap_dump": parameter(
            "boolean",
            "Also take a heap dump, to name what holds the memory. This pauses the application, for some "
            "seconds per gigabyte of heap, so ask the user first.",
            default=False,
        ),
        "duration_seconds": parameter("number", "Watch for exactly this long.", minimum=2, maximum=30),
    }
    return Tool(
        name="diagnose_jvm",
        title="Diagnose a running JVM",
        description=_DIAGNOSE,
        input_schema=schema(parameters),
        annotations=DISTURBS,
        handler=explained(handle),
    )


def _system_monitoring(targets: Targets) -> Tool:
    sections = {
        f"include_{name}": parameter("boolean", f"With no operation: add {what}.")
        for name, what in (
            ("memory", "memory use"),
            ("cpu", "CPU load"),
            ("gc", "GC counts, forcing nothing"),
        )
    }
    return jvm_tool(
        targets,
        "system_monitoring",
        "Monitor a running JVM",
        "A running JVM's threads, memory or clock. With no operation: its memory, CPU load and GC counts. "
        "The operation gc FORCES a collection, which pauses the application.",
        lazily("views.system_monitoring", "system_monitoring"),
        _operation("threads", "memory", "gc", "time", "thread_stacks") | _THREAD_CHOICE | sections,
        annotations=DISTURBS,
    )


def _thread_analyzer(targets: Targets) -> Tool:
    depth = {"max_stack_depth": parameter("integer", "Frames for each stack.", default=10, minimum=0)}
    return jvm_tool(
        targets,
        "thread_analyzer",
        "Inspect a running JVM's threads",
        "A running JVM's threads at this moment: their states, deadlocks, who holds and wants which lock, or "
        "a dump as text. Deadlocked, blocking and running threads come first.",
        lazily("views.thread_analyzer", "thread_analyzer"),
        _operation("threads", "deadlocks", "locks", "waiting", "blocked", "thread_dump")
        | _THREAD_CHOICE
        | depth,
        "operation",
    )


def _memory_analyzer(targets: Targets) -> Tool:
    force = parameter(
        "boolean", "For overview: first force a collection, which pauses the application.", default=False
    )
    return jvm_tool(
        targets,
        "memory_analyzer",
        "Inspect a running JVM's memory",
        "A running JVM's heap, memory pools, collections and loaded classes at this moment. Used memory "
        "includes garbage, so one reading shows no leak: use diagnose_jvm for that.",
        lazily("views.memory_analyzer", "memory_analyzer"),
        _operation("overview", "heap_detail", "gc_stats", "memory_pools", "class_loading")
        | {"force_gc": force},
        "operation",
        annotations=DISTURBS,
    )


def _process_inspector_stacks(targets: Targets) -> Tool:
    parameters = {
        "whitelistFilters": parameter(
            "array",
            "Only threads with a frame that matches one, such as com.acme.*",
            items={"type": "string"},
        ),
        "includeSelf": parameter("boolean", "Include the thread that takes the dump.", default=False),
        "moduleFilter": parameter(
            "string", "Only threads with a frame in this module. app is the class path."
        ),
        "trimToModule": parameter("boolean", "Show only that module's frames.", default=False),
        "offset": _OFFSET,
    }
    return jvm_tool(
        targets,
        "process_inspector_stacks",
        "Find threads by their stacks",
        "The whole stacks of a running JVM's threads, chosen by the code that they are in.",
        lazily("views.process_inspector", "process_inspector_stacks"),
        parameters,
    )


def _operation(*names: str) -> dict[str, Json]:
    return {"operation": parameter("string", "What to report.", enum=list(names))}
