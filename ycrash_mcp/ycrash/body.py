"""What is uploaded, and the name of its compression."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import BinaryIO

from ycrash_mcp.errors import UserError
from ycrash_mcp.ycrash.wire import ENCODING_ALIASES, ENCODINGS

HEAD_BYTES = 4096
_CHUNK_BYTES = 1 << 18
_WITHOUT_SIGNATURE = ("deflate", "lzma")


class Body:
    """The first `size` bytes of a file, so that a log which is still growing fits its Content-Length."""

    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file = file
        self.size = size
        self.sent = 0

    @classmethod
    def of(cls, content: bytes = b"") -> "Body":
        return cls(io.BytesIO(content), len(content))

    def chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        while self.sent < self.size:
            chunk = self._file.read(min(_CHUNK_BYTES, self.size - self.sent))
            if not chunk:
                raise UserError("The file shrank during the upload. Copy it, and analyse the copy.")
            yield chunk
            self.sent += len(chunk)


def named_encoding(name: str | None) -> str | None:
    """yCrash's token for what a caller calls the compression."""
    name = (name or "none").strip().lower().lstrip(".")
    if name in ("none", "identity"):
        return None
    if (token := ENCODING_ALIASES.get(name, name)) not in ENCODINGS:
        raise UserError(
            f"yCrash does not take the compression {name[:40]!r}. "
            f"Leave contentEncoding out for a plain file, or use one of gzip, {', '.join(ENCODINGS)}."
        )
    return token


def encoding_of_upload(
    head: bytes, named: str | None, packing_of: Callable[[bytes], str | None]
) -> str | None:
    """The bytes overrule the caller, since yCrash refuses a token that does not match them."""
    packing = packing_of(head)
    if packing == "gz":
        with suppress(zlib.error):
            if packing_of(zlib.decompressobj(wbits=31).decompress(head, 512)) == "tar":
                return "tar.gz"
    if packing:
        return named_encoding(packing)
    return named if named in _WITHOUT_SIGNATURE else None


def encoding_of_location(url: str) -> str | None:
    """By the file's extension, since its bytes never pass through here."""
    path = "/".join(url.lower().partition("#")[0].partition("?")[0].split("/")[3:])
    endings = [name for name in (*ENCODINGS, *ENCODING_ALIASES) if path.endswith(f".{name}")]
    return named_encoding(max(endings, key=len, default=None))
