"""Dumps in text: HotSpot's, ThreadMXBean's, jcmd's, the serviceability agent's, JRockit's and Android's."""

import re
from collections.abc import Hashable, Iterable

from msgspec.structs import replace

from ycrash_mcp.analysis.threads.formats.entries import Body, BodyReader
from ycrash_mcp.analysis.threads.formats.headers import Header, parse_header
from ycrash_mcp.analysis.threads.formats.lines import Lines, Marker
from ycrash_mcp.analysis.threads.formats.stacks import StackTable
from ycrash_mcp.analysis.threads.model import ReportedWait, Snapshot
from ycrash_mcp.analysis.threads.signature import is_text, last_lines

_JCMD_ENTRY = re.compile(rb'\n#\d+ "')
# Looking for the rare character first is twice as fast as splitting at the pair.
_BEFORE_ENTRY = {lead: re.compile(b"%s(?<=\n%s)" % (lead, lead)) for lead in (b'"', b"#")}
_HEADER_WITH_LINE_BREAKS = re.compile(rb'[^"\n]{0,999}\n(?:[^"\n]{1,999}\n){0,20}[^"\n]{0,999}" .*tid=0x.*')
_WITHOUT_JAVA_STATES = ("sa-jstack", "sa-mixed")


class TextReader:
    """Reads any number of files, one after another, and parses each distinct entry of them once."""

    def __init__(self, table: StackTable) -> None:
        self._table = table
        self._lines = Lines(table)
        # By the text's 64-bit hash, since keeping the text itself would keep the whole dump in memory.
        self._bodies: dict[int, tuple[Body, frozenset[str]]] = {}
        self._series = _Series()
        self._opener: Header | Marker | None = None
        self._body = BodyReader(in_entry=False)
        self._body_hash: int | None = None

    def read(self, blocks: Iterable[bytes]) -> list[Snapshot]:
        self._series = _Series()
        for block in blocks:
            self._read_block(block)
        self._open(None)
        return self._series.finish()

    def _read_block(self, block: bytes) -> None:
        """Splitting at likely headers is only a short cut. `_read_lines` finds any that it misses."""
        lead = b"#" if _JCMD_ENTRY.search(block, 0, 1 << 13) else b'"'
        first, *entries = _BEFORE_ENTRY[lead].split(block)
        if not entries and self._body.is_over and not is_text(block):
            first = last_lines(block)
        self._read_text(first)
        for entry in entries[:-1]:
            self._read_entry(lead, entry)
        if entries:
            # The next block may go on with this entry.
            self._read_text(lead + entries[-1])

    def _read_entry(self, lead: bytes, entry: bytes) -> None:
        line, _, text = entry.partition(b"\n")
        header = parse_header((lead + line).decode(errors="replace").rstrip())
        if header is None:
            self._read_text(lead + entry)
            return
        text_hash = hash(text)
        if known := self._bodies.get(text_hash):
            if self._opener:
                self._open(None)
            self._series.add_thread(header, *known)
            return
        self._open(header)
        self._read_lines(text)
        if self._opener is header:
            self._body_hash = text_hash

    def _read_text(self, text: bytes) -> None:
        broken = _HEADER_WITH_LINE_BREAKS.match(text, 1) if text.startswith(b'"') else None
        if broken and (header := parse_header(text[: broken.end()].decode(errors="replace").rstrip())):
            self._open(header)
            text = text[broken.end() + 1 :]
        self._read_lines(text)

    def _read_lines(self, text: bytes) -> None:
        self._body_hash = None
        lines = self._lines.of(text)
        while opener := self._body.read(lines):
            self._open(opener)

    def _open(self, opener: Header | Marker | None) -> None:
        """Finish the entry that is being read, and start the next."""
        if isinstance(self._opener, Header):
            known = self._body.body(self._table), frozenset(self._body.details)
            self._series.add_thread(self._opener, *known)
            if self._body_hash is not None:
                self._bodies[self._body_hash] = known
        elif self._opener and self._opener.kind == "entry":
            self._series.add_report_entry(self._opener.value, self._body.body(self._table))
        elif self._opener:
            self._series.add_marker(self._opener)
        in_entry = isinstance(opener, Header) or (opener is not None and opener.kind == "entry")
        self._opener, self._body, self._body_hash = opener, BodyReader(in_entry), None


