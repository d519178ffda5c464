"""What Linux tells of a process in /proc, beyond what psutil offers."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

HAS_PROC = sys.platform == "linux"

_JVM_FILES = re.compile(rb"/(?:libjvm\.so|libj9vm\d*\.so|hsperfdata_[^/\n]*/\d+)(?: \(deleted\))?$", re.M)


def start_ticks(pid: int) -> int:
    """Clock ticks from boot to the start of the process, which no change of the date moves."""
    return int(_read(pid, "stat").rpartition(b")")[2].split()[19])


def status(pid: int) -> dict[str, str]:
    lines = _read(pid, "status").decode(errors="replace").splitlines()
    return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}


def catches(pid: int, signal: int) -> bool:
    return bool(int(status(pid)["SigCgt"], 16) >> (signal - 1) & 1)


def thread_names(pid: int) -> set[str]:
    """Cut to 15 characters by the kernel."""
    names = set()
    for task in Path(f"/proc/{pid}/task").iterdir():
        with suppress(OSError):
            names.add((task / "comm").read_text(errors="replace").rstrip("\n"))
    return names


def mapped_jvm_files(pid: int) -> list[Path]:
    """The JVM's library and its counters file, if the process has them in memory."""
    maps = _read(pid, "maps")
    lines = (
        maps[maps.rfind(b"\n", 0, found.start()) + 1 : found.end()] for found in _JVM_FILES.finditer(maps)
    )
    paths = (line.split(maxsplit=5)[5].removesuffix(b" (deleted)") for line in lines)
    return [Path(path.decode(errors="surrogateescape")) for path in dict.fromkeys(paths)]


def open_paths(pid: int) -> dict[str, Path]:
    """From each path as the process sees it to a way to open that file. psutil omits a container's files."""
    if not HAS_PROC:
        return {file.path: Path(file.path) for file in psutil.Process(pid).open_files()}
    found = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found[os.readlink(descriptor).removesuffix(" (deleted)")] = descriptor
    return found


@contextmanager
def held_folder(folder: Path) -> Iterator[Path]:
    """A way to a folder that, unlike one through /proc/PID/root, stays open when the process ends."""
    if not HAS_PROC:
        yield folder
        return
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def _read(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.readall()
