"""One message a line, as stdio and TCP carry them."""

from ycrash_mcp.protocol.messages import MAX_MESSAGE_BYTES, Unreadable, too_large


class LineFramer:
    """Bytes in, lines out. A line past the limit is reported at once and skipped, never held."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self.limit = limit
        self._pieces: list[bytes] = []
        self._size = 0
        self._skipping = False

    def feed(self, data: bytes) -> list[bytes | Unreadable]:
        """The lines that `data` completes, blank ones left out. Empty `data` marks the end of the input."""
        lines: list[bytes | Unreadable] = []
        *endings, rest = (data or b"\n").split(b"\n")
        for ending in endings:
            self._take(ending, lines)
            line = b"".join(self._pieces)
            if line and not line.isspace():
                lines.append(line)
            self._pieces, self._size, self._skipping = [], 0, False
        if rest:
            self._take(rest, lines)
        return lines

    def _take(self, piece: bytes, lines: list[bytes | Unreadable]) -> None:
        if self._skipping:
            return
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > self.limit:
            start = b"".join(piece[:200] for piece in self._pieces[:200])
            lines.append(too_large(start[: self.limit], self.limit))
            self._pieces, self._skipping = [], True
