"""A thread's stack as lines of text, the way that jstack prints it."""

from ycrash_mcp.analysis.threads.model import Frame, Thread

_VERBS = {
    "monitor": "locked",
    "synchronizer": "owns",
    "entering": "waiting to lock",
    "waiting": "waiting on",
    "parked": "parking to wait for",
    "initializing": "waiting for",
}


def stack_lines(thread: Thread) -> list[Frame | str]:
    """The frames, with each lock's line under the frame that took it."""
    lines: list[Frame | str] = list(thread.frames)
    placed = [(0, thread.awaited)] if thread.awaited else []
    placed += [
        (len(lines) if lock.depth is None or lock.depth < 0 else lock.depth, lock) for lock in thread.held
    ]
    for depth, lock in reversed(sorted(placed, key=lambda item: item[0])):  # noqa: C413 - keeps ties in order
        lines.insert(min(depth + 1, len(thread.frames)), f"- {_VERBS[lock.use]} {lock}")
    return lines


def folded(lines: list[Frame | str], limit: int) -> list[Frame | str]:
    """At most `limit` lines: both ends of a stack matter, and the middle of a deep one repeats."""
    if len(lines) <= limit:
        return lines
    outer = limit // 4
    inner = limit - outer - 1
    return [*lines[:inner], f"... {len(lines) - inner - outer:,} lines left out ...", *lines[-outer:]]
