"""A live set that keeps growing.

The heap after any collection is an upper bound on what is live, and after a collection of the old
generation it is close to exact. So the rule follows the lower envelope of those values, up to the last exact
one. Garbage that piles up between old collections is never in it, and a cache shows as one that flattens.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from ycrash_mcp.analysis.contract import Finding
from ycrash_mcp.analysis.gc.figures import most, present, whole
from ycrash_mcp.analysis.gc.model import GcLog, Indexes
from ycrash_mcp.analysis.gc.rules import advice
from ycrash_mcp.analysis.gc.rules.diagnosis import Diagnosis, diagnosis, place, time_range
from ycrash_mcp.analysis.gc.thinning import x_axis
from ycrash_mcp.units import counted, duration_text, size_text

_MIN_EVENTS = 5
_EXHAUSTED = 0.85
_LONG_SECONDS = 600
"""A shorter climb could be an application starting up, so it has to go further to count."""
_SWEEP_EVENTS = 12
"""The old generation's garbage is taken to be gone this many events after it was marked."""
_WINDOW_STARTS = (0.1, 0.3, 0.5, 0.75, 0.9)
"""A leak may begin at any time. The first tenth is always left to start-up."""


class _Growth(Struct):
    rows: Indexes
    """The events from where it begins to the end of the run."""
    last_row: int
    start_bytes: float
    end_bytes: float
    seconds: float
    rate: float
    old_collections: int
    limit: float
    limit_known: bool
    exhausted: bool


def memory_leak(log: GcLog) -> Diagnosis | None:
    level = np.where(np.isnan(log.events["live"]), log.events["heap_after"], log.events["live"])
    growths = [
        growth for rows in _heaps(log, level > 0) if (growth := _Heap(log, rows, level[rows]).growth())
    ]
    if not growths:
        return None
    growth = max(reversed(growths), key=lambda growth: growth.exhausted)
    events = np.zeros(len(log.events), np.bool_)
    events[growth.rows[0] : growth.rows[-1] + 1] = True
    return diagnosis(log, _finding(log, growth, len(growths)), events)


def _heaps(log: GcLog, measured: np.ndarray) -> Iterator[Indexes]:
    """The measured events of each run or, on Android, of each process."""
    rows = np.flatnonzero(measured)
    owners = np.nan_to_num(log.events["process"] if "process" in log.events else log.events["run"])[rows]
    order = np.argsort(owners, kind="stable")
    for part in np.split(rows[order], np.flatnonzero(np.diff(owners[order])) + 1):
        if len(part) >= _MIN_EVENTS:
            yield part


