"""What a GC log says, whichever JVM wrote it.

Records are held by column, with NaN where the log gives no value. Sizes are bytes and durations are
milliseconds. Every table has `label`, an index into `GcLog.labels`, and `line`. Those in time order also have
`time` (the start, in seconds on the log's one timeline), `date` (epoch seconds), `run` and `source`.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]

Kind = Literal["young", "mixed", "full", "degenerated", "phase", "cycle", "other"]
"""A `phase` is a pause within a concurrent collection. A `cycle` reports such a collection's effect on the
heap, and is not a pause."""

ANDROID_COLLECTORS = ("ART", "Dalvik")


def or_zero(values: Floats) -> Floats:
    """0 where the log gave no value. `np.nan_to_num` takes several times as long."""
    return np.where(np.isnan(values), 0.0, values)


class Label(Struct, frozen=True):
    """Everything about a record that is not a number."""

    kind: Kind
    name: str
    cause: str = ""
    failure: str = ""
    """How the log says that the collector had no room to copy to."""
    old: Literal["", "marked", "collected"] = ""
    """Whether the old generation's garbage is gone after this event, or is found and about to go."""
    fulls: int = 0


class Table:
    def __init__(self, columns: Mapping[str, Floats], length: int) -> None:
        self.columns = dict(columns)
        self.length = length

    def __len__(self) -> int:
        return self.length

    def __contains__(self, name: str) -> bool:
        return name in self.columns and not np.isnan(self.columns[name]).all()

    def __getitem__(self, name: str) -> Floats:
        return self.columns[name] if name in self.columns else np.full(self.length, np.nan)

    def __setitem__(self, name: str, values: Floats) -> None:
        self.columns[name] = values

    def keep(self, rows: Mask | Indexes) -> None:
        """Filter or reorder in place, a column at a time, so that a large table is never held twice."""
        for name, values in self.columns.items():
            self.columns[name] = values[rows]
        self.length = len(np.arange(self.length)[rows])

    def fill(self, name: str, values: Floats) -> None:
        """Give `values` to the rows that have none."""
        filled = np.where(np.isnan(self[name]), values, self[name])
        if not np.isnan(filled).all():
            self.columns[name] = filled

    def labelled(self, wanted: list[bool]) -> Mask:
        """The rows whose label is wanted, given an answer for each label."""
        return np.array(wanted, np.bool_)[self["label"].astype(np.intp)]

    @classmethod
    def joined(cls, parts: list["Table"]) -> "Table":
        """The parts' rows, in order. The parts are used up."""
        if len(parts) == 1:
            return parts[0]
        whole = cls({}, sum(map(len, parts)))
        for name in dict.fromkeys(name for part in parts for name in part.columns):
            whole[name] = np.concatenate([part[name] for part in parts])
            for part in parts:
                part.columns.pop(name, None)
        return whole


class Jvm(Struct):
    collector: str | None = None
    version: str | None = None
    jdk: int | None = None
    """The feature release, such as 17."""
    unified: bool = False
    """Whether the log is in the format of JDK 9 and later."""
    permanent_generation: bool = False
    flags: str | None = None
    max_heap: float | None = None
    region_size: float | None = None


class Run(Struct):
    """One JVM's life, or as much of it as the log covers."""

    start: float
    end: float
    seconds: float
    """The time covered, which leaves out rotated parts that are missing."""
    from_launch: bool
    max_heap: float | None = None


class GcLog(Struct, dict=True):
    jvm: Jvm
    labels: list[Label]
    sources: list[str]
    runs: list[Run]
    zone: float | None
    """The offset of the log's dates from UTC, in seconds, if it states one."""
    events: Table
    """Pauses and cycles: `ms`; `_before`, `_after` and `_capacity` of `heap`, `young`, `old`, `humongous` and
    `meta`; `user`, `sys` and `real`; `live`, `reclaimed` and `promoted`; `threshold`, `max_threshold` and
    `survivor_target`; `process`; `allocated` since the event before; `reach_ms`; `repeated_ms`, the part of
    `ms` that the event before reported too."""
    safepoints: Table
    """`ms`, and `reach_ms` for the part spent waiting for threads to stop."""
    stalls: Table
    """`ms` for which one thread waited for memory."""
    phases: Table
    """`ms` of a concurrent phase (kind `cycle`) or of a step within a pause. In no order."""
    ages: Table
    """`age` and `bytes`, from tenuring distributions. In no order."""
    unread: int
    """Lines that looked like GC records and were not understood."""
    warnings: list[str]

    def where(self, test: Callable[[Label], object]) -> Mask:
        """The events whose label passes a test."""
        return np.array([bool(test(label)) for label in self.labels], dtype=np.bool_)[self.label_indexes]

    def of_kind(self, *kinds: Kind) -> Mask:
        return self.where(lambda label: label.kind in kinds)

    def label(self, event: int | np.intp) -> Label:
        return self.labels[int(self.label_indexes[event])]

    @cached_property
    def label_indexes(self) -> Indexes:
        return self.events["label"].astype(np.intp)

    @cached_property
    def pauses(self) -> Mask:
        return ~self.of_kind("cycle")

    @cached_property
    def seconds(self) -> float | None:
        """The time that the log covers, if it has timestamps and more than one record to measure between."""
        stamps = len(self.events) + len(self.safepoints)
        return (sum(run.seconds for run in self.runs) or None) if stamps > 1 else None
