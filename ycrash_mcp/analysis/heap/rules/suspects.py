"""`leak-suspect`: one object, or many of a class, that retain much of the heap."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from ycrash_mcp.analysis.contract import Finding, listed
from ycrash_mcp.analysis.heap import codes
from ycrash_mcp.analysis.heap.codes import Array
from ycrash_mcp.analysis.heap.model import Heap, leading
from ycrash_mcp.analysis.heap.paths import path_text
from ycrash_mcp.analysis.heap.rules.common import Case, Outcome, chain, retained_by_class, table
from ycrash_mcp.reports.blocks import Block, Fact, Facts, Section
from ycrash_mcp.units import counted, size_text

_NEARLY_ALL = 0.8
_MAX_DEPTH = 60
_LOOK_AHEAD = 10


class _Suspect(Struct):
    places: Array
    """One object, or the members of a group."""
    point: int | None = None
    """Where one object's memory fans out."""


def examine(case: Case) -> Outcome:
    rows = [_describe(case, suspect) for suspect in _Search(case).among_children(0, 0)]
    rows.sort(key=lambda row: -row["retainedBytes"])
    findings = [_finding(case, row) for row in rows] or list(_without_holder(case))
    page = [Section("suspects", "Leak suspects", [b for row in rows for b in _blocks(row)], ["leak-suspect"])]
    return Outcome(findings, listed("leakSuspects", rows, 10), page if rows else [])


class _Search:
    """Goes down the dominator tree, through owners of many things, to the structures that are large."""

    def __init__(self, case: Case) -> None:
        self._case = case
        self._heap = heap = case.heap
        family = heap.classes.family
        self._threads = set(family("java.lang.Thread"))
        # What these retain belongs to their local variables, static fields or classes.
        self._scopes = {*self._threads, *family("java.lang.Class"), *family("java.lang.ClassLoader")}
        self._class_class = heap.classes.named("java.lang.Class")

    def among_children(self, place: int, depth: int) -> Iterator[_Suspect]:
        heap, least = self._heap, self._case.notable
        children = heap.children(place)
        sizes = heap.index["retained"][children]
        for child in children[sizes >= least].tolist():
            yield from self._visit(child, child, depth + 1)
        small, sizes = children[sizes < least], sizes[sizes < least]
        nodes = heap.index["nodes"][small]
        totals = heap.by_class(nodes, sizes)[1]
        for kind in np.flatnonzero(totals >= least).tolist():
            members = heap.index["class_of"][nodes] == kind
            if place and self._kind(place) not in self._scopes and totals[kind] * 2 > heap.retained_at(place):
                yield _Suspect(np.array([place]), place)
            elif kind in self._threads:
                yield self._across_threads(small[members])
            elif self._is_one_cause(kind, nodes[members], sizes[members]):
                yield _Suspect(small[members])

    def _visit(self, place: int, outer: int, depth: int) -> Iterator[_Suspect]:
        """`outer` is the outermost of the containers that lead straight down to `place`."""
        heap = self._heap
        is_end = depth > _MAX_DEPTH or (self._kind(place) not in self._scopes and self._is_recursive(place))
        if not is_end and (not self._is_container(place) or self._holds_classes(place)):
            yield from self.among_children(place, depth)
            return
        heavy = self._heaviest(place)
        if is_end or not heavy or heap.retained_at(heavy) < _NEARLY_ALL * heap.retained_at(place):
            yield _Suspect(np.array([outer]), place)
        else:
            # What is found further down may be too small alone, and must not hide the container.
            below = list(self._visit(heavy, outer if self._is_container(heavy) else heavy, depth + 1))
            is_just_over = heap.retained_at(heavy) < self._case.notable
            yield from below or ([_Suspect(np.array([outer]), place)] if is_just_over else [])

    def _across_threads(self, threads: Array) -> _Suspect:
        """What most of the threads' memory is in, if that is objects of one class."""
        heap = self._heap
        held = np.flatnonzero(np.isin(heap.index["parents"], threads))
        nodes = heap.index["nodes"][held]
        totals = heap.by_class(nodes, heap.index["retained"][held])[1]
        is_enough = totals.max() >= _NEARLY_ALL * heap.index["retained"][threads].sum()
        return _Suspect(held[heap.index["class_of"][nodes] == totals.argmax()] if is_enough else threads)

    def _is_one_cause(self, kind: int, nodes: Array, sizes: Array) -> bool:
        """Classes and shared strings add up in any large program, with nobody to blame for them."""
        heap = self._heap
        if kind == self._class_class:
            return False
        if not heap.classes[kind].is_container or sizes.sum() * 2 > heap.reachable:
            return True
        return self._case.paths.main_holder(nodes, sizes)[1] >= 0.5

    def _is_recursive(self, place: int) -> bool:
        """Whether it heads a chain or a tree of its own class."""
        kind, is_container, repeats = self._kind(place), self._is_container(place), 0
        if self._heap.classes[kind].element_type:
            return False
        for _ in range(_LOOK_AHEAD):
            place = self._heaviest(place)
            if (
                not place
                or self._kind(place) in self._scopes
                or (is_container and not self._is_container(place))
            ):
                return False
            repeats += self._kind(place) == kind
            if repeats == 2:
                return True
        return False

    def _holds_classes(self, place: int) -> bool:
        heavy = self._heaviest(place)
        return bool(heavy) and self._kind(heavy) == self._class_class

    def _heaviest(self, place: int) -> int:
        children = self._heap.children(place)
        return int(children[self._heap.index["retained"][children].argmax()]) if len(children) else 0

    def _kind(self, place: int) -> int:
        return self._heap.kind(self._heap.node_at(place))

    def _is_container(self, place: int) -> bool:
        return self._heap.classes[self._kind(place)].is_container


