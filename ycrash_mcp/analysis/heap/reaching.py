"""Finding how each object is reached from the GC roots."""

import numpy as np

from ycrash_mcp.analysis.heap import codes
from ycrash_mcp.analysis.heap.classes import Classes
from ycrash_mcp.analysis.heap.codes import Array
from ycrash_mcp.analysis.heap.index import Index
from ycrash_mcp.analysis.heap.kernels import reach
from ycrash_mcp.analysis.heap.kernels.link import Graph

_STRENGTHS = {
    codes.REFERENCE_CLASS: codes.WEAK,
    "java.lang.ref.SoftReference": codes.SOFT,
    "java.lang.ref.FinalReference": codes.FINAL,
    "java.lang.ref.FinalizerReference": codes.FINAL,
    "java.lang.ref.PhantomReference": codes.PHANTOM,
}
_CHUNK = 1 << 20


def first_holders(classes: Classes, extra_count: int) -> Array:
    """The holder number of each class's first reference field, and last the number of holders."""
    counts = [len(classes.references(kind)) for kind in range(len(classes))]
    return np.cumsum([extra_count, *counts])


def find_paths(index: Index, classes: Classes) -> reach.Paths:
    graph, deferred = Graph(*index.arrays(Graph._fields)), index["deferred"]
    size = len(graph.class_of)
    paths = reach.Paths(np.zeros(size, np.uint8), np.full(size, -1, np.int32), np.zeros(size, np.int32))
    extra_edges, weak_edges = [], []
    for start in range(0, len(graph.edges) + 1, _CHUNK):
        extra_edges.append(np.flatnonzero(graph.slots[start : start + _CHUNK] == codes.EXTRA_SLOT) + start)
        weak_edges.append(np.flatnonzero(graph.edges[start : start + _CHUNK] < 0) + start)
    references = graph.first_edge.searchsorted(np.concatenate(weak_edges).astype(np.uint32), "right") - 1
    rules = reach.Rules(
        np.zeros(len(classes), np.uint8),
        np.where([item.is_container for item in classes.items], -1, index["first_holders"][:-1]),
        np.concatenate(extra_edges),
        np.zeros(len(index["extra_sources"]), bool),
    )
    rules.is_deferred[deferred] = True
    for name, strength in _STRENGTHS.items():
        rules.strengths[classes.family(name)] = strength
    sources, targets, holders = index.arrays(["extra_sources", "extra_targets", "deferred_holders"])
    late = reach.Deferred(sources[deferred], targets[deferred], holders)
    queue = np.empty(size, np.int32)
    paths.reach[-1] = codes.STRONG
    for level in range(codes.STRONG, codes.PHANTOM + 1):
        is_seed = (rules.strengths[graph.class_of[references]] == level) & (paths.reach[references] > 0)
        seeds = np.array([size - 1]) if level == codes.STRONG else references[is_seed]
        queue[: len(seeds)] = seeds
        reach.spread(graph, rules, level, queue, len(seeds), late, paths)
    return paths
