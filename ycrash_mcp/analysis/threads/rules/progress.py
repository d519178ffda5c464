"""What only a series shows: threads that spin, stand still or pile up."""

from collections.abc import Hashable, Iterator
from itertools import pairwise

from ycrash_mcp.analysis.contract import Finding
from ycrash_mcp.analysis.threads.activity import activity, doing, is_application, is_jdk, kind_of
from ycrash_mcp.analysis.threads.model import NATIVE, Thread
from ycrash_mcp.analysis.threads.pools import executors, pool_name
from ycrash_mcp.analysis.threads.rules import wording
from ycrash_mcp.analysis.threads.rules.wording import at, quoted, some_names, span
from ycrash_mcp.analysis.threads.series import Moment, Run, cpu_between
from ycrash_mcp.units import counted, duration_text

History = list[tuple[Moment, Thread]]

SPIN_PERCENT_OF_A_PAIR = 50
SPIN_PERCENT = 25
"""On a busy machine, or under a CPU limit, a spinning thread gets only part of a core."""
POSSIBLE_SPIN_PERCENT = 2
STILL_CPU_MS = 0.02
"""HotSpot prints hundredths of a millisecond, and a thread that wakes up even once uses more."""
STUCK_PAIR_SECONDS = 5
LEAK_GROWTH = 10
LEAK_GROWTH_OF_A_PAIR = 50
VIRTUAL_LEAK_GROWTH = 1000

_STUCK_ADVICE = {
    "network": "Check the peer, and set connect and read timeouts on this call.",
    "file": "Check the disk, the mount or the reader at the other end of the pipe.",
    "lock": "Find out why the owner does not release the lock.",
    "future": "Find the task that it waits for, and wait with a timeout.",
}
_OTHER_STUCK_ADVICE = "Find out what should wake it, and wait with a timeout."


