"""One uncompressed input, as the analyzers read it."""

import codecs
from collections.abc import Iterator
from json import detect_encoding
from typing import BinaryIO

from ycrash_mcp.errors import UserError
from ycrash_mcp.units import size_text

BLOCK_BYTES = 4 << 20
# Spring Boot's actuator writes a whole thread dump on one line.
MAX_LINE_BYTES = 256 << 20


class Source:
    """The first `size` bytes of a real, seekable file. What is appended later is not read."""

    def __init__(self, name: str, file: BinaryIO, size: int) -> None:
        self.name = name
        self.file = file
        self.size = size

    def head(self, count: int) -> bytes:
        """The first bytes, undecoded."""
        self.file.seek(0)
        return self.file.read(min(count, self.size))

    def blocks(self, block_bytes: int = BLOCK_BYTES) -> Iterator[bytes]:
        """The text, from its start, in blocks of whole lines.

        However the file was saved, each block is UTF-8 with no byte-order mark, and every line ends in a
        bare LF. Invalid UTF-8 is passed on, so decode with `errors="replace"`.
        """
        pending: list[bytes] = []
        pending_bytes = 0
        for chunk in self._utf8_chunks(block_bytes):
            end = chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r", 0, -1) + 1
            pending_bytes += end or len(chunk)
            if pending_bytes > MAX_LINE_BYTES:
                raise UserError(
                    f"{self.name} has a line longer than {size_text(MAX_LINE_BYTES)}, "
                    "so it is not a log or a dump. Give the file as the JVM wrote it."
                )
            if end:
                yield _with_bare_line_feeds(b"".join([*pending, memoryview(chunk)[:end]]))
                pending, pending_bytes = [], len(chunk) - end
            pending.append(chunk[end:])
        if pending_bytes:
            yield _with_bare_line_feeds(b"".join([*pending, b"\n"]))

    def _utf8_chunks(self, block_bytes: int) -> Iterator[bytes]:
        encoding = detect_encoding(self.head(4))
        # The hole that a copy-and-truncate rotation leaves at a log's start is not a wide encoding.
        if encoding == "utf-8" or self.head(4) == bytes(4):
            return self._raw_chunks(block_bytes)
        text = codecs.iterdecode(self._raw_chunks(block_bytes), encoding, "replace")
        return (part.encode() for part in text)

    def _raw_chunks(self, block_bytes: int) -> Iterator[bytes]:
        position = 0
        while position < self.size:
            self.file.seek(position)
            chunk = self.file.read(min(block_bytes, self.size - position))
            if not chunk:
                raise UserError(f"{self.name} shrank while it was being read. Copy it, and analyse the copy.")
            position += len(chunk)
            yield chunk


def _with_bare_line_feeds(block: bytes) -> bytes:
    if b"\r" not in block:
        return block
    return block.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
