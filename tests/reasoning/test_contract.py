"""What a user of crash-mcp relies on: its parameters, responses, variables and formats."""

import json
import re

import pytest

from tests.reasoning.steps import (
    history,
    markdown,
    numbers,
    reasoning_server,
    record,
    record_up_to,
    rejected,
    step,
    warnings,
)
from tests.support import needs
from tests.support.mcp import text_of, wait_until

EXAMPLES = [
    ({"step_number": 1, "estimated_total": 3}, {"completed": False, "total_steps": 1}),
    (
        {
            "step_number": 3,
            "estimated_total": 3,
            "purpose": "summary",
            "confidence": 0.9,
            "is_final_step": True,
        },
        {"completed": True, "total_steps": 3, "confidence": 0.9},
    ),
    (
        {"step_number": 4, "estimated_total": 5, "revises_step": 2, "revision_reason": "Missed a join"},
        {"completed": False, "total_steps": 4, "revised_step": 2},
    ),
    (
        {
            "step_number": 3,
            "estimated_total": 6,
            "branch_from": 2,
            "branch_id": "index-optimization",
            "branch_name": "Index-based optimization",
        },
        {
            "completed": False,
            "total_steps": 3,
            "branch": {"id": "index-optimization", "name": "Index-based optimization", "from": 2},
        },
    ),
]


def manuals_example(index):
    manual = needs.shared("briefs/crash-readme.txt").read_text()
    return json.loads(re.findall(r'```json\n(\{\n  "step_number".*?)```', manual, re.DOTALL)[index])


def printed(arguments, **variables):
    """What the server writes on standard error for one step."""
    with reasoning_server(YCRASH_MCP_LOG_LEVEL="error", **variables) as client:
        record(client, 1, **arguments)
        client.process.stdin.close()
        client.process.wait()
        return client.process.stderr_text()


@pytest.mark.parametrize("source", ["ours", "the manual's"])
@pytest.mark.parametrize("index", range(len(EXAMPLES)))
def test_each_example_gives_the_documented_response(client, source, index):
    fields, expected = EXAMPLES[index]
    example = step(0) | fields if source == "ours" else manuals_example(index)
    for number in range(1, example["step_number"]):
        record(client, number)
    echoed = {name: example[name] for name in ("step_number", "estimated_total", "next_action")}
    text = text_of(client.call("crash", example))
    assert json.loads(text) == echoed | expected
    assert text.startswith('{\n  "step_number"')


def test_the_toolset_starts_with_no_other_setting_and_loads_nothing_heavy():
    with reasoning_server(PYTHONPROFILEIMPORTTIME=1) as client:
        assert [tool["name"] for tool in client.request("tools/list")["tools"]] == ["crash", "crash_history"]
        record(client, 1)
        rejected(client, 2, confidence=7)
        assert numbers(history(client)) == [1]
        assert not re.search("httpx|jsonschema|numpy", client.process.stderr_text())


@pytest.mark.parametrize("spelled", [dict, json.dumps])
def test_next_action_may_be_an_object_and_its_tool_joins_the_others(client, spelled):
    action = {
        "action": "read",
        "tool": "queryReport",
        "parameters": {"view": "locks"},
        "expectedOutput": "a cycle",
    }
    assert record(client, 1, next_action=spelled(action), tools_used=["jstack"])["next_action"] == action
    page = history(client)
    assert page["tools_used"] == ["jstack", "queryReport"]
    assert page["steps"][0]["next_action"] == action


def test_every_optional_field_is_kept(client):
    fields = {
        "confidence": 0,
        "uncertainty_notes": "One dump",
        "tools_used": ["a"],
        "external_context": {"n": [1]},
    }
    assert record(client, 1, **fields)["confidence"] == 0
    assert step(1, **fields).items() < history(client)["steps"][0].items()


def test_arguments_as_hosts_really_send_them_are_understood(client):
    record(client, 1)
    response = record(
        client,
        "2",
        confidence="0.8",
        dependencies="[1]",
        is_final_step="true",
        branch_id="",
        revises_step=None,
    )
    assert (response["step_number"], response["confidence"], response["completed"]) == (2, 0.8, True)
    assert "warnings" not in response


def test_an_extra_key_is_accepted_and_named(client):
    response = record(client, 1, revise_step=1, next_action={"action": "look", "expected": "more"})
    assert "revise_step, next_action.expected" in warnings(response)


