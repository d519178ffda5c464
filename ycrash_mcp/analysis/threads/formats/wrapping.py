"""Dumps with every line wrapped: by a container's log driver, journald or a service wrapper."""

import re

from ycrash_mcp.analysis.json_lines import unwrapped

# Each of these starts its line in a dump, so whatever stands before one is a wrapper's prefix.
_ANCHORS = (b"java.lang.Thread.State: ", b"Full thread dump ", b"DALVIK THREADS")
_COLOUR = re.compile(rb"\x1b\[[\d;]{0,20}m")
_MAX_PREFIX = 300
_MAX_PREFIX_SHAPES = 16


class Unwrapper:
    """Remembers a file's prefix, for a block that holds no anchor."""

    def __init__(self) -> None:
        self._prefix: re.Pattern[bytes] | None = None

    def __call__(self, block: bytes) -> bytes:
        if block.startswith(b'{"'):
            block = unwrapped(block)
        if b"\x1b" in block:
            block = _COLOUR.sub(b"", block)
        if self._prefix:
            block = self._prefix.sub(b"", block)
        for _ in range(_MAX_PREFIX_SHAPES):
            prefix = _next_prefix(block, search_on=self._prefix is not None)
            if not prefix:
                break
            self._prefix = _pattern_of(prefix)
            block = self._prefix.sub(b"", block)
        return block


def _next_prefix(block: bytes, search_on: bool) -> bytes:
    """In a file that has shown no prefix so far, the first anchor settles it."""
    anchor = next((anchor for anchor in _ANCHORS if anchor in block), None)
    position = 0
    while anchor and (position := block.find(anchor, position)) >= 0:
        prefix = block[max(0, position - _MAX_PREFIX) : position].rpartition(b"\n")[2]
        if prefix.strip() and len(prefix) < _MAX_PREFIX and not prefix.lstrip().startswith(b'"'):
            return prefix.rstrip()
        if not search_on:
            break
        position += len(anchor)
    return b""


def _pattern_of(prefix: bytes) -> re.Pattern[bytes]:
    """Matches the same prefix with other numbers in it."""
    parts = re.findall(rb"(\d+)|([ \t]+)|([^\d \t]+)", prefix)
    pattern = b"".join(rb"\d++" if n else rb"[ \t]++" if gap else re.escape(text) for n, gap, text in parts)
    return re.compile(rb"^[ \t]*+" + pattern.removeprefix(rb"[ \t]++") + rb" ?", re.MULTILINE)
