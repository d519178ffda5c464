"""Turn the events' rows, as their lines gave them, into the model's."""

import numpy as np

from ycrash_mcp.analysis.gc.figures import median
from ycrash_mcp.analysis.gc.model import Floats, Label, Mask, Table, or_zero

_PARTS = ("before", "after", "capacity")
_SCAFFOLDING = (
    "id", "in_regions", "percent_before", "reclaimed_large", "stamped_at_start", "survivor_after",
    "survivor_before", "survivor_capacity", "uptime", "young_begun", "young_live", "zone",
)  # fmt: skip


def drop_broken(events: Table, labels: list[Label]) -> int:
    """Drop the records that were cut off. Returns the number of others that had no usable duration."""
    whole = ~np.isnan(events["label"])
    if not whole.all():
        events.keep(whole)
    unusable = events.labelled([label.kind != "cycle" for label in labels]) & np.isnan(events["ms"])
    if unusable.any():
        events.keep(~unusable)
    return int(unusable.sum())


def merge_nested(events: Table, labels: list[Label]) -> None:
    """Unified logs print a pause that happens inside another just ahead of it. Only the outer one counts."""
    young = events.labelled([label.name == "Pause Young" for label in labels])
    full = events.labelled([label.kind == "full" for label in labels])
    remark = events.labelled([label.name == "Pause Remark" for label in labels])
    for_remark = events.labelled([label.cause == "CMS Final Remark" for label in labels])
    inner_full = np.flatnonzero(full[:-1] & young[1:] & (events["id"][:-1] == events["id"][1:] + 1))
    if not len(inner_full) and not for_remark.any():
        return
    # A log with no start lines does not show one inside the other. Both count, but their time only once.
    shown = events["young_begun"][inner_full] == 1
    events["repeated_ms"] = events["repeated_ms"]
    events["repeated_ms"][inner_full[~shown] + 1] = events["ms"][inner_full[~shown]]
    events["heap_before"][inner_full[~shown] + 1] = events["heap_after"][inner_full[~shown]]
    inner_full = inner_full[shown]
    events["label"][inner_full + 1] = events["label"][inner_full]
    inner = np.concatenate([inner_full, np.flatnonzero(young[:-1] & for_remark[:-1] & remark[1:])])
    for name, values in events.columns.items():
        if name != "repeated_ms":
            values[inner + 1] = np.where(np.isnan(values[inner + 1]), values[inner], values[inner + 1])
    events.keep(np.delete(np.arange(len(events)), inner))


def move_to_start(table: Table, is_pause: Mask | bool = True) -> None:
    """Most records are stamped when they end."""
    seconds = np.where(is_pause & np.isnan(table["stamped_at_start"]), or_zero(table["ms"]) / 1e3, 0)
    for name in ("time", "date"):
        table[name] = table[name] - seconds


def complete(events: Table, labels: list[Label], region_size: float | None) -> None:
    """Work out the sizes that follow from the others."""
    if "in_regions" in events:
        _regions_to_bytes(events, region_size or _likely_region_size(events))
    if "survivor_after" in events:
        for part in _PARTS:
            survivors = events[f"survivor_{part}"]
            survivors = np.where(np.isnan(survivors), events["survivor_after"], survivors)
            events[f"young_{part}"] = events[f"young_{part}"] + or_zero(survivors)
        # Eden's target and the survivors' are set apart, and can add up to more than is free.
        old = np.maximum(or_zero(events["heap_after"] - events["young_after"]), 0)
        events["young_capacity"] = np.minimum(events["young_capacity"], events["heap_capacity"] - old)
    if "reclaimed" in events:
        events["reclaimed"] = events["reclaimed"] + or_zero(events["reclaimed_large"])
        if "heap_before" not in events:
            events["heap_before"] = events["heap_after"] + events["reclaimed"]
    _hide_midway_sizes(events, labels)
    if "percent_before" in events and "heap_capacity" not in events:
        _complete_zgc_capacity(events)
    if "young_after" in events:
        for part in _PARTS:
            _complete_generations(events, part)
        # G1's young capacity is a target, which the old generation may have grown into.
        events["old_capacity"] = np.maximum(events["old_capacity"], or_zero(events["old_after"]))
    if "live" in events:
        _complete_live(events, events.labelled([label.old == "collected" for label in labels]))
    events.columns = {
        name: events[name] for name in events.columns if name in events and name not in _SCAFFOLDING
    }


def _regions_to_bytes(events: Table, region_size: float) -> None:
    scale = np.where(events["in_regions"] == 1, region_size, 1)
    for space in ("young", "survivor", "old", "humongous"):
        for part in _PARTS:
            if f"{space}_{part}" in events:
                events[f"{space}_{part}"] *= scale


def _likely_region_size(events: Table) -> float:
    """A rotated part has no header, but the size is a power of two and the regions add up to the heap."""
    regions = sum(or_zero(events[f"{space}_before"]) for space in ("young", "survivor", "old", "humongous"))
    sizes: Floats = events["heap_before"] / np.maximum(regions, 1)
    sizes = sizes[(sizes > 0) & (events["in_regions"] == 1)]
    return float(2 ** np.round(np.log2(median(sizes)))) if len(sizes) else np.nan


def _complete_generations(events: Table, part: str) -> None:
    heap, young, old = (f"{space}_{part}" for space in ("heap", "young", "old"))
    events.fill(old, np.maximum(events[heap] - events[young], 0))
    events.fill(heap, events[young] + events[old])


def _hide_midway_sizes(events: Table, labels: list[Label]) -> None:
    """Shenandoah also cleans up halfway through a cycle, when most of the garbage is still in the heap."""
    updates = events.labelled([label.name == "Pause Init Update Refs" for label in labels])
    cycles = events.labelled([label.kind == "cycle" for label in labels])
    midway = np.flatnonzero(cycles[:-1] & updates[1:])
    if len(midway):
        events["reclaimed"] = np.maximum(events["heap_before"] - events["heap_after"], 0)
        events["heap_after"][midway] = np.nan


def _complete_zgc_capacity(events: Table) -> None:
    """A bare log gives the heap's limit only through percentages, of which the largest is the most exact."""
    percent = or_zero(events["percent_before"])
    order = np.lexsort((percent, events["run"]))
    fullest = order[np.searchsorted(events["run"], events["run"], side="right") - 1]
    limit = events["heap_before"][fullest] * 100 / np.maximum(percent[fullest], 1)
    events["heap_capacity"] = np.where((percent > 0) & (percent[fullest] >= 10), limit, np.nan)


def _complete_live(events: Table, ends_cycle: Mask) -> None:
    """Generational ZGC counts each generation's live objects apart, the young one first."""
    young = events["young_live"]
    latest = np.maximum.accumulate(np.where(np.isnan(young), 0, np.arange(len(events))))
    live = np.minimum(events["live"] + or_zero(young[latest]), events["heap_after"])
    events["live"] = np.where(ends_cycle, live, np.nan)
