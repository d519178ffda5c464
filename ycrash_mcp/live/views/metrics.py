"""`app://metrics`."""

import platform
import time
from contextlib import suppress

import psutil

from ycrash_mcp.analysis.contract import listed, present
from ycrash_mcp.errors import UserError
from ycrash_mcp.live import configuration, memory
from ycrash_mcp.live.jvms import Jvm
from ycrash_mcp.live.memory import Usage
from ycrash_mcp.live.queries import choice
from ycrash_mcp.live.threads import state_counts, take_dump
from ycrash_mcp.live.views.common import Json, percent, thread_counts
from ycrash_mcp.live.views.memory_analyzer import pause_figures, typed_pools

_CPU_SAMPLE_SECONDS = 0.2


def metrics(jvm: Jvm, query: dict[str, str]) -> Json:
    kind = choice(query, "type", "all", *_SECTIONS)
    if kind != "all":
        return _SECTIONS[kind](jvm)
    result: Json = {"timestamp": round(time.time() * 1000)}
    failures: list[str] = []
    for name, read in _SECTIONS.items():
        try:
            result[name] = read(jvm)
        except UserError as error:
            if not jvm.is_running():
                raise
            failures.append(str(error))
    return result | present(warnings=list(dict.fromkeys(failures)) or None)


def cpu_metrics(jvm: Jvm) -> Json:
    """Loads are percentages of all of the machine's processors, over a fifth of a second."""
    with jvm.process() as process:
        process.cpu_percent()
        system_load = psutil.cpu_percent(_CPU_SAMPLE_SECONDS)
        of_a_core, times, sizes = process.cpu_percent(), process.cpu_times(), process.memory_info()
    physical, swap, cores = psutil.virtual_memory(), psutil.swap_memory(), psutil.cpu_count() or 1
    processors = None
    with suppress(UserError):
        processors = configuration.processors(jvm)
    return present(
        availableProcessors=processors,
        machineProcessors=cores,
        processCpuLoad=min(round(of_a_core / cores, 1), 100),
        systemCpuLoad=system_load,
        systemLoadAverage=round(psutil.getloadavg()[0], 2),
        processCpuTime=round((times.user + times.system) * 1e9),
        residentMemory=sizes.rss,
        committedVirtualMemory=sizes.vms,
        freePhysicalMemory=physical.free,
        totalPhysicalMemory=physical.total,
        freeSwapSpace=swap.free,
        totalSwapSpace=swap.total,
        arch=platform.machine(),
        osName=platform.system(),
        osVersion=platform.release(),
    )


def _memory(jvm: Jvm) -> Json:
    now = memory.read_memory(jvm)
    return present(
        heap=_usage(now.heap),
        nonHeap=now.non_heap and _usage(now.non_heap),
        pools=[{"name": pool.name, "type": kind} | _usage(pool) for kind, pool in typed_pools(now)],
        warnings=now.warnings or None,
    )


def _usage(usage: Usage) -> Json:
    return present(
        init=usage.initial,
        used=usage.used,
        committed=usage.committed,
        max=usage.max,
        usagePercent=percent(usage.used, usage.max),
    )


def _threads(jvm: Jvm) -> Json:
    dump = take_dump(jvm)
    return {
        "threadCount": len(dump.threads),
        "daemonThreadCount": sum(bool(thread.daemon) for thread in dump.threads),
        **thread_counts(jvm.counters()),
        "stateDistribution": state_counts(dump.threads),
        **listed("deadlockedThreads", [f"{each.name} (ID: {each.java_id})" for each in dump.deadlocked], 50),
    }


def _gc(jvm: Jvm) -> Json:
    collectors = memory.collectors(memory.require_counters(jvm))
    average = "averageCollectionTime"
    rows = [
        {"name": one.name} | pause_figures([one], "collectionCount", "collectionTime", average)
        for one in collectors
    ]
    summary = pause_figures(collectors, "totalCollectionCount", "totalCollectionTime", average)
    return {"collectors": rows, "summary": summary | {"collectorCount": len(collectors)}}


def _compilation(jvm: Jvm) -> Json:
    counters = memory.require_counters(jvm)
    milliseconds = counters.milliseconds("java.ci.totalTime")
    return present(
        available=milliseconds is not None,
        totalCompilationTime=milliseconds,
        compiledMethods=counters.numbers.get("sun.ci.totalCompiles"),
        failedCompilations=counters.numbers.get("sun.ci.totalBailouts"),
    )


_SECTIONS = {
    "memory": _memory,
    "cpu": cpu_metrics,
    "threads": _threads,
    "gc": _gc,
    "compilation": _compilation,
}
