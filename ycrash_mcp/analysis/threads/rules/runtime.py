"""The finalizer, exceptions, deep stacks and the collector's threads."""

from collections import Counter
from collections.abc import Iterator

from ycrash_mcp.analysis.contract import Finding
from ycrash_mcp.analysis.threads.activity import activity, first_own_frame, kind_of
from ycrash_mcp.analysis.threads.model import Frame, Thread
from ycrash_mcp.analysis.threads.pools import is_gc_worker
from ycrash_mcp.analysis.threads.rules import wording
from ycrash_mcp.analysis.threads.rules.wording import Sightings, at, quoted, some_names
from ycrash_mcp.analysis.threads.series import Run
from ycrash_mcp.units import counted

STORM_SIGHTINGS = 3
DEEP_FRAMES = 300
RECURSIVE_CALLS = 50
VERY_DEEP_FRAMES = 1000
MANY_GC_WORKERS = 32
_FINALIZERS = ("Finalizer", "Finalizer thread", "FinalizerDaemon", "Common-Cleaner", "Cleaner-#")


def finalizer_blocked(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    seen: Sightings[Thread] = Sightings()
    for moment in run.moments:
        for thread in (thread for name in _FINALIZERS for thread in moment.pools.get(name, ())):
            if _is_finalizing(thread):
                seen.add(thread.key, moment, thread, kind_of(thread) != "running")
    for sighting in seen.values():
        thread = sighting.worst
        lasting = len(sighting.moments) == len(run.moments) > 1
        if not lasting and (kind_of(thread) == "running" or sighting.moments[-1] is not run.moments[-1]):
            continue
        explained.update(sighting.all)
        owner = next(filter(None, (moment.graph.blocker.get(thread) for moment in sighting.moments)), None)
        yield Finding(
            "finalizer-blocked",
            "warning",
            f"The {quoted(thread)} thread is held up{at(thread)}",
            f"It is {wording.described(thread)}, in the middle of "
            f"{_finalize_method(thread) or 'cleaning up an object'}."
            + (f" {quoted(owner)} holds that lock and is {wording.described(owner)}." if owner else "")
            + wording.seen_in(sighting.moments, run),
            "Every object that is queued behind this one stays in the heap, which can end in "
            "OutOfMemoryError. Take the wait out of this clean-up code, and release the resource with "
            "close() instead.",
            wording.details([thread], sighting.moments),
        )


def _finalize_method(thread: Thread) -> str | None:
    """The outermost, which names the class of the object."""
    return next((f.method for f in reversed(thread.frames) if f.method.endswith(".finalize")), None)


def _is_finalizing(thread: Thread) -> bool:
    return bool(_finalize_method(thread)) or "finalizing" in activity(thread.stack).roles


def exception_storm(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    """Making an exception takes microseconds, so catching several in the act means thousands a second."""
    throwing = {
        moment: threads
        for moment in run.moments
        if "throwing" in moment.roles and (threads := list(filter(_is_throwing, moment.threads)))
    }
    sightings = [thread for threads in throwing.values() for thread in threads]
    places = Counter(map(_thrower, sightings))
    worst = max(throwing.values(), key=len, default=[])
    recurring = len(throwing) >= max(2, len(run.moments) / 2) and max(places.values()) >= 2
    if len(worst) < STORM_SIGHTINGS and not recurring:
        return
    explained.update(sightings)
    place, count = places.most_common(1)[0]
    example = next(thread for thread in sightings if _thrower(thread) is place)
    share = "each time" if count == len(sightings) else f"{count:,} of them"
    threads = list({thread.key: thread for thread in sightings}.values())
    yield Finding(
        "exception-storm",
        "warning",
        f"Exceptions are being thrown at a high rate at {place}",
        f"{some_names(threads)} {'were' if threads[1:] else 'was'} caught creating an exception "
        f"{counted(len(sightings), 'time')}, {share} {_exception(example)} at {place}."
        + wording.seen_in(list(throwing), run),
        "Look in the log for this exception and fix its cause. If it is used for control flow or in a retry "
        "loop, test for the condition first and back off.",
        wording.details(threads, list(throwing)) | {"frame": str(place)},
    )


def _is_throwing(thread: Thread) -> bool:
    """Class loaders throw as a matter of course, to say that the next one should try."""
    if "throwing" not in activity(thread.stack).roles:
        return False
    return not any(frame.method.endswith("ClassLoader.loadClass") for frame in thread.frames[:12])


def _constructors(thread: Thread) -> int:
    """The number of innermost frames that build the exception."""
    names = (frame.method for frame in thread.frames)
    building = ("illInStackTrace", "Throwable.<init>", "Exception.<init>", "Error.<init>")
    return next((index for index, name in enumerate(names) if not name.endswith(building)), 0)


def _exception(thread: Thread) -> str:
    return thread.frames[max(_constructors(thread) - 1, 0)].method.rpartition(".")[0]


def _thrower(thread: Thread) -> Frame | None:
    return first_own_frame(thread.frames[_constructors(thread) :])


def deep_stack(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    seen: Sightings[tuple[list[Thread], Frame, int]] = Sightings()
    for moment in run.moments:
        groups: dict[str, list[tuple[Thread, Frame, int]]] = {}
        for thread in moment.threads:
            if len(thread.stack.frames) >= DEEP_FRAMES:
                frame, calls = thread.stack.most_repeated
                groups.setdefault(frame.method if calls >= RECURSIVE_CALLS else "", []).append(
                    (thread, frame, calls)
                )
        for method, found in groups.items():
            found.sort(key=lambda item: -len(item[0].frames))
            threads = [thread for thread, _, _ in found]
            seen.add(method, moment, (threads, *found[0][1:]), len(threads[0].frames))
    for sighting in seen.largest_first():
        threads, frame, calls = sighting.worst
        recursive = calls >= RECURSIVE_CALLS
        if not recursive and sighting.size < VERY_DEEP_FRAMES:
            continue
        explained.update(threads)
        # jstack stops at -XX:MaxJavaStackTraceDepth.
        depth = f"{'at least ' if sighting.size == 1024 else ''}{sighting.size:,} frames deep"
        yield Finding(
            "deep-stack",
            "warning",
            f"{quoted(threads[0])} is {depth}" + (f", recursing in {frame.method}" if recursive else ""),
            f"{frame} is on its stack {counted(calls, 'time')}, and it is {wording.described(threads[0])}."
            + (f" Also this deep: {some_names(threads[1:])}." if threads[1:] else "")
            + wording.seen_in(sighting.moments, run),
            "This can end in StackOverflowError. Check that the recursion ends, for instance on cyclic data, "
            "or turn it into a loop. Raise -Xss only if the depth is intended.",
            wording.details(threads, sighting.moments) | {"depth": sighting.size},
        )


def too_many_gc_threads(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    moment = run.last
    workers = [thread for pool in moment.pools.values() if is_gc_worker(pool[0]) for thread in pool]
    cpus = moment.snapshot.cpus
    if len(workers) < (max(2 * cpus, 8) if cpus else MANY_GC_WORKERS):
        return
    in_java = sum(bool(thread.frames) for thread in moment.threads)
    # HotSpot starts this many compilers only when it sees 16 or more processors.
    large_machine = sum("CompilerThread" in thread.name for thread in moment.threads) >= 12
    known = (
        f"The JVM may use {counted(cpus, 'processor')}."
        if cpus
        else "The dump does not give the processor count."
    )
    option = "-Xgcthreads" if moment.snapshot.format == "javacore" else "-XX:ParallelGCThreads"
    yield Finding(
        "too-many-gc-threads",
        "warning" if cpus or (len(workers) > in_java and not large_machine) else "info",
        f"{len(workers):,} parallel GC threads serve {counted(in_java, 'Java thread')}",
        f"The collector runs {some_names(workers, 2)}. {known}",
        "GC threads beyond the processors that the JVM really gets, as under a container's CPU limit, make "
        f"pauses longer. Compare the two, and set {option} or -XX:ActiveProcessorCount to match.",
        wording.details(workers, [moment]),
    )
