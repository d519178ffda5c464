"""Read a set of files as one log."""

from collections.abc import Sequence

import numpy as np

from ycrash_mcp.analysis.contract import Progress
from ycrash_mcp.analysis.gc.formats import headers
from ycrash_mcp.analysis.gc.formats.line import TableName
from ycrash_mcp.analysis.gc.model import GcLog, Jvm, Label, Run, Table, or_zero
from ycrash_mcp.analysis.gc.reading import events as event_rows
from ycrash_mcp.analysis.gc.reading import timeline
from ycrash_mcp.analysis.gc.reading.scanner import Scan, scan
from ycrash_mcp.analysis.source import Source
from ycrash_mcp.errors import NothingFound, UserError
from ycrash_mcp.units import counted, duration_text

# The first that the records show signs of. ParNew is CMS's unless something else collects the old generation.
_COLLECTORS = (
    "OpenJ9", "ART", "Dalvik", "ZGC", "Shenandoah", "G1", "GraalVM-Serial", "CMS", "Parallel", "Serial",
    "ParNew",
)  # fmt: skip
_NAMES_SHOWN = 5


def read(sources: Sequence[Source], progress: Progress) -> GcLog:
    labels: dict[Label, int] = {}
    warnings: list[str] = []
    scans = _logs_among(_scan_all(sources, labels, progress), labels, warnings)
    runs = timeline.arrange(scans, labels, warnings)
    zone = next((float(zone) for scan in scans for zone in _last_known(scan.tables["events"], "zone")), None)
    jvm = _describe(scans, runs)
    events, safepoints, stalls = (_in_time_order(scans, name) for name in timeline.TIMED[:3])
    is_pause = events.labelled([label.kind != "cycle" for label in labels])
    event_rows.move_to_start(events, is_pause)
    event_rows.move_to_start(safepoints)
    event_rows.move_to_start(stalls)
    _cover(runs, events)
    event_rows.complete(events, list(labels), jvm.region_size)
    if "repeated_ms" in events:
        warnings.append(
            "Full collections that ran inside a young one "
            f"({duration_text(np.nansum(events['repeated_ms']))}) "
            "are in the pause count and total twice, as this log prints them, but in the throughput once. "
            "A log written with -Xlog:gc* shows the nesting."
        )
    if len(events) and "time" not in events:
        warnings.append("The log has no timestamps, so throughput, rates and time ranges are left out.")
    phases, ages = (Table.joined([scan.tables[name] for scan in scans]) for name in ("phases", "ages"))
    names = [scan.name for scan in scans]
    unread = sum(len(scan.tables["unread"]) for scan in scans)
    tables = (events, safepoints, stalls, phases, ages)
    return GcLog(jvm, list(labels), names, runs, zone, *tables, unread, warnings)


def _scan_all(sources: Sequence[Source], labels: dict[Label, int], progress: Progress) -> list[Scan]:
    total = sum(source.size for source in sources) or 1
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress(min(done / total, 1), "Reading the GC log")

    return [scan(source, labels, advance) for source in sources]


def _logs_among(scans: list[Scan], labels: dict[Label, int], warnings: list[str]) -> list[Scan]:
    logs: list[Scan] = []
    others: list[Scan] = []
    unread = []
    for file in scans:
        events = file.tables["events"]
        count = len(file.tables["unread"]) + event_rows.drop_broken(events, list(labels))
        event_rows.merge_nested(events, list(labels))
        if count:
            first = "".join(f", the first at line {line:,.0f}" for line in file.tables["unread"]["line"][:1])
            unread.append(
                f"{counted(count, 'line')} of {file.name} looked like GC records but could not be "
                f"read{first}."
            )
        elif file.cut_off:
            unread.append(f"{file.name} ends in the middle of a record, which is left out.")
        opens = file.tables["headers"].labelled([label in headers.OPENING for label in labels])
        is_log = len(events) or len(file.tables["safepoints"]) or (opens.any() and not count)
        (logs if is_log else others).append(file)
    if not logs and unread:
        raise UserError(f"No complete GC record was found. {unread[0]} Give the log as the JVM wrote it.")
    if not logs:
        raise NothingFound(
            "No GC record was found. Record a GC log with -Xlog:gc*:file=gc.log or, up to JDK 8, "
            "with -Xloggc:gc.log -XX:+PrintGCDetails."
        )
    warnings += unread[:_NAMES_SHOWN]
    if len(unread) > _NAMES_SHOWN:
        warnings.append(
            f"{counted(len(unread) - _NAMES_SHOWN, 'more file')} had records that could not be read."
        )
    if others:
        names = ", ".join(file.name for file in others[:_NAMES_SHOWN])
        warnings.append(f"Skipped {counted(len(others), 'file')} with no GC record: {names}.")
    if not any(len(file.tables["events"]) for file in logs):
        warnings.append("The log holds no collection, so it says nothing about the heap.")
    return logs


def _last_known(table: Table, column: str) -> list[float]:
    values = table[column]
    return [float(value) for value in values[~np.isnan(values)][-1:]]


def _describe(scans: list[Scan], runs: list[Run]) -> Jvm:
    """The latest JVM. Each run gets its own heap limit, which is what a restart often changes."""
    by_run: dict[int, list[str]] = {}
    for file in scans:
        for run, text in zip(file.tables["headers"]["run"].tolist(), file.headers, strict=False):
            if not np.isnan(run):
                by_run.setdefault(int(run), []).append(text)
    described = {run: headers.describe(lines) for run, lines in sorted(by_run.items())}
    for run, own in described.items():
        runs[run].max_heap = own.max_heap
    jvm = next(reversed(described.values()), Jvm())
    hints = {hint for file in scans for hint in file.hints}
    shown = next((name for name in _COLLECTORS if name in hints), None)
    jvm.collector = jvm.collector or ("CMS" if shown == "ParNew" else shown)
    jvm.unified = "unified" in hints or (jvm.jdk or 0) > 8
    jvm.permanent_generation = "permgen" in hints
    return jvm


def _in_time_order(scans: list[Scan], name: TableName) -> Table:
    table = Table.joined([file.tables[name] for file in scans])
    run, time = table["run"], or_zero(table["time"])
    if np.isnan(run).any() or (np.diff(run) < 0).any() or ((np.diff(time) < 0) & (np.diff(run) == 0)).any():
        table.keep(np.lexsort((time, run))[: np.count_nonzero(~np.isnan(run))])
    return table


def _cover(runs: list[Run], events: Table) -> None:
    """A stamp marks one end of a pause. Stretch each run over the whole of its first and last one."""
    starts = events["time"]
    ends = starts + np.where(np.isnan(events["stamped_at_start"]), 0, events["ms"]) / 1e3
    bounds = np.searchsorted(events["run"], np.arange(len(runs) + 1))
    for run, first, end in zip(runs, bounds, bounds[1:], strict=False):
        if first < end and not np.isnan(run.start):
            start, last = min(run.start, starts[first:end].min()), max(run.end, ends[first:end].max())
            run.seconds += float(run.start - start + last - run.end)
            run.start, run.end = float(start), float(last)
