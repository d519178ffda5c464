"""What every heap report has, sick or healthy: totals, the histogram and the dominator tree."""

import time
from typing import Any

import numpy as np

from ycrash_mcp.analysis.contract import listed
from ycrash_mcp.analysis.heap import codes
from ycrash_mcp.analysis.heap.model import Heap, leading
from ycrash_mcp.analysis.heap.rules.common import Case, table
from ycrash_mcp.reports.blocks import Fact, Facts, Node, Section, Tree
from ycrash_mcp.units import counted

_RESULT_CLASSES, _PAGE_CLASSES = 25, 1000
_RESULT_OBJECTS = 10
_TREE_NODES, _TREE_DEPTH, _TREE_WIDTH, _TREE_ROOTS = 600, 12, 10, 30
_LAST_SECOND = 253_402_300_799


def summary(case: Case) -> dict[str, Any]:
    heap, facts = case.heap, case.heap.facts
    sizes = heap.class_sizes.sum(0).tolist()
    class_count = sum(item.node >= 0 for item in facts.classes)
    seconds = heap.dump.epoch_ms // 1000
    figures = {
        "objectCount": heap.root - class_count,
        "totalBytes": sum(sizes),
        "reachableBytes": sizes[codes.STRONG],
        "softlyReachableBytes": sizes[codes.SOFT],
        "weaklyReachableBytes": sizes[codes.WEAK] + sizes[codes.PHANTOM],
        "finalizableBytes": sizes[codes.FINAL],
        "unattributedBytes" if facts.damage else "unreachableBytes": sizes[codes.UNREACHABLE],
        "classCount": class_count,
        "classLoaderCount": len({item.loader_id for item in facts.classes}),
        "threadCount": len(case.paths.threads.nodes) or None,
        "gcRootCount": len(case.paths.threads.roots) or None,
        "missingReferenceCount": facts.dangling,
        "partial": bool(facts.damage),
        "jdk": facts.jdk,
        "format": heap.dump.format,
        "idBytes": heap.dump.id_size,
        "objectHeaderBytes": facts.layout.header,
        "referenceBytes": facts.layout.reference,
        "alignmentBytes": facts.layout.alignment,
        "capturedAt": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
        if 0 < seconds < _LAST_SECOND
        else None,
    }
    return {key: value for key, value in figures.items() if value is not None}


def warnings(heap: Heap) -> list[str]:
    facts, name, found = heap.facts, heap.dump.name, []
    if facts.damage:
        found.append(
            f"{name} is a partial dump: {'; '.join(facts.damage)}. Every figure covers only what was read, "
            "and a leak can be missed."
        )
    if facts.dump_count > 1:
        found.append(f"{name} holds {facts.dump_count} heap dumps. Only the first was analysed.")
    if not facts.is_layout_measured:
        found.append(
            f"The ids are not addresses that show object sizes, so sizes assume {facts.layout.description}."
        )
    # A sound dump has some too: HotSpot leaves out the objects of archived classes that it never loaded.
    if facts.dangling > max(5000, heap.root / 100):
        found.append(
            f"{counted(facts.dangling, 'reference')} to objects that are not in the dump were skipped."
        )
    return found


def sections(case: Case) -> dict[str, Any]:
    heap, kinds = case.heap, case.heap.classes_by_size()
    large = []
    for place in heap.largest_children(0, _RESULT_OBJECTS):
        node, size = heap.node_at(place), heap.retained_at(place)
        named = {"objectName": heap.name(node), "percentage": heap.percent(size), "size": _ycrash_size(size)}
        large.append(named | {"retainedBytes": size, "objectId": heap.object_id(node)})
    return {
        **listed("largeObjects", large, _RESULT_OBJECTS, len(heap.children(0))),
        **listed("classHistogram", heap.histogram(kinds[:_RESULT_CLASSES]), _RESULT_CLASSES, len(kinds)),
    }


