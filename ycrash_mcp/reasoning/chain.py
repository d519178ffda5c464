"""One line of reasoning: its steps, and the links between them.

A step is first planned, which may reject it and changes nothing, and then committed, which cannot fail.
Links point at marks, not at steps. A mark outlives its step for as long as something links to it, so trimming
leaves no link dangling. Nothing here walks the history to add a step.
"""

import math
from collections import deque
from collections.abc import Container, Sequence
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from ycrash_mcp.reasoning.steps import MAX_ITEMS, BranchStatus, Rejected, Step

LOW_CONFIDENCE = 0.5
_GIST_CHARACTERS = 100
# Generous estimates of what Python's own objects take, for the bound on memory.
_CHAIN_BYTES, _ENTRY_BYTES, _BRANCH_BYTES, _LINK_BYTES, _TEXT_BYTES = 4000, 1500, 1000, 500, 100


class Branch(Struct, eq=False):
    id: str
    name: str
    origin: "Mark"
    depth: int
    status: BranchStatus = "active"
    holders: int = 0
    """Its steps in the history, and the branches that leave it. It goes with the last of them."""


class Mark(Struct, eq=False, weakref=True):
    id: int
    """Unlike `number`, which authors repeat, it is unique in the chain."""
    number: int
    gist: str
    branch: Branch | None
    revised_by: tuple[int, int] | None = None
    """The id and the number of its latest correction."""
    dropped: bool = False
    in_doubt_when_dropped: bool = False


class Entry(Struct, eq=False):
    mark: Mark
    content: bytes
    """The step as JSON, whose size is known, unlike that of the objects that it decodes to."""
    time: float
    duration_ms: int
    dependencies: list[Mark]
    revises: Mark | None
    warnings: list[str]
    reports: Sequence[str]

    @property
    def size(self) -> int:
        texts = sum(_TEXT_BYTES + len(text) for text in (*self.warnings, *self.reports))
        links = _LINK_BYTES * (len(self.dependencies) + bool(self.revises))
        return _ENTRY_BYTES + len(self.content) + texts + links + _BRANCH_BYTES * bool(self.mark.branch)

    def doubts(self, in_doubt: Container[int] = ()) -> list[Mark]:
        """Its dependencies that were revised or are `in_doubt`, less those whose correction it knows."""
        known = {self.mark.id, *(mark.id for mark in self.dependencies)}
        return [
            mark
            for mark in self.dependencies
            if mark is not self.revises
            and (
                mark.revised_by[0] not in known
                if mark.revised_by
                else mark.id in in_doubt or mark.in_doubt_when_dropped
            )
        ]


