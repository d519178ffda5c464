"""Snapshots in relation to each other: which are of one JVM, and what each thread did between them."""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import cached_property

from msgspec import Struct

from ycrash_mcp.analysis.threads.activity import roles_of
from ycrash_mcp.analysis.threads.locks import LockGraph
from ycrash_mcp.analysis.threads.model import Snapshot, Thread
from ycrash_mcp.analysis.threads.pools import by_family
from ycrash_mcp.analysis.threads.vocabulary import Role

# Threads that live as long as their JVM, so that their ids identify it and their age is its uptime.
_ANCHORS = ("Reference Handler", "Finalizer", "VM Thread", "Signal Dispatcher", "Signal Catcher", "main")


class Moment:
    """A snapshot, with what is worked out from it."""

    def __init__(self, number: int, snapshot: Snapshot) -> None:
        self.number = number
        """From 1, as results show it."""
        self.snapshot = snapshot
        self.threads = snapshot.threads
        self.graph = LockGraph(snapshot)
        self.pools = by_family(snapshot.threads)
        self.anchor = next((self.pools[name][0] for name in _ANCHORS if name in self.pools), None)
        self.uptime = self.anchor.elapsed_seconds if self.anchor else None
        self.epoch = _epoch(snapshot.time)

    @cached_property
    def by_key(self) -> dict[Hashable, Thread]:
        """Without the threads that cannot be told from another."""
        found: dict[Hashable, Thread] = {}
        ambiguous = [
            key for thread in self.threads if found.setdefault(key := thread.key, thread) is not thread
        ]
        for key in ambiguous:
            found.pop(key, None)
        return found

    @cached_property
    def roles(self) -> frozenset[Role | None]:
        """Those of any frame, so that a rule need not look at each thread for what none of them does."""
        stacks = {thread.stack for thread in self.threads}
        return roles_of(set().union(*(stack.frames for stack in stacks)))

    def seconds_since(self, earlier: "Moment") -> float | None:
        if self.uptime is not None and earlier.uptime is not None:
            return self.uptime - earlier.uptime
        return self.epoch - earlier.epoch if self.epoch is not None and earlier.epoch is not None else None


History = list[tuple[Moment, Thread]]
"""One thread in consecutive snapshots, the oldest first."""


class CpuUse(Struct, gc=False):
    thread: Thread
    cpu_ms: float
    seconds: float

    @property
    def percent(self) -> float:
        """Of one core. Times of day are whole seconds, so the quotient can overshoot."""
        return min(self.cpu_ms / self.seconds / 10, 100.0)


class Run:
    """The snapshots of one JVM, in order of time, without copies."""

    def __init__(self, moments: list[Moment]) -> None:
        if all(moment.uptime is not None for moment in moments):
            moments = sorted(moments, key=lambda moment: moment.uptime or 0)
        elif all(moment.epoch is not None for moment in moments):
            moments = sorted(moments, key=lambda moment: moment.epoch or 0)
        self.moments = moments[:1]
        for moment in moments[1:]:
            if not _is_copy(moment, self.moments[-1]):
                self.moments.append(moment)
        self.copies = len(moments) - len(self.moments)
        whole = [moment for moment in self.moments if not moment.snapshot.cut_off]
        self.whole = whole or self.moments
        """A thread that a cut-off snapshot lacks may not have ended."""
        self.last = self.whole[-1]

    def history(self, thread: Thread) -> History:
        """A thread of the last snapshot, in each consecutive snapshot that has it."""
        found = []
        key = thread.key
        for moment in reversed(self.whole):
            if key not in moment.by_key:
                break
            found.append((moment, moment.by_key[key]))
        return found[::-1]

    @cached_property
    def cpu(self) -> list[CpuUse]:
        """From each thread's first snapshot to its last, or over its life if there is one. Busiest first."""
        if len(self.moments) == 1:
            uses = [
                CpuUse(t, t.cpu_ms, t.elapsed_seconds)
                for t in self.last.threads
                if t.cpu_ms and t.elapsed_seconds
            ]
            return sorted(uses, key=lambda use: -use.cpu_ms)
        first: dict[Hashable, tuple[Moment, Thread]] = {}
        latest: dict[Hashable, CpuUse] = {}
        for moment in self.moments:
            for key, thread in moment.by_key.items():
                if key not in first:
                    first[key] = moment, thread
                elif thread.cpu_ms != first[key][1].cpu_ms and (
                    use := cpu_between(first[key], (moment, thread))
                ):
                    latest[key] = use
        return sorted(latest.values(), key=lambda use: -use.cpu_ms)

    @cached_property
    def cpu_percent(self) -> float:
        """Of one core, for all threads together."""
        return sum(use.percent for use in self.cpu)


def cpu_between(earlier: tuple[Moment, Thread], later: tuple[Moment, Thread]) -> CpuUse | None:
    (start, before), (end, after) = earlier, later
    seconds = end.seconds_since(start)
    if before.cpu_ms is None or after.cpu_ms is None or after.cpu_ms < before.cpu_ms:
        return None
    return CpuUse(after, after.cpu_ms - before.cpu_ms, seconds) if seconds and seconds > 0 else None


class Series:
    def __init__(self, snapshots: list[Snapshot]) -> None:
        self.moments = [Moment(number, snapshot) for number, snapshot in enumerate(snapshots, 1)]
        groups: dict[Hashable, list[Moment]] = {}
        for moment in self.moments:
            groups.setdefault(_jvm_of(moment), []).append(moment)
        self.runs = [Run(moments) for moments in groups.values()]
        self.jvm_count = sum(bool(run.last.anchor) or not run.last.snapshot.cut_off for run in self.runs)
        """A snapshot that is cut off may lack the threads by which its JVM is known."""
        self.focus = max(self.moments, key=_interest)
        """The snapshot that is described in detail."""
        self.explained: set[Thread] = set()
        """Threads whose state a finding accounts for already, so that one cause is reported once."""


def _interest(moment: Moment) -> tuple[bool, bool, bool, int, int]:
    """The worst jam, roughly, or else the latest. On Android the first process is the app."""
    graph, snapshot = moment.graph, moment.snapshot
    waiting = len(graph.wanted)
    order = -moment.number if snapshot.format == "android-art" else moment.number
    has_java = any(thread.frames for thread in moment.threads)
    return has_java, not snapshot.cut_off, bool(graph.deadlocks), (waiting // 3).bit_length(), order


def _jvm_of(moment: Moment) -> Hashable:
    snapshot, anchor = moment.snapshot, moment.anchor
    if anchor and anchor.address:
        return anchor.key
    return snapshot.format, snapshot.pid, snapshot.jvm, anchor and anchor.key


def _is_copy(moment: Moment, previous: Moment) -> bool:
    if moment.seconds_since(previous) != 0:
        return False
    figures = [[(t.name, t.stack, t.cpu_ms) for t in each.threads] for each in (moment, previous)]
    return figures[0] == figures[1]


def _epoch(time: str | None) -> float | None:
    try:
        parsed = datetime.fromisoformat(time or "")
    except ValueError:
        return None
    return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
