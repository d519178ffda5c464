"""Breadth-first search from the roots: how each object is reached, by what path, and for which field."""

from typing import NamedTuple

from ycrash_mcp.analysis.heap.codes import CLASS_SLOT, ELEMENT_SLOT, EXTRA_SLOT, SIZE_UNIT, Array
from ycrash_mcp.analysis.heap.kernels.jit import kernel, prefetch
from ycrash_mcp.analysis.heap.kernels.link import Graph

_SPENT = 1 << 16


class Paths(NamedTuple):
    reach: Array
    via: Array
    """The node before this one on a shortest path."""
    holder: Array
    """The last field on that path that is not inside a JDK container.

    An extra edge has its place among the extras as its number. Instance fields are numbered after those.
    """


@kernel
def spread(
    graph: Graph,
    strengths: Array,
    first_holder: Array,
    extra_edges: Array,
    level: int,
    queue: Array,
    tail: int,
    paths: Paths,
) -> None:
    """Give `level` to all that is unreached so far and that the first `tail` nodes of `queue` lead to."""
    head = 0
    while head < tail:
        if head > _SPENT and head > tail - head:  # Reuse the front, so that little of the queue is touched.
            for place in range(tail - head):
                queue[place] = queue[head + place]
            head, tail = 0, tail - head
        if head + 16 < tail:
            prefetch(graph.first_edge, queue[head + 16])
            prefetch(graph.class_of, queue[head + 16])
            prefetch(paths.holder, queue[head + 16])
            prefetch(graph.edges, graph.first_edge[queue[head + 8]])
            prefetch(graph.slots, graph.first_edge[queue[head + 8]])
        node = queue[head]
        head += 1
        kind = graph.class_of[node]
        for edge in range(graph.first_edge[node], graph.first_edge[node + 1]):
            target = graph.edges[edge]
            if target < 0:
                if strengths[kind] > level:
                    continue
                target = ~target
            if paths.reach[target]:
                continue
            slot, holder = graph.slots[edge], paths.holder[node]
            if slot == EXTRA_SLOT:
                holder, high = 0, len(extra_edges) - 1
                while holder < high:
                    middle = (holder + high) >> 1
                    if extra_edges[middle] < edge:
                        holder = middle + 1
                    else:
                        high = middle
            elif slot not in (ELEMENT_SLOT, CLASS_SLOT) and first_holder[kind] >= 0:
                holder = first_holder[kind] + slot
            paths.reach[target] = level
            paths.via[target] = node
            paths.holder[target] = holder
            queue[tail] = target
            tail += 1


@kernel
def tally(
    class_of: Array, shallow: Array, reach: Array, first: int, last: int, counts: Array, sizes: Array
) -> None:
    """Objects and bytes, by class and by reach."""
    for node in range(first, last):
        counts[class_of[node], reach[node]] += 1
        sizes[class_of[node], reach[node]] += shallow[node] * SIZE_UNIT