class _Heap:
    def __init__(self, log: GcLog, rows: Indexes, level: np.ndarray) -> None:
        self.rows, self.level = rows, level
        self.timed = not np.isnan(log.events["time"][rows]).any()
        self.time = np.maximum.accumulate(x_axis(log.events["time"][rows]))
        self.capacity = log.events["heap_capacity"][rows]
        self.freed = (log.events["heap_before"] - log.events["heap_after"])[rows]
        self.stated_limit = log.runs[int(log.events["run"][rows[0]])].max_heap
        self.limit = self.stated_limit or most(self.capacity) or np.nan
        # Android keeps its heap just above what is live, so being near the capacity means nothing there.
        self.snug = log.jvm.collector in ("ART", "Dalvik")
        self.collected = np.flatnonzero(log.where(lambda label: label.old == "collected")[rows])
        # A marking pause may have no sizes of its own. It then stands at the next event that has.
        marks = np.flatnonzero(log.where(lambda label: label.old == "marked")[rows[0] : rows[-1]]) + rows[0]
        self.marked = np.searchsorted(rows, marks)
        self.exact = np.append(self.collected, self.marked)

    def growth(self) -> _Growth | None:
        end = self._last_exact()
        if end is None or not self.limit > 0:
            return None
        horizon = len(self.level)
        if len(self.collected):
            # A program that dies of OutOfMemoryError lets go of its data on the way out.
            peak = int(self.collected[np.argmax(self.level[self.collected])])
            if self._is_exhausted(peak) and self._share_of_run(peak) > 0.8 and not self._is_exhausted(end):
                end, horizon = peak, peak + 1
        floor = np.minimum.accumulate(self.level[:horizon][::-1])[::-1][: end + 1]
        exhausted = self._is_exhausted(end, floor[end])
        # Near the limit the application hardly runs, so the climb slows down without having ended.
        top = int(np.searchsorted(floor, floor[end] - 0.1 * (floor[end] - floor[0]))) if exhausted else end
        span = self.time[top] - self.time[0]
        if span <= 0 or (exhausted and self._filled_at_start_up(top)):
            return None
        touching = np.append(np.flatnonzero(self.level[:end] == floor[:end]), end)
        exact = np.append(np.sort(self.exact[self.exact < end]), end)
        for share in _WINDOW_STARTS:
            times = self.time[0] + span * (share + (1 - share) * np.array([0, 1 / 3, 2 / 3, 0.85, 1]))
            # Between exact values the envelope rises early and then waits, as garbage hides the growth.
            corners = touching
            if min(self._old_collections(*third) for third in _thirds(times)):
                corners = np.append(touching[touching < exact[0]], exact)
            sizes = np.interp(times, self.time[corners], floor[corners])
            first = int(np.searchsorted(self.time, times[0]))
            growth = _Growth(
                self.rows[first:],
                int(self.rows[end]),
                float(sizes[0]),
                float(floor[end]),
                float(self.time[end] - times[0]),
                float((sizes[-1] - sizes[0]) / max(times[-1] - times[0], 1e-9)),
                self._old_collections(times[0], self.time[end]),
                self.limit,
                bool(self.stated_limit) or self._capacity_is_settled(times[2]),
                exhausted,
            )
            if self._is_leak(growth, times, sizes, late=share >= 0.5) and (
                exhausted or self._goes_on(growth, end)
            ):
                return growth
        return None

    def _last_exact(self) -> int | None:
        """The last event after which the heap held little but live objects."""
        found = self.collected[-1:].tolist()
        bounds = np.append(self.marked, len(self.level))
        if len(bounds) > 1 and bounds[-1] - bounds[-2] <= _SWEEP_EVENTS:
            bounds = bounds[:-1]
        if len(bounds) > 1 and bounds[-1] > bounds[-2]:
            found.append(int(bounds[-2] + np.argmin(self.level[bounds[-2] : bounds[-1]])))
        return max(found, default=None)

    def _is_exhausted(self, event: int, level: float | None = None) -> bool:
        """A JVM that could still grow its heap would not leave it this full."""
        room = self.capacity[event] if self.capacity[event] >= 0.8 * self.limit else self.limit
        return not self.snug and bool((level or self.level[event]) >= _EXHAUSTED * room)

    def _share_of_run(self, event: int) -> float:
        return float((self.time[event] - self.time[0]) / max(self.time[-1] - self.time[0], 1e-9))

    def _filled_at_start_up(self, top: int) -> bool:
        """A heap that is too small for the data loaded at start-up is not leaking."""
        if self.timed and self.time[top] - self.time[0] >= 120:
            return False
        # Loading keeps most of what it allocates, while work that leaks makes far more garbage.
        loading = np.nansum(self.freed[:top]) < self.level[top]
        return self._share_of_run(top) < (0.5 if loading else 0.2)

    def _is_long(self, seconds: float) -> bool:
        return self.timed and seconds >= _LONG_SECONDS

    def _old_collections(self, start: float, end: float) -> int:
        times = self.time[self.exact]
        return int(((times >= start) & (times <= end)).sum())

    def _capacity_is_settled(self, since: float) -> bool:
        return not self.snug and (most(self.capacity[self.time <= since]) or 0) >= 0.95 * self.limit

    def _is_leak(self, growth: _Growth, times: np.ndarray, sizes: np.ndarray, *, late: bool) -> bool:
        rise = sizes[-1] - sizes[0]
        if rise <= 0 or (late and growth.old_collections < 4):
            return False
        # A heap that was as full before, and recovered, follows its load.
        earlier = self.level[self.collected[self.time[self.collected] < times[0]]]
        if late and earlier.max(initial=0) > growth.end_bytes - 0.3 * rise:
            return False
        thirds = np.diff(sizes[[0, 1, 2, 4]]) / rise
        if growth.exhausted:
            return bool(thirds.min() >= 0.1 and rise >= 0.15 * self.limit)
        levelled = self._old_collections(times[3], times[4]) >= 2 and sizes[4] - sizes[3] < 0.04 * rise
        if thirds.min() < 0.12 or thirds[-1] < 0.2 or levelled:
            return False
        grown, filled = rise / self.limit, growth.end_bytes / self.limit
        if self._is_long(growth.seconds) and growth.old_collections >= 3 and (not late or filled >= 0.5):
            return bool(grown >= (0.05 if growth.seconds >= 3600 else 0.1) and rise >= 0.2 * sizes[0])
        if not growth.limit_known or (self.timed and growth.seconds < 1):
            return False
        if late:
            return bool(grown >= 0.2 and filled >= 0.7)
        steady = min(self._old_collections(*third) for third in _thirds(times)) >= 3
        return bool((grown >= 0.2 and filled >= 0.4) or (grown >= 0.1 and steady and thirds.min() >= 0.25))

    def _goes_on(self, growth: _Growth, end: int) -> bool:
        """Whether the heap at the end of the log has room for at least half of what the trend predicts."""
        predicted = growth.end_bytes + growth.rate * (self.time[-1] - self.time[end]) / 2
        return bool(self.level[-1] >= predicted - 0.02 * self.limit)


