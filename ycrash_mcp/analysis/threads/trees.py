"""The page's two trees, each within a budget of nodes: the flame graph, and who blocks whom."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from operator import itemgetter

from ycrash_mcp.analysis.threads.locks import LockGraph
from ycrash_mcp.analysis.threads.model import Frame, Thread
from ycrash_mcp.analysis.threads.rules.wording import described, site
from ycrash_mcp.reports.blocks import Node, Tone
from ycrash_mcp.units import counted

_FLAME_NODES = 3000
_FLAME_DEPTH = 180
_BLOCKING_NODES = 2000
_BLOCKING_DEPTH = 30
_MAX_TEXT = 240

_Weighted = list[tuple[tuple[Frame, ...], int, bool]]
"""Stacks, each with the number of its threads and whether they wait for a lock."""


def flame(alike: list[list[Thread]], graph: LockGraph) -> list[Node]:
    """The widest frames are opened first, so what the budget leaves out is too thin to see."""
    root = Node("", 0)
    order = count()
    stacks: _Weighted = [(group[0].frames, len(group), group[0] in graph.wanted) for group in alike]
    queue = [(0.0, next(order), 0, root, stacks)]
    made = 0
    while queue and made < _FLAME_NODES:
        _, _, depth, node, stacks = heapq.heappop(queue)
        for name, through in _callees(stacks, depth):
            value = sum(map(itemgetter(1), through))
            tone: Tone = "critical" if all(map(itemgetter(2), through)) else "neutral"
            node.children.append(child := Node(name[:_MAX_TEXT], value, "", tone))
            made += 1
            if depth < _FLAME_DEPTH:
                heapq.heappush(queue, (-value, next(order), depth + 1, child, through))
    return root.children


def _callees(stacks: _Weighted, depth: int) -> Iterable[tuple[str, _Weighted]]:
    """The methods at this depth, each with the stacks that run through it, the widest first."""
    callees: dict[str, _Weighted] = defaultdict(list)
    for stack in stacks:
        if len(stack[0]) > depth:
            callees[stack[0][~depth].method].append(stack)
    if len(callees) < 2:
        return callees.items()
    return sorted(callees.items(), key=lambda item: -sum(map(itemgetter(1), item[1])))[: _FLAME_NODES // 10]


def blocking(graph: LockGraph, roots: list[Thread]) -> list[Node]:
    """A node's value counts its thread and all behind it. Waiters at one place share a node."""
    given = set(roots)
    sizes = dict.fromkeys([*roots, *graph.behind(*roots)], 1)
    for thread in reversed(sizes):
        if thread not in given:
            sizes[graph.blocker[thread]] += sizes[thread]
    nodes = [
        Node(root.name[:_MAX_TEXT], sizes[root], described(root)[:_MAX_TEXT], "critical") for root in roots
    ]
    queue = [(0, node, root) for node, root in zip(nodes, roots, strict=True)]
    made = len(queue)
    for depth, node, thread in queue:
        groups: dict[object, list[Thread]] = {}
        for waiter in graph.waiters.get(thread, ()):
            if waiter not in given:
                key = waiter if waiter in graph.waiters else (site(waiter), graph.wanted[waiter].address)
                groups.setdefault(key, []).append(waiter)
        for group in list(groups.values())[: max(0, _BLOCKING_NODES - made)]:
            made += 1
            child = _waiters_node(graph, group, sum(sizes[waiter] for waiter in group))
            node.children.append(child)
            if depth < _BLOCKING_DEPTH and group[0] in graph.waiters:
                queue.append((depth + 1, child, group[0]))
    return nodes


def _waiters_node(graph: LockGraph, group: list[Thread], size: int) -> Node:
    first = group[0]
    label = f"{counted(len(group), 'thread')}, such as {first.name}" if group[1:] else first.name
    place = f" at {site(first)}" if first.frames else ""
    note = f"for {graph.wanted[first]}{place}"
    return Node(label[:_MAX_TEXT], size, note[:_MAX_TEXT], "warning" if first in graph.waiters else "neutral")
