"""What any process that runs analyses does first, and how it explains running out of resources."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ycrash_mcp.errors import UserError
from ycrash_mcp.reports.store import disk_errors_explained

OUT_OF_MEMORY = "Close other programs, or analyse the file on a machine with more memory."


def prepare() -> None:
    os.umask(0o077)
    # Nothing here multiplies matrices, and starting BLAS threads slows numpy's import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def shortages_explained() -> Iterator[None]:
    try:
        with disk_errors_explained():
            yield
    except MemoryError:
        raise UserError(f"The analysis ran out of memory. {OUT_OF_MEMORY}") from None
