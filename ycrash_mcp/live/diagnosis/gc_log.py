"""The GC log that a running JVM writes."""

import os
import re
import stat
from contextlib import ExitStack, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from ycrash_mcp.errors import UserError
from ycrash_mcp.live import attach, configuration, processes
from ycrash_mcp.live.counters import open_untrusted
from ycrash_mcp.live.jvms import Jvm

MAX_BYTES = 64 << 20
_PATIENCE_SECONDS = 2
_CONFIGURED = re.compile(r"^ #\d+: file=(.+?) all=(?:info|debug|trace|\S*,gc\*?=(?:info|debug|trace))", re.M)
_ARGUMENT = re.compile(
    r'-Xloggc:(.+)|-Xlog:(?:[^:]*,)?(?:gc|all)\*?(?:[=,][^:]*)?:(?:file=)?(?:"([^"]+)"|((?:\w:\\)?[^:]+))'
)
_ROTATED = r"(?:\.\d+(?:\.current)?)?"


class GcLog:
    """Open until `stack` closes, so that it can still be read if the JVM ends meanwhile."""

    def __init__(self, jvm: Jvm, path: str, way: Path, stack: ExitStack) -> None:
        self._jvm = jvm
        self._file = stack.enter_context(open(way, "rb"))  # noqa: SIM115
        self.name = re.sub(r"\.\d+\.current$", "", PurePath(path).name)
        self._folder: Path | None = None
        with suppress(OSError):
            self._folder = stack.enter_context(processes.held_folder(jvm.reach(str(PurePath(path).parent))))

    def read(self) -> tuple[bytes, bool]:
        """This run's files, oldest first, and whether the oldest parts were left out."""
        with ExitStack() as stack:
            pieces, room = [], MAX_BYTES
            for file, size in self._newest_first(stack):
                if size > room:
                    file.seek(size - room)
                    pieces.append(file.read(room).partition(b"\n")[2])
                    return b"".join(reversed(pieces)), True
                pieces.append(file.read(size))
                room -= size
            return b"".join(reversed(pieces)), False

    def _newest_first(self, stack: ExitStack) -> list[tuple[BinaryIO, int]]:
        current = os.fstat(self._file.fileno())
        found: dict[int, tuple[BinaryIO, os.stat_result]] = {current.st_ino: (self._file, current)}
        for name in os.listdir(self._folder) if self._folder else ():
            if self._folder and re.fullmatch(re.escape(self.name) + _ROTATED, name):
                with suppress(OSError):
                    file = stack.enter_context(open(self._folder / name, "rb", opener=open_untrusted))  # noqa: SIM115
                    status = os.fstat(file.fileno())
                    # At its start a JVM gives the log of the run before it the same kind of name.
                    is_of_this_run = status.st_mtime > self._jvm.started_at
                    if stat.S_ISREG(status.st_mode) and status.st_uid == current.st_uid and is_of_this_run:
                        found.setdefault(status.st_ino, (file, status))
        files = sorted(found.values(), key=lambda each: -each[1].st_mtime_ns)
        return [(file, status.st_size) for file, status in files]


def find_gc_log(jvm: Jvm, stack: ExitStack) -> GcLog | None:
    """Among the files that the JVM has open, which settles relative paths and the %p and %t in a name."""
    names = _configured_names(jvm)
    with jvm.process():
        opened = processes.open_paths(jvm.pid) if names else {}
        for name in names:
            pattern = ".+".join(map(re.escape, re.split("%(?:p|t|hn)", PurePath(name).name))) + _ROTATED
            for path, way in opened.items():
                if re.fullmatch(pattern, PurePath(path).name) and way.is_file():
                    return GcLog(jvm, path, way, stack)
    return None


def _configured_names(jvm: Jvm) -> list[str]:
    with suppress(UserError):
        if configuration.is_modern(jvm):
            return _CONFIGURED.findall(attach.jcmd(jvm, "VM.log list", timeout=_PATIENCE_SECONDS))
    # Java 8, or a JVM that does not answer.
    with jvm.process() as process:
        command_line = process.cmdline()
    recorded = configuration.split_arguments(jvm.counters().texts.get("java.rt.vmArgs", ""), command_line)
    matches = filter(None, map(_ARGUMENT.match, command_line + recorded))
    return [match[1] or match[2] or match[3] for match in matches]