class _Series:
    """Decides where one snapshot of a file ends and the next begins."""

    def __init__(self) -> None:
        self._done: list[Snapshot] = []
        self._next = Snapshot()
        """Gathers the time and the process id that are printed above a snapshot."""
        self._snapshot = Snapshot()
        self._has_banner = False
        self._part = "threads"
        self._seen: set[Hashable] = set()
        self._details: set[str] = set()
        self._stacks_shown = 0

    def finish(self) -> list[Snapshot]:
        self._start(has_banner=False)
        return self._done

    def add_marker(self, marker: Marker) -> None:
        if marker.kind in ("banner", "process"):
            self._start(has_banner=True)
        snapshot = self._snapshot
        is_preamble = self._has_banner and not snapshot.threads and self._part == "threads"
        match marker.kind:
            case "banner":
                snapshot.jvm = marker.value or None
            case "process":
                snapshot.pid, snapshot.time = int(marker.value), marker.time
            case "time":
                (snapshot if is_preamble and not snapshot.time else self._next).time = marker.time
            case "pid":
                self._next.pid = int(marker.value)
            case "jvm":
                (snapshot if is_preamble else self._next).jvm = marker.value
            case part:
                self._part = part
                self._details.add(part)

    def add_thread(self, header: Header, body: Body, details: frozenset[str]) -> None:
        thread = header.thread
        if self._part == "chains" or not (header.format or body.state or body.stack.frames):
            return
        if not self._has_banner or self._part != "threads":
            self._start_if_another_list(header)
        snapshot = self._snapshot
        if not snapshot.format:
            snapshot.format = header.format or "threadinfo"
            snapshot.has_states = snapshot.format not in _WITHOUT_JAVA_STATES and (
                snapshot.format != "jcmd-plain" or thread.state != "UNKNOWN"
            )
        if snapshot.format == "sa-mixed" and header.format == "hotspot":
            # From JDK 9 on, the line of dashes is followed by the thread's usual header.
            snapshot.threads.pop()
            snapshot.has_states = True
        body.fill(thread)
        snapshot.threads.append(thread)
        self._details |= details

    def add_report_entry(self, name: str, body: Body) -> None:
        reported = self._snapshot.reported
        if self._part == "report":
            lock = body.awaited
            owner = lock.owner_name if lock else None
            reported.append(ReportedWait(name, lock and replace(lock, owner_name=None), owner))
        elif self._part == "stacks" and self._stacks_shown < len(reported):
            if reported[self._stacks_shown].waiter == name:
                reported[self._stacks_shown].stack = body.stack
            self._stacks_shown += 1

    def _start_if_another_list(self, header: Header) -> None:
        """Lists with no banner are told apart by an end line, by a time above them, or by a repeat."""
        thread = header.thread
        identity = (thread.name, thread.key)
        has_ids = thread.key != thread.name
        if not self._snapshot.threads:
            self._take_preamble()
        elif (
            "end" in self._details
            or (not self._has_banner and self._next.time)
            or (identity in self._seen and (has_ids or thread.name == "Reference Handler"))
        ):
            self._start(has_banner=False)
        self._part = "threads"
        # Any number of virtual threads may follow, and none of them comes first in a list.
        if not thread.virtual:
            self._seen.add(identity)

    def _take_preamble(self) -> None:
        snapshot, above = self._snapshot, self._next
        snapshot.time = snapshot.time or above.time
        snapshot.pid = snapshot.pid or above.pid
        snapshot.jvm = snapshot.jvm or above.jvm
        self._next = Snapshot()

    def _start(self, has_banner: bool) -> None:
        snapshot = self._snapshot
        if snapshot.threads or any(wait.owner for wait in snapshot.reported):
            snapshot.format = snapshot.format or "hotspot"
            snapshot.lists_synchronizers = "synchronizers" in self._details
            snapshot.stacks_cut = "cut" in self._details
            snapshot.cut_off = self._has_banner and "end" not in self._details and _lacks_its_end(snapshot)
            self._done.append(snapshot)
        self._snapshot = Snapshot()
        self._take_preamble()
        self._has_banner, self._part, self._stacks_shown = has_banner, "threads", 0
        self._seen, self._details = set(), set()


def _lacks_its_end(snapshot: Snapshot) -> bool:
    """HotSpot lists its own threads last. Before JDK 6 it printed no closing line after them."""
    if snapshot.format == "hotspot" and snapshot.jvm and "VM" in snapshot.jvm:
        return any(thread.native_id for thread in snapshot.threads) and not any(
            thread.name in ("VM Thread", "VM Periodic Task Thread") for thread in snapshot.threads
        )
    return snapshot.format in ("android-art", "jrockit")