def _thirds(times: np.ndarray) -> tuple[np.ndarray, ...]:
    return times[:2], times[1:3], times[2::2]


def _finding(log: GcLog, growth: _Growth, runs: int) -> Finding:
    timed = not np.isnan(log.events["time"][growth.last_row])
    left = (
        (0 if growth.exhausted else max(growth.limit - growth.end_bytes, 0) / growth.rate) if timed else None
    )
    left = left if growth.limit_known or growth.exhausted else None
    climb = f"from {size_text(growth.start_bytes)} to {size_text(growth.end_bytes)}"
    pace = f" in {duration_text(growth.seconds * 1e3)}, about {_rate_text(growth.rate)}" if timed else ""
    limit = "heap" if growth.limit_known or growth.exhausted else "that the heap has grown to"
    evidence = [
        f"The heap that survives collection rose {climb}{pace}, and did not come back down through "
        f"{counted(growth.old_collections, 'collection')} of the old generation.",
        f"It was {growth.end_bytes / growth.limit:.0%} of the {size_text(growth.limit)} {limit} "
        f"{place(log, growth.last_row)}.",
    ]
    if growth.exhausted:
        evidence.append("The heap is exhausted.")
    elif left is not None:
        evidence.append(f"At that rate it is full about {duration_text(left * 1e3)} later.")
    if timed and growth.seconds < _LONG_SECONDS and not growth.exhausted:
        evidence.append("The log is short: a cache that is still filling would look the same.")
    if runs > 1:
        evidence.append(f"{runs:,} of the JVMs in the log show this.")
    details = time_range(log, log.events, growth.rows) | present(
        liveBytes=whole(growth.end_bytes),
        growthBytesPerSecond=growth.rate if timed else None,
        secondsToExhaustion=None if left is None else float(left),
    )
    urgent = growth.exhausted or (left is not None and left < 3600)
    title = f"Memory leak: live data grew {climb}"
    return Finding(
        "memory-leak",
        "critical" if urgent else "warning",
        title,
        " ".join(evidence),
        advice.leak(log.jvm),
        details,
    )


def _rate_text(per_second: float) -> str:
    for unit, seconds in (("second", 1), ("minute", 60)):
        if per_second * seconds >= 1 << 20:
            return f"{size_text(per_second * seconds)} a {unit}"
    return f"{size_text(per_second * 3600)} an hour"
