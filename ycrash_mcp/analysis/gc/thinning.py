"""Fewer points for a chart, with every spike kept."""

import numpy as np

from ycrash_mcp.analysis.gc.model import Floats, Indexes


def thinned(x: Floats, y: Floats, points: int) -> Indexes:
    """At most `points` rows that have both values: the lowest and the highest in each slice of the x axis."""
    rows = np.flatnonzero(~np.isnan(x + y))
    if len(rows) <= points:
        return rows
    x, y = np.maximum.accumulate(x[rows]), y[rows]
    edges = np.searchsorted(x, np.linspace(x[0], x[-1], max(points // 2, 1), endpoint=False))
    starts = edges[np.diff(edges, prepend=-1) > 0]
    lengths = np.diff(starts, append=len(y))
    kept = np.zeros(len(y), np.bool_)
    for extreme in (np.maximum, np.minimum)[:points]:
        hits = np.flatnonzero(y == np.repeat(extreme.reduceat(y, starts), lengths))
        kept[hits[np.searchsorted(hits, starts)]] = True
    return rows[kept]


def x_axis(time: Floats) -> Floats:
    """Seconds or, for a log with no timestamps, each event's place in it."""
    return np.arange(len(time), dtype=np.float64) if np.isnan(time).all() else time
