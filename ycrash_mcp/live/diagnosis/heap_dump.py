"""A heap dump of a running JVM. The JVM writes it, as its own user and inside its own file system."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from ycrash_mcp.errors import UserError
from ycrash_mcp.live import attach, memory, processes
from ycrash_mcp.live.jvms import Jvm
from ycrash_mcp.units import size_text

MAX_HEAP_BYTES = 8 << 30
# A dump spells each reference in 8 bytes, where most heaps take 4.
_FILE_BYTES_PER_HEAP_BYTE = 1.7
_NAME = "heap.hprof"


class HeapDump:
    """The folder that the JVM writes to is removed when `stack` closes, even in mid-write."""

    def __init__(self, jvm: Jvm, stack: ExitStack) -> None:
        self._jvm = jvm
        self.was_started = False
        self._tmp = stack.enter_context(processes.held_folder(jvm.tmp))
        self._folder = Path(tempfile.mkdtemp(prefix="ycrash-mcp-heap-", dir=self._tmp))
        stack.callback(shutil.rmtree, self._folder, ignore_errors=True)
        if processes.HAS_PROC and os.geteuid() == 0:
            os.chown(self._folder, jvm.uid, jvm.gid)

    def write(self, into: Path, timeout: float) -> Path:
        """Pauses the application. Returns the file, which it has moved into our own folder."""
        jvm, deadline = self._jvm, time.monotonic() + timeout
        # A JVM that answers only later would pause for a dump that nobody waits for.
        attach.jcmd(jvm, "VM.uptime", timeout=min(timeout, attach.TIMEOUT_SECONDS))
        self._require_room(memory.read_memory(jvm).heap.used, into)
        as_it_sees_it = (Path("/tmp", self._folder.name) if processes.HAS_PROC else self._folder) / _NAME
        self.was_started = True
        reply = attach.jcmd(jvm, f'GC.heap_dump "{as_it_sees_it}"', timeout=deadline - time.monotonic())
        if "Heap dump file created" not in reply:
            raise UserError(f"{jvm} could not write a heap dump: {' '.join(reply.split())[-300:]}")
        return Path(shutil.move(self._folder / _NAME, into / _NAME))

    def _require_room(self, used: int, into: Path) -> None:
        by_hand = f"Run `jcmd {self._jvm.pid} GC.heap_dump FILE`, and give the file to analyzeHeapDump."
        if used > MAX_HEAP_BYTES:
            raise UserError(f"A heap of {size_text(used)} takes longer to write than a host waits. {by_hand}")
        needed = used * _FILE_BYTES_PER_HEAP_BYTE
        for folder, name in ((self._tmp, "the JVM's /tmp"), (into, "our data folder")):
            if (free := shutil.disk_usage(folder).free) < needed:
                raise UserError(
                    f"The dump may need {size_text(needed)}, and {name} has {size_text(free)} free. {by_hand}"
                )