def cpu_spin(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    if len(run.whole) < 2:
        return
    groups: dict[Hashable, list[History]] = {}
    for thread in run.last.threads:
        if (
            thread.state == "RUNNABLE"
            and kind_of(thread) == "running"
            and thread not in run.last.graph.wanted
        ):
            history = _spinning(run.history(thread))
            if _is_most_of(run, history) and _burns_cpu(history):
                groups.setdefault(_site_method(thread), []).append(history)
    # A loop that an exception storm accounts for is not reported again.
    for thread in explained if groups else ():
        if "throwing" in activity(thread.stack).roles:
            groups.pop(_site_method(thread), None)
    for histories in sorted(groups.values(), key=len, reverse=True):
        threads = [history[-1][1] for history in histories]
        explained.update(threads)
        moments = [moment for moment, _ in histories[0]]
        uses = [use for history in histories if (use := cpu_between(history[0], history[-1]))]
        percent = round(sum(use.percent for use in uses))
        burnt = f"used {duration_text(sum(use.cpu_ms for use in uses))} of CPU ({percent}% of a core) and "
        yield Finding(
            "cpu-spin",
            "warning" if not uses or percent >= SPIN_PERCENT else "info",
            f"{_subject(threads)} {'' if percent >= SPIN_PERCENT else 'probably '}spinning{at(threads[0])}",
            f"{some_names(threads)} {burnt if uses else ''}stayed RUNNABLE in the same code in "
            f"{span(moments)}."
            + ("" if uses else " These dumps carry no CPU times; `top -H -p PID` would confirm it."),
            _spin_advice(threads[0]),
            wording.details(threads, moments) | ({"cpuPercent": percent} if uses else {}),
        )


def _site_method(thread: Thread) -> str | None:
    frame = wording.site(thread)
    return frame.method if frame else None


def _spinning(history: History) -> History:
    """The latest snapshots in which the thread runs along one line of calls. One that branches is working."""
    longest: list[str] = []
    for count, (_, thread) in enumerate(reversed(history)):
        own = [frame.method for frame in reversed(thread.frames) if is_application(frame)]
        own = own or [frame.method for frame in reversed(thread.frames) if not is_jdk(frame)]
        shorter, longest = sorted((own, longest), key=len)
        if (
            thread.state != "RUNNABLE"
            or kind_of(thread) != "running"
            or not own
            or longest[: len(shorter)] != shorter
        ):
            return history[len(history) - count :]
    return history


def _is_most_of(run: Run, history: History) -> bool:
    return len(history) >= max(min(3, len(run.whole)), len(run.whole) / 2)


def _burns_cpu(history: History) -> bool:
    if use := cpu_between(history[0], history[-1]):
        return use.percent >= (SPIN_PERCENT_OF_A_PAIR if len(history) == 2 else POSSIBLE_SPIN_PERCENT)
    # With no CPU times, a native method may just as well be waiting.
    in_java = any(thread.frames[0].location != NATIVE for _, thread in history)
    methods = {_site_method(thread) for _, thread in history}
    return len(history) >= 3 and in_java and len(methods) == 1 and history[-1][1].cpu_ms is None


def _spin_advice(thread: Thread) -> str:
    innermost = thread.frames[0].method
    if innermost.startswith(("java.util.HashMap", "java.util.TreeMap", "java.util.WeakHashMap")):
        return "A map that threads change without a lock can loop for ever. Use a concurrent map."
    if innermost.startswith("java.util.regex"):
        return "The regular expression may be backtracking without end. Simplify it, or bound its input."
    return (
        "Check the exit condition of the loop at this frame, and make a polling loop block instead. "
        "If it is a long computation by design, a profiler will show where its time goes."
    )


def stuck_thread(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    if len(run.whole) < 2:
        return
    groups: dict[Hashable, list[History]] = {}
    for thread in run.last.threads:
        if thread not in explained and _should_move(thread, run.last):
            history = _standing_still(run.history(thread))
            if _is_long_enough(run, history):
                groups.setdefault((wording.site(thread), doing(thread)), []).append(history)
    for histories in sorted(groups.values(), key=len, reverse=True):
        threads = [history[-1][1] for history in histories]
        explained.update(threads)
        first, graph = threads[0], run.last.graph
        moments = [moment for moment, _ in min(histories, key=len)]
        evidence = f"{some_names(threads)} had the same stack in {span(moments)}"
        unsettled = first.cpu_ms is None and _may_be_a_reader(first)
        if first.cpu_ms is not None:
            evidence += ", and used no CPU."
        else:
            evidence += ". With no CPU times in these dumps, repeated calls look the same as one long one."
        if owner := graph.blocker.get(first):
            evidence += f" {quoted(owner)} holds {graph.wanted[first]} and is {wording.described(owner)}."
        yield Finding(
            "stuck-thread",
            "info" if unsettled else "warning",
            f"{_subject(threads)} {'perhaps ' if unsettled else ''}stuck, {wording.described(first)}",
            evidence,
            _STUCK_ADVICE.get(kind_of(first), _OTHER_STUCK_ADVICE),
            wording.details(threads, moments),
        )


def _may_be_a_reader(thread: Thread) -> bool:
    """A thread of its own that is always in a read may be taking in one message after another."""
    in_a_call = not activity(thread.stack).roles.isdisjoint(("task", "request", "client", "database"))
    return kind_of(thread) in ("network", "file", "full") and not in_a_call


def unresponsive_app(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    """Android writes a trace because an app's main thread has not answered, so one snapshot is enough."""
    moment = run.last
    main = moment.pools.get("main", [None])[0] if moment.snapshot.format == "android-art" else None
    if main and main.frames and main not in explained and kind_of(main) != "idle" and moment.number == 1:
        explained.add(main)
        yield Finding(
            "stuck-thread",
            "warning",
            f"The app's main thread is {wording.described(main)}",
            f'"main" is in {main.frames[0]}, and handles no input meanwhile.',
            "Move this work off the main thread.",
            wording.details([main], [moment]),
        )


def is_stuck(run: Run, thread: Thread) -> bool:
    return _is_long_enough(run, _standing_still(run.history(thread)))


def _should_move(thread: Thread, moment: Moment) -> bool:
    """Threads wait for work, sleep and keep the JVM alive by design. These waits are part of a job."""
    doing = activity(thread.stack)
    if doing.kind == "idle":
        return False
    if thread in moment.graph.wanted:
        owner = moment.graph.blocker.get(thread)
        return not (owner and owner.state == "RUNNABLE" and kind_of(owner) == "idle")
    if "request" in doing.roles:
        return doing.kind != "running" or thread.cpu_ms is not None
    if doing.kind in ("network", "full"):
        return True
    if not (doing.site and is_application(doing.site)):
        return False
    innermost = [frame.method for frame in thread.frames[:6]]
    if doing.kind == "file":
        # Standard input and a child process's output, which can be silent for ever, are read buffered.
        return not any(method.startswith("java.io.BufferedInputStream") for method in innermost)
    in_task = "task" in doing.roles
    if doing.kind == "latch":
        return in_task and thread.state == "WAITING"
    joins = any(method.endswith(("Thread.join", ".waitFor")) for method in innermost)
    return doing.kind == "future" and (in_task or not (joins or thread.name == "main"))


def _standing_still(history: History) -> History:
    last = history[-1][1] if history else None
    for count, (_, thread) in enumerate(reversed(history)):
        assert last
        if last.cpu_ms is None or thread.cpu_ms is None:
            # Another request has other objects to lock, even where it has the same stack.
            still = thread.held == last.held and thread.awaited == last.awaited
        else:
            still = last.cpu_ms - thread.cpu_ms <= _cpu_allowance(thread, count)
        if not still or thread.stack is not last.stack:
            return history[len(history) - count :]
    return history


def _cpu_allowance(thread: Thread, intervals: int) -> float:
    """One of a monitor's waiters wakes up now and then to check on it, without getting any further."""
    return 5.0 * intervals if thread.state == "BLOCKED" else STILL_CPU_MS * intervals


def _is_long_enough(run: Run, history: History) -> bool:
    if len(history) != 2:
        return len(history) > 2
    use = cpu_between(history[0], history[1])
    return len(run.whole) == 2 and use is not None and use.seconds >= STUCK_PAIR_SECONDS


def thread_leak(run: Run, explained: set[Thread]) -> Iterator[Finding]:
    moments = run.whole
    for name, threads in run.last.pools.items() if len(moments) > 1 else ():
        if len(threads) < LEAK_GROWTH:
            break
        counts = [len(moment.pools.get(name, ())) for moment in moments]
        if not _keeps_growing(counts, VIRTUAL_LEAK_GROWTH if threads[0].virtual else LEAK_GROWTH):
            continue
        added = [thread for thread in threads if thread.key not in moments[0].by_key]
        earlier = moments[-2].pools.get(name, [])
        survivors = sum(thread.key in run.last.by_key for thread in earlier)
        if not added or survivors < 0.8 * len(earlier) or _is_ordinary_growth(added):
            continue
        explained.update(threads)
        common = wording.typical(added)
        shown = counts if len(counts) <= 8 else [counts[0], counts[-1]]
        yield Finding(
            "thread-leak",
            "warning",
            f"{pool_name(threads)} threads keep piling up: from {counts[0]:,} to {counts[-1]:,}",
            f"Their number went {', '.join(map(str, shown))} in {span(moments)}, and the older ones have not "
            f"ended. The new ones: {wording.breakdown(added)}.",
            "Each of these executors was started and never shut down: share one, or close each after use."
            if kind_of(common[0]) == "idle" and "task" in activity(common[0].stack).roles
            else "Find what starts these threads and why they never finish, and run the work in a bounded "
            "pool.",
            wording.details(added, moments, common[0]) | {"pool": pool_name(threads), "counts": shown},
        )


def _keeps_growing(counts: list[int], least: int) -> bool:
    growth = counts[-1] - counts[0]
    steps = [after - before for before, after in pairwise(counts)]
    if len(steps) == 1:
        return growth >= max(least, LEAK_GROWTH_OF_A_PAIR)
    rises = sum(step > 0 for step in steps)
    still_rising = counts[-1] > counts[-1 - (len(steps) + 2) // 3]
    return growth >= least and rises >= max(2, len(steps) / 2) and min(steps) > -growth / 10 and still_rising


def _is_ordinary_growth(added: list[Thread]) -> bool:
    """One executor that fills up with idle workers is warming up, and a server's pool has a limit."""
    typical = activity(wording.typical(added)[0].stack)
    if "request" in typical.roles or typical.kind == "running" or not added[0].frames:
        return True
    # The workers of one executor wait on one queue.
    queues = {thread.awaited.key for thread in added if thread.awaited}
    return "idle" in typical.roles and len(executors(added)) == 1 and len(queues) <= len(added) / 4


def _subject(threads: list[Thread]) -> str:
    return f"{counted(len(threads), 'thread')} are" if threads[1:] else f"{quoted(threads[0])} is"