class Chain:
    def __init__(self, number: int) -> None:
        self.number = number
        self.entries: deque[Entry] = deque()
        self.branches: dict[str, Branch] = {}
        self.tools: dict[str, None] = {}
        self.completed = False
        self.dropped = 0
        self.size = _CHAIN_BYTES
        self._branches_made = 0
        self._marks: WeakValueDictionary[int | tuple[str, int], Mark] = WeakValueDictionary()
        """The newest of each step number, and of each number on each branch. The main line is ""."""

    def plan(self, step: Step, now: float, max_depth: int | None, reports: Sequence[str]) -> Entry:
        """Raises `Rejected`."""
        warnings = _remarks(step)
        branch = self._branch_of(step, now, max_depth, warnings)
        if step.step_number in self._marks:
            warnings.append(
                f"Step number {step.step_number} was used before. Both steps are kept, and the number now "
                "means the newer, unless a step's own branch has the other. "
                "To begin anew, end this chain with is_final_step, or give another session_id."
            )
        revises = self._find(step.revises_step, branch) if step.revises_step else None
        if step.revises_step and not revises:
            warnings.append(f"Step {step.revises_step} is not in this chain, so nothing was revised.")
        entry = Entry(
            Mark(
                self.dropped + len(self.entries) + 1,
                step.step_number,
                step.outcome[:_GIST_CHARACTERS],
                branch,
            ),
            # Copied, since the encoder leaves spare room behind what it wrote.
            bytes(memoryview(msgspec.json.encode(step))),
            now,
            max(0, round((now - self.entries[-1].time) * 1000)) if self.entries else 0,
            self._dependencies(step, branch, warnings),
            revises,
            warnings,
            reports,
        )
        if revised := [mark.number for mark in entry.doubts() if mark.revised_by]:
            warnings.append(f"This depends on {_steps(revised)}, since revised. Check that it still holds.")
        return entry

    def commit(self, step: Step, entry: Entry) -> None:
        mark, branch = entry.mark, entry.mark.branch
        if branch:
            if not branch.holders:
                self._open(branch)
            branch.holders += 1
            branch.name = step.branch_name or branch.name
            branch.status = step.branch_status or branch.status
        if entry.revises:
            entry.revises.revised_by = mark.id, mark.number
        for tool in step.tools:
            if tool not in self.tools and len(self.tools) < MAX_ITEMS:
                self.tools[tool] = None
                self.size += _TEXT_BYTES + len(tool.encode())
        self._marks[mark.number] = self._marks[branch.id if branch else "", mark.number] = mark
        self.entries.append(entry)
        self.size += entry.size
        self.completed = step.is_final_step

    def trim(self, most_steps: int, most_bytes: float = math.inf) -> str | None:
        """Drops the oldest steps, but never the newest, and says what went."""
        numbers, branches = [], []
        while len(self.entries) > 1 and (len(self.entries) > most_steps or self.size > most_bytes):
            entry = self.entries.popleft()
            entry.mark.dropped, entry.mark.in_doubt_when_dropped = True, bool(entry.doubts())
            self.dropped += 1
            self.size -= entry.size
            numbers.append(entry.mark.number)
            branches += self._release(entry.mark.branch)
        if not numbers:
            return None
        return f"Dropped {_steps(numbers)}" + "".join(f", branch {name}" for name in branches[:10])

    def _find(self, number: int, branch: Branch | None) -> Mark | None:
        """Parallel branches reuse numbers, so a step means its own line's first."""
        while branch:
            if mark := self._marks.get((branch.id, number)):
                return mark
            branch = branch.origin.branch
        return self._marks.get(("", number)) or self._marks.get(number)

    def _dependencies(self, step: Step, branch: Branch | None, warnings: list[str]) -> list[Mark]:
        found = {number: self._find(number, branch) for number in step.dependencies}
        if missing := [number for number, mark in found.items() if not mark]:
            warnings.append(f"dependencies names {_steps(missing)}, not in this chain and so not linked.")
        if later := [number for number, mark in found.items() if mark and number > step.step_number]:
            warnings.append(f"dependencies names {_steps(later)}, numbered after this one.")
        return list(filter(None, found.values()))

    def _branch_of(self, step: Step, now: float, max_depth: int | None, warnings: list[str]) -> Branch | None:
        if branch := self.branches.get(step.branch_id or ""):
            if branch.status != "active" and not step.branch_status:
                raise Rejected(
                    f"Branch {branch.id} is {branch.status}.",
                    "Set branch_status to active to reopen it, or leave branch_id out for the main line.",
                )
            if step.branch_from not in (None, branch.origin.number):
                self._origin(step)
                warnings.append(
                    f"Branch {branch.id} starts from step {branch.origin.number}. This continues it."
                )
            return branch
        if step.branch_from:
            return self._new_branch(step, now, max_depth)
        if step.branch_id:
            raise Rejected(
                f"There is no branch {step.branch_id} in this chain.",
                "Give branch_from to start it, or the branch_id of a branch that crash_history lists.",
            )
        if step.branch_status:
            raise Rejected(
                "branch_status applies to a branch, and this step is on none.", "Give branch_id too."
            )
        if step.branch_name:
            warnings.append("branch_name was not used, since there is no branch_from or branch_id.")
        return None

    def _origin(self, step: Step) -> Mark:
        origin = self._marks.get(step.branch_from or 0)
        if origin is None or origin.dropped:
            raise Rejected(
                f"Cannot branch from step {step.branch_from}, which is not in this chain's history.",
                "Set branch_from to a step that crash_history lists.",
            )
        return origin

    def _new_branch(self, step: Step, now: float, max_depth: int | None) -> Branch:
        origin = self._origin(step)
        depth = origin.branch.depth + 1 if origin.branch else 1
        if max_depth and depth > max_depth:
            raise Rejected(
                f"A branch from step {origin.number} would be {depth} deep, and the limit is {max_depth}.",
                "Set branch_from to a step nearer the main line, or raise CRASH_MAX_BRANCH_DEPTH.",
            )
        stamp = int(now * 1000)
        while f"branch-{stamp}" in self.branches:
            stamp += 1
        return Branch(
            step.branch_id or f"branch-{stamp}", f"Alternative {self._branches_made + 1}", origin, depth
        )

    def _open(self, branch: Branch) -> None:
        self.branches[branch.id] = branch
        self._branches_made += 1
        if branch.origin.branch:
            branch.origin.branch.holders += 1

    def _release(self, branch: Branch | None) -> list[str]:
        gone = []
        while branch:
            branch.holders -= 1
            if branch.holders:
                break
            gone.append(self.branches.pop(branch.id).id)
            branch = branch.origin.branch
        return gone


def _remarks(step: Step) -> list[str]:
    if step.confidence is not None and step.confidence < LOW_CONFIDENCE:
        return [f"Confidence is low ({step.confidence:g}). Look for more evidence before building on this."]
    return []


def _steps(numbers: list[int]) -> str:
    more = f" and {len(numbers) - 10} more" if len(numbers) > 10 else ""
    return f"step{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers[:10]))}{more}"