def test_all_bad_fields_are_listed_in_one_message(client):
    failure = rejected(client, 0, thought=" ", outcome=None, next_action={"tool": "x"}, estimated_total=1.5)
    assert failure["error"] == (
        "step_number is invalid, estimated_total is invalid, thought is invalid, outcome is missing, "
        "next_action is invalid."
    )


def test_branches_get_a_default_id_and_name_and_can_be_continued(client):
    record(client, 1)
    first, second = (record(client, number, branch_from=1)["branch"] for number in (2, 3))
    assert re.fullmatch(r"branch-\d{13}", first["id"])
    assert first == {"id": first["id"], "from": 1} != second
    assert record(client, 4, branch_from=1, branch_id=first["id"])["branch"] == first
    assert [branch["name"] for branch in history(client)["branches"]] == ["Alternative 1", "Alternative 2"]


def test_branches_nest_five_deep_by_default(client):
    record(client, 1)
    for number in range(2, 7):
        record(client, number, branch_from=number - 1)
    assert "CRASH_MAX_BRANCH_DEPTH" in rejected(client, 7, branch_from=6)["hint"]


def test_strict_mode_checks_the_thought_the_rationale_and_the_purpose():
    with reasoning_server(CRASH_STRICT_MODE="true") as client:
        assert "Therefore " in client.request("tools/list")["tools"][0]["description"]
        failure = rejected(client, 1, thought="Wait, no", rationale="to see", purpose="musing")
        assert failure["error"] == "Strict mode refuses thought and rationale and purpose."
        openings = ["OK, I ", "But ", "Wait ", "Therefore ", "I see the issue now. ", "I have completed "]
        for number, opening in enumerate(openings, 1):
            assert not record(client, number, thought=f"{opening}it", purpose="SUMMARY")["completed"]


def test_bad_settings_keep_their_defaults():
    variables = {"MAX_HISTORY_SIZE": 0, "CRASH_MAX_BRANCH_DEPTH": "deep", "CRASH_OUTPUT_FORMAT": "pdf"}
    with reasoning_server(CRASH_STRICT_MODE="TRUE", **variables) as client:
        assert record_up_to(client, 101)["total_steps"] == 100
        wait_until(lambda: "Step 101/5" in client.process.stderr_text())
        assert "CRASH_OUTPUT_FORMAT is 'pdf'" in client.process.stderr_text()


def test_the_console_format_is_coloured_unless_told_otherwise():
    assert printed({}, NO_COLOR="").startswith("\x1b[1;36mStep 1/5: analysis\x1b[0m\n")
    assert printed({"confidence": 0.25}, CRASH_NO_COLOR="true").splitlines() == [
        "Step 1/5: analysis · confidence 25%",
        "  Context: Checkout is slow",
        "  Thought: Thought 1",
        "  Outcome: Outcome 1",
        "  Next action: look further",
        "  Rationale: To find the cause",
        "  Warning: Confidence is low (0.25). Look for more evidence before building on this.",
    ]


def test_the_json_format_is_the_stored_step():
    stored = json.loads(printed({}, CRASH_OUTPUT_FORMAT="JSON"))
    assert step(1).items() < stored.items()
    assert {"timestamp", "duration_ms"} < stored.keys()


def test_the_markdown_format_has_no_image():
    text = printed({"confidence": 0.9}, CRASH_OUTPUT_FORMAT="markdown")
    assert text.startswith("### Step 1/5: analysis · confidence 90%")
    assert not re.search(r"!\[|http", text)


@pytest.mark.parametrize("name", ["console", "json", "markdown"])
def test_standard_error_gets_no_escape_sequence_forged_line_or_secret(name):
    arguments = {
        "purpose": "a\nforged",
        "thought": "\x1b[2J\x9b\u202e\nforged",
        "context": "Started with -Ddb.password=planted",
        "next_action": {"action": "sign in", "parameters": {"password": "planted"}},
        "external_context": {"reportId": "ab" * 16},
    }
    text = printed(arguments, CRASH_OUTPUT_FORMAT=name, CRASH_NO_COLOR="true")
    assert "forged" in text
    assert not re.search(f"[\x1b\x9b\u202e]|\nforged|planted|{'ab' * 16}", text)


def test_a_large_step_is_answered_within_the_cap_and_an_oversized_one_refused(client):
    action = {"action": "é" * 30_000, "parameters": {f"name{n}": [0] * 5 for n in range(7000)}}
    assert len(text_of(client.call("crash", step(1, next_action=action))).encode()) <= 24_000
    assert "Shorten context" in rejected(client, 2, context="x" * 300_000)["hint"]
    assert numbers(history(client)) == [1]
    assert "Thought 1" in markdown(client)
