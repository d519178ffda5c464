"""Who waits for whom in one snapshot."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ycrash_mcp.analysis.threads.formats.stacks import suspension
from ycrash_mcp.analysis.threads.model import Lock, LockKey, ReportedWait, Snapshot, Thread


class Deadlock(Struct):
    members: list[Thread]
    """Each waits for the next, and the last for the first."""
    victims: list[Thread]
    """They wait behind the cycle, directly or not, but are no part of it."""


class LockGraph:
    """Built from the lock lines and the JVM's deadlock report together, since either can be missing.

    A thread waits for one lock at most, so every thread is in a cycle or in a tree under one root.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._threads = snapshot.threads
        self.owners: dict[LockKey, Thread] = _owners(snapshot.threads)
        """By `Lock.key`."""
        self.wanted: dict[Thread, Lock] = {}
        """The lock that keeps each thread from running. Waiting for a signal or for work is not here."""
        self.blocker: dict[Thread, Thread] = {}
        """The owner of that lock, where the dump shows one."""
        self._read_lock_lines()
        self._read_report(snapshot.reported)
        self.waiters: dict[Thread, list[Thread]] = {}
        """The reverse of `blocker`."""
        for waiter, owner in self.blocker.items():
            self.waiters.setdefault(owner, []).append(waiter)
        self.deadlocks: list[Deadlock] = []
        self.class_init_deadlocks: list[Deadlock] = []
        for members in self._cycles():
            initializing = any(self.wanted[member].use == "initializing" for member in members)
            found = self.class_init_deadlocks if initializing else self.deadlocks
            found.append(Deadlock(members, self.behind(*members)))

    def behind(self, *threads: Thread) -> list[Thread]:
        """Every other thread that waits for one of these, directly or not, the nearest first."""
        given = set(threads)
        found = list(threads)
        for thread in found:
            found += [waiter for waiter in self.waiters.get(thread, ()) if waiter not in given]
        return found[len(threads) :]

    def roots(self) -> list[Thread]:
        """The threads that hold others up and wait for no known owner themselves."""
        return [thread for thread in self.waiters if thread not in self.blocker]

    def ownerless(self) -> list[list[Thread]]:
        """The waiters of each lock whose owner the dump does not show."""
        groups: dict[object, list[Thread]] = defaultdict(list)
        for thread, lock in self.wanted.items():
            if thread not in self.blocker:
                groups[lock.key or lock.class_name or thread.frames[:1]].append(thread)
        return list(groups.values())

    def _read_lock_lines(self) -> None:
        unresolved = []
        for thread in self._threads:
            if not (
                thread.awaited or thread.state == "BLOCKED" or thread.status.startswith("in Object.wait")
            ):
                continue
            lock = _contended(thread)
            if lock is None:
                continue
            owner = self.owners.get(lock.key)
            names_owner = lock.owner_id is not None or lock.owner_name is not None
            if owner or names_owner or _must_have_an_owner(thread, lock):
                self.wanted[thread] = lock
            if owner is None and (names_owner or lock.use == "initializing"):
                unresolved.append(thread)
            elif owner and (owner is not thread or thread.state == "WAITING"):
                self.blocker[thread] = owner
        if unresolved:
            self._find_named_owners(unresolved)

    def _find_named_owners(self, waiters: list[Thread]) -> None:
        by_id = {thread.java_id: thread for thread in self._threads if thread.java_id is not None}
        by_name = _by_name(self._threads)
        initializers = _initializers(self._threads)
        for waiter in waiters:
            lock = self.wanted[waiter]
            if lock.use == "initializing":
                candidates = initializers.get(lock.class_name, [])
            elif lock.owner_id is not None and lock.owner_id in by_id:
                candidates = [by_id[lock.owner_id]]
            else:
                candidates = by_name.get(lock.owner_name or "", []) if lock.owner_name else []
            if len(candidates) == 1 and candidates[0] is not waiter:
                self.blocker[waiter] = candidates[0]
                if lock.address:
                    self.owners[lock.key] = candidates[0]

    def _read_report(self, reported: list[ReportedWait]) -> None:
        if not reported:
            return
        by_name = _by_name(self._threads)
        by_wait = {(thread.name, lock.key): thread for thread, lock in self.wanted.items()}
        waiters = [_reported_thread(wait, by_name, by_wait) for wait in reported]
        earlier: dict[str, Thread] = {}
        for index, (wait, waiter) in enumerate(zip(reported, waiters, strict=True)):
            earlier.setdefault(wait.waiter, waiter)
            # Names can repeat, but an owner is the report's next entry, unless it closes the cycle.
            following = [thread for thread in waiters[index + 1 : index + 2] if thread.name == wait.owner]
            owner = following[0] if following else earlier.get(wait.owner or "")
            if owner is None and wait.owner:
                owner = next(iter(by_name.get(wait.owner, ())), None)
            if owner and wait.owner and waiter not in self.blocker:
                lock = self.wanted[waiter] = wait.lock or self.wanted.get(waiter) or Lock("entering", "")
                self.blocker[waiter] = owner
                if lock.address:
                    self.owners.setdefault(lock.key, owner)
        for waiter, lock in self.wanted.items():
            if waiter not in self.blocker and self.owners.get(lock.key, waiter) is not waiter:
                self.blocker[waiter] = self.owners[lock.key]

    def _cycles(self) -> list[list[Thread]]:
        cycles = []
        walk_of: dict[Thread, Thread] = {}
        for start in self.waiters:
            path = []
            thread: Thread | None = start
            while thread is not None and thread not in walk_of:
                walk_of[thread] = start
                path.append(thread)
                thread = self.blocker.get(thread)
            if thread is not None and path and walk_of[thread] is start:
                cycle = path[path.index(thread) :]
                first = min(range(len(cycle)), key=lambda index: cycle[index].name)
                cycles.append(cycle[first:] + cycle[:first])
        return cycles


