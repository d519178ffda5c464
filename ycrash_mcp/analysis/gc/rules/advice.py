"""What to do about each finding. A flag is named only for the JVMs that have it.

Each piece opens with a sentence that can stand alone.
"""

from ycrash_mcp.analysis.gc.model import ANDROID_COLLECTORS, Jvm, Label

_NOT_HOTSPOT = (*ANDROID_COLLECTORS, "OpenJ9", "GraalVM-Serial")
_TOOLS = {
    "Diagnostic Command": "jcmd GC.run",
    "Heap Dump": "heap dumps (jcmd GC.heap_dump, jmap -dump:live)",
    "Heap Inspection": "class histograms (jcmd GC.class_histogram, jmap -histo:live)",
    "JvmtiEnv": "the profiler or other JVMTI agent that forces collections",
    "rasdump": "dumps (-Xdump, jcmd Dump.heap)",
}

PINNED = (
    "Find the native code that holds Java arrays through GetPrimitiveArrayCritical, often a compression or "
    "cryptography library, and give it direct buffers or shorter calls. A larger heap does not help."
)


def _more_heap(jvm: Jvm) -> str:
    return "allocate less, or set android:largeHeap" if jvm.collector in ANDROID_COLLECTORS else "raise -Xmx"


def _heap_dump(jvm: Jvm) -> str:
    if jvm.collector in ANDROID_COLLECTORS:
        return "a heap dump (adb shell am dumpheap, then hprof-conv)"
    if jvm.collector in _NOT_HOTSPOT:
        return "a heap dump"
    if jvm.permanent_generation:
        return "a heap dump (jmap -dump:live,format=b,file=heap.hprof <pid>)"
    return "a heap dump (jcmd <pid> GC.heap_dump heap.hprof)"


def leak(jvm: Jvm) -> str:
    text = f"Take {_heap_dump(jvm)} and find what holds the growing data."
    if jvm.collector not in _NOT_HOTSPOT:
        text += " analyzeHeapDump names the field; -XX:+HeapDumpOnOutOfMemoryError catches the next failure."
    return (
        f"{text} A larger heap only delays the failure, unless the data is a cache with a bound above this "
        "heap."
    )


def possible_leak(jvm: Jvm) -> str:
    return (
        f"Take {_heap_dump(jvm)}, which shows only what is live, or keep logging until the old generation "
        "has been collected twice. If the heap stays this full and goes on rising, it is a leak."
    )


def explicit_gc(jvm: Jvm) -> str:
    text = "Find what calls System.gc() and remove the call."
    if jvm.collector in (*ANDROID_COLLECTORS, "GraalVM-Serial"):
        return text
    text += " RMI calls it on a timer (sun.rmi.dgc.server.gcInterval), and NIO when direct memory runs short."
    if jvm.collector in ("G1", "CMS") and "+ExplicitGCInvokesConcurrent" not in (jvm.flags or ""):
        return f"{text} Until then, -XX:+ExplicitGCInvokesConcurrent makes these collections concurrent."
    flag = "-Xdisableexplicitgc" if jvm.collector == "OpenJ9" else "-XX:+DisableExplicitGC"
    return f"{text} {flag} ignores the calls, but direct buffers may then be freed too late."


def tool_gc(cause: str) -> str:
    tool = next((tool for start, tool in _TOOLS.items() if cause.startswith(start)), "the tool that asks")
    return f"Find who or what runs {tool}, often a script or a monitoring agent, and keep it off a busy JVM."


def metaspace(jvm: Jvm, *, start_up: bool) -> str:
    first, most = (
        ("PermSize", "MaxPermSize") if jvm.permanent_generation else ("MetaspaceSize", "MaxMetaspaceSize")
    )
    if start_up:
        return f"Set -XX:{first} above the size that it settles at, and these collections do not happen."
    trace = "-Xlog:class+load,class+unload" if jvm.unified else "-verbose:class"
    return (
        f"Find what keeps defining classes, with {trace}: proxies, scripts, "
        "or class loaders left by a redeploy. "
        f"If the classes are all needed, raise -XX:{most} and -XX:{first}."
    )


def humongous(jvm: Jvm) -> str:
    text = "Allocate large arrays and buffers in smaller pieces, or reuse them."
    if (jvm.region_size or 0) >= 32 << 20:
        return text
    return f"{text} Or raise -XX:G1HeapRegionSize (a power of two, up to 32m) to over twice their size."


def promotion(jvm: Jvm) -> str:
    text = "Give objects time to die young"
    if jvm.collector == "G1":
        return (
            f"{text}: raise -Xmx or -XX:MaxGCPauseMillis, and remove any -Xmn, "
            "so that G1 can grow the young generation."
        )
    if jvm.collector in ("Serial", "Parallel", "CMS"):
        return (
            f"{text}: enlarge the young generation (-Xmn) and its survivor spaces (a lower "
            "-XX:SurvivorRatio). "
            "Check that -XX:MaxTenuringThreshold has not been lowered."
        )
    if jvm.collector in ("OpenJ9", "GraalVM-Serial", None):
        return f"{text}: enlarge the young generation (-Xmn)."
    return f"{text}: {_more_heap(jvm)}."


