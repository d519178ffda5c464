"""The lines under a thread's header, put together."""

from collections.abc import Iterator

from msgspec import Struct

from ycrash_mcp.analysis.threads.formats.headers import Header
from ycrash_mcp.analysis.threads.formats.lines import Detail, Line, Marker
from ycrash_mcp.analysis.threads.formats.stacks import StackTable, inferred_state, settle_locks
from ycrash_mcp.analysis.threads.model import Frame, Lock, Stack, Thread


class Body(Struct, gc=False):
    """Shared by all the threads whose entries have the same text."""

    stack: Stack
    held: tuple[Lock, ...]
    awaited: Lock | None
    state: str | None
    carrying: int | None
    cpu_ms: float | None

    def fill(self, thread: Thread) -> None:
        in_header = thread.awaited
        thread.stack, thread.held, thread.awaited = self.stack, self.held, self.awaited
        thread.carrying = self.carrying
        if in_header:
            locks = [in_header, *self.held, *filter(None, [self.awaited])]
            thread.held, thread.awaited = settle_locks(self.stack.frames, locks)
        if self.cpu_ms is not None:
            thread.cpu_ms = self.cpu_ms
        if self.state:
            thread.state = self.state
        elif thread.state == "UNKNOWN" or thread.status.startswith("waiting on"):
            thread.state = inferred_state(self.stack.frames, "RUNNABLE" if self.carrying else thread.state)


class BodyReader:
    def __init__(self) -> None:
        self.details: dict[str, str] = {}
        self._frames: list[Frame] = []
        self._locks: list[Lock] = []
        self._carrier_frames: list[Frame] = []
        self._after_blank = False
        # An application can log a stack trace in the middle of a dump. Its frames are not this thread's.
        self._in_foreign_trace = False

    def read(self, lines: Iterator[Line]) -> Header | Marker | None:
        """Take lines up to the one that ends the entry, and return that one."""
        add_frame = self._frames.append
        for line in lines:
            if type(line) is Frame:
                if not self._in_foreign_trace:
                    add_frame(line)
                    self._after_blank = False
            elif isinstance(line, Lock):
                self._add_lock(line)
            elif isinstance(line, Detail):
                self._add_detail(line)
            elif isinstance(line, Header) or (isinstance(line, Marker) and self._is_ended_by(line)):
                return line
        return None

    def body(self, table: StackTable) -> Body:
        stack = table.stack(self._frames + self._carrier_frames)
        carrying, cpu = self.details.get("carrying"), self.details.get("cpu")
        return Body(
            stack,
            *settle_locks(stack.frames, self._locks),
            self.details.get("state"),
            int(carrying) if carrying else None,
            int(cpu) / 1e6 if cpu else None,
        )

    def _is_ended_by(self, marker: Marker) -> bool:
        """A bare number or time in the middle of a stack is the application's output."""
        return marker.kind not in ("pid", "jvm", "time") or self._after_blank or not self._frames

    def _add_lock(self, lock: Lock) -> None:
        if lock.use == "monitor" and "synchronizers" in self.details:
            lock = Lock("synchronizer", lock.class_name, lock.address)
        elif lock.use == "monitor":
            lock = Lock("monitor", lock.class_name, lock.address, max(len(self._frames) - 1, 0))
        self._locks.append(lock)

    def _add_detail(self, detail: Detail) -> None:
        if detail.kind == "blank":
            self._after_blank = True
        elif detail.kind == "exception" or (detail.kind == "foreign" and self._after_blank and self._frames):
            self._in_foreign_trace = True
        elif detail.kind == "mounted":
            self._carrier_frames += self._frames
            self._frames.clear()
        else:
            self.details.setdefault(detail.kind, detail.value)