def _owners(threads: Iterable[Thread]) -> dict[LockKey, Thread]:
    owners: dict[LockKey, Thread] = {}
    for thread in threads:
        for lock in thread.held:
            # HotSpot prints "locked" for a monitor that a thread is just about to get, too.
            arriving = thread.state == "BLOCKED" and thread.awaited is None and lock.depth == 0
            if not (arriving and lock.key in owners):
                owners[lock.key] = thread
    owners.pop(None, None)
    return owners


def _contended(thread: Thread) -> Lock | None:
    lock = thread.awaited
    if thread.state == "BLOCKED":
        return (
            replace(lock, use="entering") if lock and lock.use == "waiting" else lock or Lock("entering", "")
        )
    if lock:
        return None if lock.use == "waiting" or lock.class_name.endswith("$ConditionObject") else lock
    # Before JDK 11, this contradiction is the only sign of a wait for a class's initialization.
    if thread.state == "RUNNABLE" and thread.frames and not suspension(thread.frames):
        return Lock("initializing", "")
    return None


def _must_have_an_owner(thread: Thread, lock: Lock) -> bool:
    if lock.use == "parked":
        # Latches, futures and queues are parked on too, but nobody owns those.
        return "Lock$" in lock.class_name or lock.class_name.endswith(".StampedLock")
    # JDK 5 prints "waiting to lock" for a running native method's own monitor.
    return lock.use == "initializing" or thread.state != "RUNNABLE"


def _by_name(threads: Iterable[Thread]) -> dict[str, list[Thread]]:
    named: dict[str, list[Thread]] = {}
    for thread in threads:
        named.setdefault(thread.name, []).append(thread)
    return named


def _initializers(threads: Iterable[Thread]) -> dict[str, list[Thread]]:
    """The threads that are running each class's static initializer."""
    found: dict[str, list[Thread]] = {}
    for thread in threads:
        for name in thread.stack.initializing:
            found.setdefault(name, []).append(thread)
    return found


def _reported_thread(
    wait: ReportedWait, by_name: dict[str, list[Thread]], by_wait: dict[tuple[str, LockKey], Thread]
) -> Thread:
    """`jstack -F` names threads in its report alone, so a thread that is not in the list is made up here."""
    if thread := by_wait.get((wait.waiter, wait.lock.key if wait.lock else None)):
        return thread
    if wait.waiter not in by_name:
        by_name[wait.waiter] = [Thread(wait.waiter, stack=wait.stack, awaited=wait.lock)]
    return by_name[wait.waiter][0]