def evacuation(jvm: Jvm) -> str:
    text = f"Leave the collector more free room: {_more_heap(jvm)}, or keep less data live."
    if jvm.collector == "G1":
        return (
            f"{text} A higher -XX:G1ReservePercent and a lower -XX:InitiatingHeapOccupancyPercent also help."
        )
    if jvm.collector == "CMS":
        return (
            f"{text} Start the cycle earlier, with a lower -XX:CMSInitiatingOccupancyFraction and "
            "-XX:+UseCMSInitiatingOccupancyOnly. If the old generation had room, it is fragmented, "
            "which G1 avoids."
        )
    return text


def stall(jvm: Jvm) -> str:
    text = f"Give the collector more headroom: {_more_heap(jvm)}."
    if jvm.collector in ANDROID_COLLECTORS:
        return text
    text += " If there are idle CPUs, raise -XX:ConcGCThreads; otherwise allocate less."
    if jvm.collector == "ZGC" and jvm.jdk in (21, 22):
        text += " Generational ZGC (-XX:+ZGenerational) copes with far more allocation, if it is not on yet."
    return text


def full_gcs(jvm: Jvm) -> str:
    return (
        f"Find out what fills the heap, from {_heap_dump(jvm)}. If that data is all needed, "
        f"{_more_heap(jvm)}. "
        "No tuning helps while the live data barely fits."
    )


def oversized(peak: float) -> str:
    megabytes = max(128, -(-round(peak * 4) // (64 << 20)) * 64)
    return (
        f"If this log covers the peak load, -Xmx{megabytes}m would do, with -Xms no higher. "
        "Collections would be more frequent, so measure again."
    )


def long_pause(jvm: Jvm, label: Label) -> str:
    if jvm.collector in ("ZGC", "Shenandoah", *ANDROID_COLLECTORS):
        if label.kind in ("full", "degenerated"):
            return f"Keep the collector from falling back on stop-the-world collections: {_more_heap(jvm)}."
        return "Check the machine for swapping and CPU limits: this collector's pauses do little work."
    if jvm.collector == "OpenJ9":
        return "Keep less data live, or try -Xgcpolicy:balanced, which collects the old generation in parts."
    if jvm.collector in ("G1", "CMS"):
        if label.kind == "full":
            return (
                f"Avoid the full collections, which {jvm.collector} runs only on request or when it is out "
                "of room."
            )
        if label.kind == "phase":
            return (
                "Look for many weak, soft or finalizable objects, "
                "and see that -XX:+ParallelRefProcEnabled is on."
            )
        if jvm.collector == "G1":
            return "Lower -XX:MaxGCPauseMillis and remove any -Xmn, so that G1 copies less at a time."
        return "Shrink the young generation (-Xmn), so that less is copied at a time."
    if jvm.collector not in ("Serial", "Parallel") or jvm.permanent_generation:
        return (
            "Keep less data live, or move to a concurrent collector: "
            "a pause grows with the data that survives it."
        )
    others = "-XX:+UseG1GC or -XX:+UseZGC" if (jvm.jdk or 0) >= 15 else "-XX:+UseG1GC"
    return (
        f"If latency matters, move to a concurrent collector ({others}). "
        f"{jvm.collector} stops for all of its work."
    )


def throughput(jvm: Jvm) -> str:
    text = f"Make collections rarer: {_more_heap(jvm)}, or find the busiest allocation sites with a profiler."
    if jvm.collector in ("Serial", "Parallel", "CMS", "OpenJ9"):
        text += " If the time goes to young collections, enlarge the young generation (-Xmn)."
    return text


def starvation(jvm: Jvm) -> str:
    text = (
        "Check the container's CPU limit and throttling, other busy processes, swapping, "
        "and the disk that the GC log is on."
    )
    if jvm.collector == "OpenJ9":
        return f"{text} Keep -Xgcthreads within the CPUs that the JVM really gets."
    if jvm.collector in ("G1", "Parallel", "CMS"):
        text += " Keep -XX:ParallelGCThreads within the CPUs that the JVM really gets."
    return f"{text} -Xlog:async takes log writes out of pauses." if (jvm.jdk or 0) >= 17 else text


def sys_time(jvm: Jvm) -> str:
    text = "Check the machine for swapping, memory pressure and the compaction of transparent huge pages."
    if jvm.collector in _NOT_HOTSPOT:
        return text
    return f"{text} With -Xms equal to -Xmx, -XX:+AlwaysPreTouch moves the heap's page faults to start-up."


def safepoint(jvm: Jvm, *, waiting: bool) -> str:
    if not waiting:
        trace = "-Xlog:safepoint" if jvm.unified else "-XX:+PrintSafepointStatistics"
        return (
            f"Find the operation, which {trace} names: heap and thread dumps, class redefinition and "
            "deoptimisation all stop the application. A blocked write to the GC log does too."
        )
    text = (
        "Find the thread that is slow to stop, with -XX:+SafepointTimeout -XX:SafepointTimeoutDelay=100. "
        "It is usually in a long counted loop, a huge array copy, or a page fault."
    )
    if (jvm.jdk or 0) >= 9 and jvm.collector in ("Serial", "Parallel", "CMS"):
        text += " -XX:+UseCountedLoopSafepoints lets such loops stop."
    return text
