import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from ycrash_mcp.protocol.coercion import coerce_members
from ycrash_mcp.protocol.validation import Schema, plainly_fits

ABSENT = object()
STEP = {"type": "object", "properties": {"number": {"type": "integer"}}}


def typed(*names, **rules):
    return {"type": names[0] if len(names) == 1 else list(names), **rules}


@pytest.mark.parametrize(("schema", "sent", "expected"), [
    *[(typed("string"), empty, ABSENT) for empty in ("", None, [], {})],
    (typed("boolean"), False, False),
    (typed("integer"), 0, 0),
    (typed("boolean"), " True", True),
    (typed("boolean"), "yes", "yes"),
    (typed("boolean"), "1", "1"),
    (typed("integer"), "42", 42),
    (typed("integer"), "42.0", 42),
    (typed("integer"), 42.0, 42),
    (typed("integer"), "4.5", "4.5"),
    (typed("integer"), "true", "true"),
    (typed("integer"), "null", ABSENT),
    (typed("number"), "0.5", 0.5),
    (typed("number"), "NaN", "NaN"),
    (typed("string", enum=["true", "false"]), True, "true"),
    (typed("string"), 8080, "8080"),
    (typed("string"), "null", "null"),
    (typed("string"), '{"a": 1}', '{"a": 1}'),
    (typed("array"), "[]", ABSENT),
    (typed("array", items=typed("integer")), '["1", 2]', [1, 2]),
    (STEP, '{"number": "3", "note": ""}', {"number": 3}),
    (typed("string", "object"), '{"tool": "x"}', {"tool": "x"}),
    (typed("string", "object"), "{tool} is next", "{tool} is next"),
    (typed("string", "object"), "12", "12"),
    (typed("string", "integer"), "12", "12"),
    ({"anyOf": [typed("string"), STEP]}, '{"number": "3"}', {"number": 3}),
    (typed("object"), "[" * 5000, "[" * 5000),
    ({}, "12", "12"),
], ids=lambda value: "absent" if value is ABSENT else str(value)[:30])  # fmt: skip
def test_a_value_is_brought_to_its_schema_only_where_that_takes_no_guess(schema, sent, expected):
    coerced = coerce_members({"a": sent}, {"properties": {"a": schema}})
    assert repr(coerced.get("a", ABSENT)) == repr(expected)


small = st.integers(0, 3)
scalars = st.none() | st.booleans() | small | st.sampled_from([1.0, 1.5]) | st.text("ab", max_size=3)
names = st.sampled_from("ab")
values = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(names, inner), max_leaves=4
)
types = st.sampled_from(["string", "integer", "number", "boolean", "array", "object", "null"])


def schemas(inner):
    rules = {
        "type": types | st.lists(types, min_size=1, unique=True),
        "enum": st.lists(scalars, min_size=1),
        "required": st.lists(names, unique=True),
        "items": inner,
        "properties": st.dictionaries(names, inner),
        "additionalProperties": st.booleans(),
    } | dict.fromkeys(["minLength", "maxLength", "minimum", "maximum", "minItems"], small)
    pairs = st.one_of([st.tuples(st.just(name), rule) for name, rule in rules.items()])
    return st.lists(pairs, max_size=2).map(dict)


@settings(max_examples=400)
@given(values, schemas(schemas(st.booleans())))
def test_the_short_cut_never_accepts_what_jsonschema_refuses(value, schema):
    valid = Draft202012Validator(schema).is_valid(value)
    assert valid or not plainly_fits(value, schema)
    assert (not Schema(schema).faults(value)) == valid


def test_faults_name_the_place_and_the_rule_but_never_the_value():
    properties = {
        "password": typed("string", maxLength=3),
        "steps": typed("array", items=STEP),
        "mode": {"enum": ["a"]},
    }
    schema = Schema({"type": "object", "properties": properties, "required": ["user"]})
    faults = schema.faults({"password": "hunter2", "steps": [{"number": "hunter2"}], "mode": "hunter2"})
    assert faults == [
        "password must have at most 3 characters",
        "steps[0].number must be of type integer",
        'mode must be one of ["a"]',
        "'user' is a required property",
    ]


def test_a_reference_to_another_document_is_never_fetched(tmp_path):
    (tmp_path / "other.json").write_text(json.dumps({}))
    with pytest.raises(Exception, match="Unresolvable"):
        Schema({"$ref": (tmp_path / "other.json").as_uri()}).faults({})
