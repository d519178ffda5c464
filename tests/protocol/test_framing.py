import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ycrash_mcp.protocol import LineFramer, Unreadable
from ycrash_mcp.protocol.messages import MAX_DEPTH, MAX_VALUES, decode

LIMIT = 12
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=4),
    max_leaves=10,
)


@given(st.lists(st.text("ab \r\n\n", min_size=1, max_size=20).map(str.encode)))
def test_lines_do_not_depend_on_how_the_bytes_were_cut(pieces):
    framer = LineFramer(LIMIT)
    lines = [line for piece in [*pieces, b""] for line in framer.feed(piece)]
    whole = b"".join(pieces).split(b"\n")
    expected = [None if len(line) > LIMIT else line for line in whole if line.strip() or len(line) > LIMIT]
    assert [None if isinstance(line, Unreadable) else line for line in lines] == expected


@given(json_values, st.booleans())
def test_any_json_is_read_as_it_was_written(value, ascii_only):
    assert decode(json.dumps(value, ensure_ascii=ascii_only).encode()) == value


def nested(depth):
    return b"[" * depth + b"]" * depth


def test_nesting_is_allowed_up_to_the_limit():
    assert decode(nested(MAX_DEPTH))
    with pytest.raises(Unreadable, match=f"{MAX_DEPTH} levels"):
        decode(nested(MAX_DEPTH + 1))


def test_too_many_values_are_refused_but_the_same_signs_in_a_string_are_not():
    crowd = "[]," * MAX_VALUES
    assert decode(json.dumps(["\\", '"' + crowd]).encode())[1].endswith(crowd)
    for data in (f'["\\\\", {crowd}0]', "[" + '"a",' * 3 * MAX_VALUES + "0]"):
        with pytest.raises(Unreadable, match="values"):
            decode(data.encode())


@pytest.mark.parametrize(("data", "request_id"), [
    (b'{"jsonrpc": "2.0", "id": 7, "params": %s}', 7),
    (b'{"id":"a b","params":%s}', "a b"),
    (b'{"params":%s,"id":0,"jsonrpc":"2.0"}\r', 0),
    (b'{"params":{"a":%s,"id":7}}', None),
    (b'{"params":{"id":7,"a":%s},"method":"m"}', None),
    (b'{"id":1.5,"params":%s}', None),
])  # fmt: skip
@pytest.mark.parametrize(
    "fault", [nested(5000), b'"\\ude00"', b'"\\ud83d x"', b'"\xe9"'], ids=["deep", "low", "high", "latin-1"]
)
def test_a_refusal_names_the_outer_id_and_never_an_inner_one(data, request_id, fault):
    with pytest.raises(Unreadable) as refusal:
        decode(data % fault)
    assert refusal.value.request_id == request_id
