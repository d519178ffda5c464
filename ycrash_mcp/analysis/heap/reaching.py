"""Finding how each object is reached, and then the waste among those that are strongly reachable."""

import numpy as np

from ycrash_mcp.analysis.heap import codes
from ycrash_mcp.analysis.heap.classes import Classes
from ycrash_mcp.analysis.heap.codes import Array
from ycrash_mcp.analysis.heap.hprof import WINDOW_BYTES, Dump
from ycrash_mcp.analysis.heap.index import Index
from ycrash_mcp.analysis.heap.kernels import reach, waste
from ycrash_mcp.analysis.heap.kernels.link import Graph
from ycrash_mcp.analysis.heap.layout import Layout

_STRENGTHS = {
    codes.REFERENCE_CLASS: codes.WEAK,
    "java.lang.ref.SoftReference": codes.SOFT,
    "java.lang.ref.FinalReference": codes.FINAL,
    "java.lang.ref.FinalizerReference": codes.FINAL,
    "java.lang.ref.PhantomReference": codes.PHANTOM,
}
_COLLECTIONS = {
    "java.util.ArrayDeque": (waste.LIST, "elements"),
    "java.util.ArrayList": (waste.LIST, "elementData"),
    "java.util.PriorityQueue": (waste.LIST, "queue"),
    "java.util.Vector": (waste.LIST, "elementData"),
    "java.util.HashMap": (waste.TABLE, "table"),
    "java.util.Hashtable": (waste.TABLE, "table"),
    "java.util.IdentityHashMap": (waste.TABLE, "table"),
    "java.util.LinkedHashMap": (waste.TABLE, "table"),
    "java.util.WeakHashMap": (waste.TABLE, "table"),
    "java.util.concurrent.ConcurrentHashMap": (waste.TABLE, "table"),
}
_CHUNK = 1 << 20


def first_holders(classes: Classes, extra_count: int) -> Array:
    """The holder number of each class's first reference field, and last the number of holders."""
    counts = [len(classes.references(kind)) for kind in range(len(classes))]
    return np.cumsum([extra_count, *counts])


def find_paths(graph: Graph, classes: Classes, holders: Array) -> reach.Paths:
    size = len(graph.class_of)
    paths = reach.Paths(np.zeros(size, np.uint8), np.full(size, -1, np.int32), np.zeros(size, np.int32))
    strengths = np.zeros(len(classes), np.uint8)
    for name, strength in _STRENGTHS.items():
        strengths[classes.family(name)] = strength
    first_holder = np.where([item.is_container for item in classes.items], -1, holders[:-1])
    extra_edges, weak_edges = [], []
    for start in range(0, len(graph.edges) + 1, _CHUNK):
        extra_edges.append(np.flatnonzero(graph.slots[start : start + _CHUNK] == codes.EXTRA_SLOT) + start)
        weak_edges.append(np.flatnonzero(graph.edges[start : start + _CHUNK] < 0) + start)
    references = graph.first_edge.searchsorted(np.concatenate(weak_edges).astype(np.uint32), "right") - 1
    tables = graph, strengths, first_holder, np.concatenate(extra_edges)
    queue = np.empty(size, np.int32)
    paths.reach[-1] = codes.STRONG
    for level in range(codes.STRONG, codes.PHANTOM + 1):
        is_seed = (strengths[graph.class_of[references]] == level) & (paths.reach[references] > 0)
        seeds = np.array([size - 1]) if level == codes.STRONG else references[is_seed]
        queue[: len(seeds)] = seeds
        reach.spread(*tables, level, queue, len(seeds), paths)
    return paths


def waste_roles(classes: Classes, layout: Layout) -> waste.Roles:
    roles = waste.Roles(
        np.zeros(len(classes), np.uint8),
        np.zeros(len(classes), np.int64),
        layout.reference,
        layout.array_header(codes.REFERENCE),
    )

    def assign(name: str, role: int, detail: int | str) -> None:
        kind = classes.named(name)
        if kind >= 0 and (value := classes.slot(kind, detail) if isinstance(detail, str) else detail) >= 0:
            roles.role[kind], roles.detail[kind] = role, value

    for name, (role, field) in _COLLECTIONS.items():
        assign(name, role, field)
    for element_type, (name, _, _, width) in codes.PRIMITIVES.items():
        assign(f"{name}[]", waste.VALUES, width)
        assign(codes.BOXES[element_type], waste.BOX, width)
    # Up to JDK 7, strings that share an array can be different parts of it.
    is_sliced = any(field.name == "offset" for field in classes.fields(classes.named("java.lang.String")))
    assign("java.lang.String", waste.SLICED_STRING if is_sliced else waste.STRING, "value")
    return roles


def count_duplicates(dump: Dump, index: Index, paths: reach.Paths, roles: waste.Roles, totals: Array) -> None:
    class_of, shallow = index["class_of"], index["shallow"]
    arrays = np.empty(int(index["class_counts"][roles.role == waste.VALUES, codes.STRONG].sum()), np.int32)
    waste.list_arrays(class_of, paths.reach, roles, arrays)
    # A large array of a size that no other has cannot be a copy, so it need not be read.
    large = np.flatnonzero(shallow[arrays] > WINDOW_BYTES // 16 // codes.SIZE_UNIT)
    _, firsts, counts = np.unique(shallow[arrays[large]], return_index=True, return_counts=True)
    if len(unique := large[firsts[counts == 1]]):
        arrays = np.delete(arrays, unique)
    seen = np.zeros(1 << (len(arrays) * 5 // 4 + 1).bit_length(), np.int64)
    batch = np.zeros((waste.BATCH, 2), np.int64)
    offsets = index["offsets"]
    for first, last in dump.windows(offsets):
        window = arrays[slice(*arrays.searchsorted(np.array([first, last], np.int32)))]
        tables = class_of, shallow, paths, roles, seen, batch
        waste.count_duplicates(dump.data, dump.id_size, offsets, window, *tables, totals)
        index.release()