def _describe(case: Case, suspect: _Suspect) -> dict[str, Any]:
    heap = case.heap
    nodes, sizes = heap.index["nodes"][suspect.places], heap.index["retained"][suspect.places]
    node = case.paths.main_holder(nodes, sizes)[0]
    row: dict[str, Any] = {
        "className": heap.name(node),
        "retainedBytes": int(sizes.sum()),
        "percent": heap.percent(int(sizes.sum())),
        "instances": len(nodes),
        "objectId": heap.object_id(node),
        "heldBy": case.paths.holder_of(node),
        "path": case.paths.path(node),
    }
    if suspect.point is not None:
        children = len(heap.children(suspect.point))
        row["accumulationPoint"] = heap.brief(heap.node_at(suspect.point)) | {"children": children}
    return row | _contents(heap, suspect.places)


def _contents(heap: Heap, places: Array) -> dict[str, Any]:
    """The classes of all that the `places` retain."""
    counts, sizes = retained_by_class(heap, places)
    rows = [
        {
            "className": heap.classes[kind].name,
            "instances": int(counts[kind]),
            "shallowBytes": int(sizes[kind]),
        }
        for kind in leading(sizes, 6)
    ]
    return listed("contents", rows, 6, int(np.count_nonzero(sizes)))


def _subject(row: dict[str, Any]) -> str:
    return (
        f"{row['instances']:,} instances of {row['className']}" if row["instances"] > 1 else row["className"]
    )


def _finding(case: Case, row: dict[str, Any]) -> Finding:
    size, is_group = row["retainedBytes"], row["instances"] > 1
    verb = "retain" if is_group else "retains"
    filling = ", ".join(
        f"{part['instances']:,} {part['className']} ({size_text(part['shallowBytes'])})"
        for part in row["contents"][:4]
    )
    held = "" if row["heldBy"].startswith("GC root") else f" held by {row['heldBy']}"
    evidence = (
        f"{_subject(row)} {verb} {case.share_text(size)}: {filling}. "
        f"Path from a GC root{' to one of them' if is_group else ''}: {path_text(row['path'])}."
    )
    if (point := row.get("accumulationPoint")) and point["children"] >= 10:
        evidence += f" It accumulates in {point['className']}, over {counted(point['children'], 'object')}."
    title = f"{_subject(row)}{held} {verb} {size_text(size)} ({row['percent']:.0f}% of the heap)"
    return Finding(
        "leak-suspect", case.severity(size), title, evidence, _advice(row), {"objectId": row["objectId"]}
    )


def _advice(row: dict[str, Any]) -> str:
    holder = row["heldBy"]
    if holder.startswith("local variable"):
        fix = f"The {holder} keeps it until that method returns: stream or page the data."
    elif holder.startswith("GC root: thread"):
        fix = "Each lives as long as its thread: bound the number of threads, or what each one keeps."
    elif holder.startswith("GC root"):
        fix = f"Native code or the JVM holds it ({holder}): look for a missing DeleteGlobalRef or close()."
    elif any("Queue" in step["className"] + step["via"] for step in row["path"][-3:]):
        fix = f"Work arrives in {holder} faster than it leaves: bound the queue, and check its consumer."
    else:
        fix = f"Find what adds to {holder} and never removes: remove finished entries, or bound it."
    return f"{fix} One dump shows size, not growth: if this is meant to be large, compare with a later dump."


def _blocks(row: dict[str, Any]) -> list[Block]:
    facts = [
        Fact("Retained", row["retainedBytes"], "bytes", "warning"),
        Fact("Of the reachable heap", row["percent"], "percent"),
        Fact("Held by", row["heldBy"], "code"),
    ]
    columns = {"className": "Class", "instances": "Objects", "shallowBytes": "Shallow size"}
    return [
        Facts(_subject(row), facts),
        chain("Path from a GC root", row["path"]),
        table("What fills it", row["contents"], row.get("contentsTotal"), **columns),
    ]


def _without_holder(case: Case) -> Iterator[Finding]:
    """In a partial dump, the holder may be in the part that is lost."""
    heap = case.heap
    sizes, total = heap.class_sizes[:, codes.UNREACHABLE], int(heap.class_sizes.sum())
    counts = heap.class_counts[:, codes.UNREACHABLE]
    if heap.facts.damage and sizes.sum() >= max(case.notable, total / 2):
        filling = ", ".join(
            f"{counts[kind]:,} {heap.classes[kind].name} ({size_text(sizes[kind])})"
            for kind in leading(sizes, 4)
        )
        yield Finding(
            "leak-suspect",
            "warning",
            f"{size_text(sizes.sum())} of this partial dump has no known holder",
            f"Of {size_text(total)} that was read, these have no path from a root that was read: {filling}.",
            "They are garbage, or their holder is in the part that is missing. Capture a whole dump to tell.",
        )
