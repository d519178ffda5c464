"""`system_monitoring`."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from ycrash_mcp.analysis.contract import present
from ycrash_mcp.analysis.threads.model import Thread
from ycrash_mcp.errors import UserError
from ycrash_mcp.live import configuration, memory
from ycrash_mcp.live.jvms import Jvm
from ycrash_mcp.live.threads import take_dump
from ycrash_mcp.live.views.common import SUCCESS, Json, paged
from ycrash_mcp.live.views.memory_analyzer import FORCED_GC, gc_stats, megabytes, totals
from ycrash_mcp.live.views.metrics import cpu_metrics
from ycrash_mcp.live.views.stacks import awaited, caveats, stack_trace


def system_monitoring(jvm: Jvm, arguments: Json) -> Json:
    if "operation" in arguments:
        return SUCCESS | _OPERATIONS[arguments["operation"]](jvm, arguments)
    sections = {"memory": lambda jvm: _memory(jvm, {}), "cpu": cpu_metrics, "gc": gc_stats}
    # Naming a section asks for it alone, and ruling one out asks for the others.
    others = not any(arguments.get(f"include_{name}") for name in sections)
    result: Json = dict(SUCCESS)
    failures = []
    for name, read in sections.items():
        try:
            result |= {name: read(jvm)} if arguments.get(f"include_{name}", others) else {}
        except UserError as error:
            failures.append(error)
    if failures and result == SUCCESS:
        raise failures[0]
    return result | present(warnings=list(map(str, failures)) or None)


def _threads(jvm: Jvm, arguments: Json) -> Json:
    dump = take_dump(jvm)
    threads = dump.select(arguments.get("thread_name"))

    def row(thread: Thread) -> Json:
        lock, owner = awaited(dump, thread), dump.graph.blocker.get(thread)
        return present(
            id=thread.java_id,
            name=thread.name,
            state=thread.state,
            priority=thread.priority,
            daemon=thread.daemon,
            cpu_time_nanos=None if thread.cpu_ms is None else round(thread.cpu_ms * 1e6),
            lock_name=lock and str(lock),
            lock_owner=owner and owner.name,
            stack_trace=stack_trace(thread) if arguments.get("include_stack") else None,
        )

    header = caveats(dump) | {"thread_count": len(threads)}
    return paged(header, "threads", threads, row, int(arguments.get("offset", 0)))


def _thread_stacks(jvm: Jvm, arguments: Json) -> Json:
    dump = take_dump(jvm)
    threads = dump.select(arguments.get("thread_name"))

    def row(thread: Thread) -> Json:
        return present(
            thread_id=thread.java_id,
            thread_name=thread.name,
            thread_state=thread.state,
            thread_priority=thread.priority,
            is_daemon=thread.daemon,
            is_alive=thread.state not in ("NEW", "TERMINATED"),
            stack_depth=len(thread.frames),
            stack_trace=stack_trace(thread),
        )

    header = caveats(dump) | {"thread_count": len(threads)}
    return paged(header, "threads", threads, row, int(arguments.get("offset", 0)))


def _memory(jvm: Jvm, _: Json) -> Json:
    now = memory.read_memory(jvm)
    with jvm.process() as process:
        resident = process.memory_info().rss
    processors = configuration.processors(jvm) if now.answered else None
    return totals(now) | present(resident_mb=megabytes(resident), available_processors=processors)


def _forced_gc(jvm: Jvm, _: Json) -> Json:
    before = memory.read_memory(jvm).heap.used
    milliseconds = memory.force_collection(jvm)
    after = memory.read_memory(jvm).heap.used
    freed = megabytes(max(before - after, 0))
    return {
        "memory_before_mb": megabytes(before),
        "memory_after_mb": megabytes(after),
        "memory_freed_mb": freed,
        "gc_duration_ms": round(milliseconds),
        "message": f"The collection freed {freed} MB.",
        "side_effect": FORCED_GC,
    }


def _time(jvm: Jvm, _: Json) -> Json:
    from zoneinfo import ZoneInfo

    zone, now = _zone_name(jvm), datetime.now(UTC)
    result = present(
        timestamp=now.isoformat().replace("+00:00", "Z"),
        timestamp_millis=round(now.timestamp() * 1000),
        timestamp_nanos=time.monotonic_ns(),
        uptime_ms=round(jvm.uptime_seconds * 1000),
        timezone=zone,
    )
    # Java also has zones that the system's database lacks, such as GMT+8.
    with suppress(KeyError, ValueError, OSError):
        local = now.astimezone(ZoneInfo(zone or "")).replace(tzinfo=None).isoformat()
        result |= {"local_datetime": local, "local_date": local[:10], "local_time": local[11:]}
    return result


def _zone_name(jvm: Jvm) -> str | None:
    """The JVM has the property only once it has needed its zone. Until then, look where it will."""
    with jvm.process() as process:
        variable = process.environ().get("TZ", "").lstrip(":")
    if name := configuration.properties(jvm).get("user.timezone") or variable:
        return name
    with suppress(OSError):
        return os.readlink(jvm.reach("/etc/localtime")).rpartition("zoneinfo/")[2]
    return None


_OPERATIONS = {
    "threads": _threads,
    "memory": _memory,
    "gc": _forced_gc,
    "time": _time,
    "thread_stacks": _thread_stacks,
}
