"""One stand-in, one folder of inputs and one server in API-key mode serve all tests of a module."""

import gzip
import shutil

import pytest

from tests.support.mcp import stdio_server
from tests.support.product import GC_LOG, HEAP_DUMP, THREAD_DUMP
from tests.support.ycrash import stand_in


@pytest.fixture(scope="module")
def shared_stand_in():
    with stand_in() as server, pytest.MonkeyPatch.context() as patch:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"):
            patch.delenv(name, raising=False)
            patch.delenv(name.lower(), raising=False)
        yield server


@pytest.fixture
def ycrash(shared_stand_in):
    shared_stand_in.reset()
    return shared_stand_in


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("uploads")
    shutil.copy(GC_LOG, folder / "gc.log")
    (folder / "td.txt").write_bytes(THREAD_DUMP.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "heap.hprof").write_bytes(gzip.decompress(HEAP_DUMP.read_bytes()))
    with (folder / "large.hprof").open("wb") as file:
        file.truncate(90 << 20)
    return folder


@pytest.fixture(scope="module")
def client(shared_stand_in, uploads):
    with stdio_server(env=shared_stand_in.key_mode(uploads)) as connected:
        yield connected
