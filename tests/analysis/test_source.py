import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sources import source_of
from ycrash_mcp.analysis import source as sources
from ycrash_mcp.errors import UserError

LINES = st.lists(st.text("ab \té€😀", min_size=1, max_size=20), max_size=10)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])


@given(LINES, ENCODINGS, st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), st.integers(1, 40))
def test_however_text_was_saved_its_blocks_are_whole_utf8_lines(lines, encoding, ending, ends, block_bytes):
    lines = ["first", *lines]
    source = source_of((ending.join(lines) + ending * ends).encode(encoding))
    with source.file:
        blocks = list(source.blocks(block_bytes))
    assert b"".join(blocks).decode() == "\n".join(lines) + "\n"
    assert all(block.endswith(b"\n") for block in blocks)


def test_what_is_appended_after_opening_is_not_read():
    source = source_of("one\n")
    with source.file:
        source.file.write(b"two\n")
        assert list(source.blocks()) == [b"one\n"]


def test_a_file_that_shrinks_is_an_error_and_not_a_shorter_log():
    source = source_of("one\ntwo\n")
    with source.file, pytest.raises(UserError, match="shrank"):
        source.file.truncate(4)
        list(source.blocks())


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(sources, "MAX_LINE_BYTES", 100)
    source = source_of("short\n" + "x" * 200)
    with source.file, pytest.raises(UserError, match="line longer than"):
        list(source.blocks(16))
