"""The index file: named arrays, then a table of contents.

It is written under a name of its own and renamed when whole, so a reader never sees part of one, and two
writers cannot mix their work.
"""

import mmap
import os
import tempfile
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np

from ycrash_mcp.analysis.heap.codes import Array
from ycrash_mcp.analysis.heap.hprof import release_pages

FILE_NAME = "heap.index"
VERSION = 1
_ALIGNMENT = 64 << 10
_LENGTH_BYTES = 8


class _Entry(msgspec.Struct, array_like=True):
    offset: int
    dtype: str
    shape: tuple[int, ...]


class _Contents(msgspec.Struct):
    version: int
    entries: dict[str, _Entry]


class Index:
    """Arrays are mapped when they are asked for."""

    def __init__(self, file: BinaryIO, entries: dict[str, _Entry]) -> None:
        self._file = file
        self._entries = entries
        self._arrays: dict[str, Array] = {}
        self._mappings: dict[str, mmap.mmap] = {}

    def __getitem__(self, name: str) -> Array:
        array = self._arrays.get(name)
        if array is None:
            array = self._arrays[name] = self._map(name)
        return array

    def arrays(self, names: Iterable[str]) -> list[Array]:
        return [self[name] for name in names]

    def _map(self, name: str) -> Array:
        entry = self._entries[name]
        size = int(np.prod(entry.shape)) * np.dtype(entry.dtype).itemsize
        if not size:
            return np.empty(entry.shape, entry.dtype)
        # A private mapping is writable, so numba sees the type that it has compiled for.
        mapping = mmap.mmap(self._file.fileno(), size, access=mmap.ACCESS_COPY, offset=entry.offset)
        self._mappings[name] = mapping
        return np.frombuffer(mapping, entry.dtype).reshape(entry.shape)

    def release(self) -> None:
        """Hand back the memory of what has been read. The arrays stay usable."""
        for mapping in list(self._mappings.values()):
            release_pages(mapping)

    def close(self) -> None:
        self._arrays.clear()
        self._mappings.clear()
        self._file.close()


def open_index(folder: Path) -> Index | None:
    """None if it is missing, incomplete or of another version."""
    try:
        file = (folder / FILE_NAME).open("rb")
    except OSError:
        return None
    with suppress(OSError, ValueError, OverflowError, msgspec.DecodeError):
        end = file.seek(-_LENGTH_BYTES, os.SEEK_END)
        length = int.from_bytes(file.read())
        file.seek(end - length)
        contents = msgspec.msgpack.decode(file.read(length), type=_Contents)
        if contents.version == VERSION:
            return Index(file, contents.entries)
    file.close()
    return None


class IndexWriter(Index):
    """Writes on a thread of its own. It doubles as swap space: a spilled array is mapped when next used."""

    def __init__(self, folder: Path) -> None:
        # Left by a writer that was killed. One that is still at work loses only the right to publish.
        for partial in folder.glob(f"{FILE_NAME}.*"):
            with suppress(OSError):
                partial.unlink()
        descriptor, name = tempfile.mkstemp(dir=folder, prefix=f"{FILE_NAME}.")
        super().__init__(os.fdopen(descriptor, "r+b"), {})
        self._path = Path(name)
        self._end = 0
        self._thread = ThreadPoolExecutor(1)
        self._writes: dict[str, Future[None]] = {}

    def put(self, **arrays: Array) -> None:
        """The arrays must not change afterwards."""
        for name, array in arrays.items():
            self._entries[name] = _Entry(self._end, array.dtype.str, array.shape)
            self._arrays[name] = array
            self._writes[name] = self._thread.submit(self._write, self._end, np.ascontiguousarray(array).data)
            self._end += -(-array.nbytes // _ALIGNMENT) * _ALIGNMENT

    def lend(self, **arrays: Array) -> None:
        """Make the arrays readable, ahead of their turn to be written."""
        self._arrays |= arrays

    def spill(self, *names: str) -> None:
        """Let go of the arrays' memory, as soon as they are written."""
        for name in names:
            self._arrays.pop(name, None)
            self._mappings.pop(name, None)

    def wait(self, *names: str) -> None:
        for name in names:
            self._writes[name].result()

    def publish(self) -> None:
        self.wait(*self._writes)
        contents = msgspec.msgpack.encode(_Contents(VERSION, self._entries))
        self._write(self._end, contents + len(contents).to_bytes(_LENGTH_BYTES))
        with suppress(FileNotFoundError):  # Evicted meanwhile, or a later writer took over.
            self._path.replace(self._path.with_name(FILE_NAME))

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._writes.clear()
        self._path.unlink(missing_ok=True)
        super().close()

    def _map(self, name: str) -> Array:
        self.wait(name)
        return super()._map(name)

    def _write(self, offset: int, content: bytes | memoryview) -> None:
        self._file.seek(offset)
        self._file.write(content)
        self._file.flush()