def _ycrash_size(size: int) -> str:
    """`45.71mb`."""
    power = min(4, max(0, size.bit_length() - 1) // 10)
    return f"{round(size / 1024**power, 2):g}{('b', 'kb', 'mb', 'gb', 'tb')[power]}"


def totals_section(case: Case, figures: dict[str, Any]) -> Section:
    labels = {
        "totalBytes": "All objects",
        "reachableBytes": "Strongly reachable",
        "softlyReachableBytes": "Only softly reachable",
        "weaklyReachableBytes": "Only weakly reachable",
        "finalizableBytes": "Kept for finalizers",
        "unreachableBytes": "Unreachable",
        "unattributedBytes": "No known holder",
        "objectCount": "Objects",
        "classCount": "Classes",
        "threadCount": "Threads",
    }
    facts = [
        Fact(label, figures[key], "bytes" if key.endswith("Bytes") else "count")
        for key, label in labels.items()
        if figures.get(key)
    ]
    jdk = f"JDK {figures['jdk']}" if "jdk" in figures else figures["format"]
    return Section(
        "overview", "Overview", [Facts("", facts)], note=f"{jdk}, {case.heap.facts.layout.description}."
    )


def tree_section(case: Case) -> Section:
    roots = _tree(case)
    return Section(
        "dominators",
        "Retained size",
        [Tree("", roots, "bytes", "treemap"), Tree("Dominator tree", roots, "bytes")],
        note="An object retains what would be collected without it. Only strong references count.",
    )


def histogram_section(heap: Heap, evidence_for: list[str]) -> Section:
    kinds = heap.classes_by_size()
    columns = {
        "className": "Class",
        "instances": "Objects",
        "shallowBytes": "Shallow size",
        "retainedBytes": "Retained",
    }
    rows = table("", heap.histogram(kinds[:_PAGE_CLASSES]), len(kinds), **columns)
    note = "Objects and shallow sizes include unreachable objects."
    return Section("histogram", "Class histogram", [rows], evidence_for, note)


def _tree(case: Case) -> list[Node]:
    """The top of the dominator tree. The largest object that is not yet open is opened next."""
    heap, top = case.heap, Node("", 0)
    closed, budget = [(0, 0, top)], _TREE_NODES
    while closed and budget > 0:
        place, depth, parent = closed.pop(max(range(len(closed)), key=lambda at: closed[at][2].value))
        children = heap.children(place)
        shown = heap.largest_children(place, _TREE_WIDTH if place else _TREE_ROOTS)
        if len(children) > 100 * _TREE_WIDTH:  # A few of thousands that are alike tell little.
            shown = [
                c
                for n, c in enumerate(shown)
                if n < 2 or heap.retained_at(c) * 1000 > heap.retained_at(place)
            ]
        for child in shown:
            parent.children.append(_node(case, place, child))
            if depth < _TREE_DEPTH:
                closed.append((child, depth + 1, parent.children[-1]))
        if len(children) > len(shown):
            parent.children += _groups(heap, children[~np.isin(children, shown)])
        budget -= len(parent.children) + 1
    return top.children


def _node(case: Case, parent: int, place: int) -> Node:
    heap = case.heap
    node, source = heap.node_at(place), heap.node_at(parent)
    is_named = parent and heap.index["via"][node] == source and not heap.class_of(source).element_type
    note = f"{case.paths.link(source, node)}, " if is_named else ""
    return Node(heap.name(node), heap.retained_at(place), note + heap.object_id(node))


def _groups(heap: Heap, places: codes.Array) -> list[Node]:
    """The objects that are not shown singly, by class."""
    counts, sizes = heap.by_class(heap.index["nodes"][places], heap.index["retained"][places])
    kinds = leading(sizes, 3)
    groups = [Node(f"{counts[k]:,} more {heap.classes[k].name}", int(sizes[k])) for k in kinds]
    if others := len(places) - int(counts[kinds].sum()):
        groups.append(Node(counted(others, "other object"), int(sizes.sum() - sizes[kinds].sum())))
    return groups
