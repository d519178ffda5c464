"""Finding an analysed heap dump again, for the queries that its index cannot answer alone."""

import hashlib
import os
import shutil
from contextlib import ExitStack, suppress
from pathlib import Path

from ycrash_mcp.analysis.source import Source
from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs.files import open_file, printable
from ycrash_mcp.inputs.unpack import unpack
from ycrash_mcp.reports.store import Origin

_COPY = "dump.hprof"
_SAMPLES = 64
_SAMPLE_BYTES = 16 << 10


def remember(dump: Source, path: str | None, cache: Path) -> Origin:
    """A download, or a dump whose path JSON cannot hold, is kept in the cache."""
    if path is None or printable(path) != path:
        path = None
        _keep(dump, cache)
    return Origin(path, _fingerprint(dump))


def reopen(origin: Origin, cache: Path, stack: ExitStack, limit: int) -> Source:
    """The allow-list is not asked again: the fingerprint shows that this is the content that was analysed."""
    for path in (str(cache / _COPY), origin.path):
        with suppress(UserError):
            given = open_file(path or "", None)
            stack.enter_context(given.file)
            for dump in unpack(given, stack, cache, limit):
                if _fingerprint(dump) == origin.fingerprint:
                    if dump is not given:
                        _keep(dump, cache)
                    return dump
    gone = (
        f"{origin.path} has moved or changed"
        if origin.path
        else "has left the cache, so it has moved out of reach"
    )
    raise UserError(f"This view needs the heap dump, but the dump {gone}. Put it back, or analyse it again.")


def _fingerprint(dump: Source) -> str:
    """Of the size and of samples from end to end. The first holds the dump's time, to the millisecond."""
    digest = hashlib.sha256(str(dump.size).encode())
    last = max(0, dump.size - _SAMPLE_BYTES)
    for sample in range(_SAMPLES):
        dump.file.seek(last * sample // (_SAMPLES - 1))
        digest.update(dump.file.read(min(_SAMPLE_BYTES, dump.size)))
    return digest.hexdigest()


def _keep(dump: Source, cache: Path) -> None:
    partial = cache / f"{_COPY}.{os.getpid()}"
    try:
        with partial.open("wb") as copy:
            partial.chmod(0o600)
            dump.file.seek(0)
            shutil.copyfileobj(dump.file, copy, 1 << 20)
        partial.replace(cache / _COPY)
    finally:
        partial.unlink(missing_ok=True)
