import json

import pytest

from tests.live.clients import live_client, read
from tests.live.patients import patient
from tests.support.mcp import text_of
from tests.support.product import answer, refusal


def by_name(rows, key="thread_name"):
    return {row[key]: row for row in rows}


def test_a_result_is_json_in_one_text_block(client, jvm):
    result = client.call("thread_analyzer", operation="threads")
    assert len(result["content"]) == 1
    assert json.loads(text_of(result)) == result["structuredContent"]
    assert (result["structuredContent"]["status"], result["structuredContent"]["pid"]) == ("success", jvm.pid)


def test_threads_are_listed_with_their_states_and_the_deadlocked_first(client):
    result = answer(client, "thread_analyzer", operation="threads")
    threads = by_name(result["threads"], "name")
    assert list(threads)[:2] == ["debit", "credit"]
    assert result["thread_count"] == len(threads) == sum(result["state_summary"].values())
    assert result["state_summary"]["BLOCKED"] == 3
    assert threads["debit"]["lock_owner_id"] == threads["credit"]["id"]
    assert threads["debit"]["locked_monitors"][0]["class_name"] == "clinic.Patient$Account"
    assert (threads["main"]["daemon"], threads["Finalizer"]["daemon"]) == (False, True)
    assert "stack_trace" not in threads["main"]


def test_a_name_and_a_depth_narrow_the_listing(client):
    result = answer(
        client,
        "thread_analyzer",
        operation="threads",
        thread_name="deb",
        include_stack=True,
        max_stack_depth=1,
    )
    (thread,) = result["threads"]
    innermost, rest = thread["stack_trace"]
    assert innermost.startswith("clinic.Patient.transfer(Patient.java:")
    assert rest.endswith(" more")


def test_a_deadlock_is_shown_as_a_cycle_with_those_behind_it(client):
    result = answer(client, "thread_analyzer", operation="deadlocks", include_stack=True)
    (chain,) = result["deadlock_chains"]
    waits = {link["thread_name"]: link["waiting_for_thread_name"] for link in chain["threads"]}
    assert (result["deadlocks_found"], result["deadlocked_thread_count"]) == (True, 2)
    assert waits == {"debit": "credit", "credit": "debit"}
    assert chain["threads_stuck_behind"] == ["audit"]
    assert "transfer" in chain["threads"][0]["stack_trace"][0]


def test_locks_name_their_holders_and_waiters(client):
    result = answer(client, "thread_analyzer", operation="locks")
    contested = {
        lock["owner_thread_name"]: set(lock["waiting_threads"]) for lock in result["contested_locks"]
    }
    holders = by_name(result["lock_holders"])
    assert contested == {"debit": {"credit", "audit"}, "credit": {"debit"}, "keeper": {"seeker"}}
    assert "ReentrantLock" in holders["keeper"]["synchronizers"][0]["class_name"]
    assert result["lock_to_threads"][holders["debit"]["monitors"][0]["lock_id"]] == ["debit"]


def test_waiting_threads_say_why_and_for_whom(client):
    result = answer(client, "thread_analyzer", operation="waiting")
    threads = by_name(result["waiting_threads"])
    assert (threads["keeper"]["wait_reason"], threads["keeper"]["is_timed_wait"]) == ("sleeping", True)
    assert threads["seeker"]["lock_owner_name"] == "keeper"
    assert "debit" not in threads
    assert sum(result["wait_reason_summary"].values()) == result["waiting_thread_count"]


def test_blocked_threads_are_grouped_by_lock(client):
    result = answer(client, "thread_analyzer", operation="blocked")
    assert by_name(result["blocked_threads"]).keys() == {"debit", "credit", "audit"}
    assert [set(names) for names in result["blocking_locks"].values()] == [{"credit", "audit"}, {"debit"}]


def test_a_thread_dump_is_text_with_no_secret_from_a_threads_name(client):
    result = answer(client, "thread_analyzer", operation="thread_dump")
    assert result["thread_dump"].count("java.lang.Thread.State: ") == result["thread_count"]
    assert "- waiting to lock clinic.Patient$Ledger" in result["thread_dump"]
    assert "GET /pay?token=******** é" in result["thread_dump"]
    assert "hunter2" not in json.dumps(result)


def test_an_unknown_operation_lists_the_known_ones(client):
    assert "thread_dump" in refusal(client, "thread_analyzer", operation="everything")


def test_monitoring_lists_threads_and_their_stacks(client):
    listed = answer(
        client, "system_monitoring", operation="threads", thread_name="credit", include_stack=True
    )
    (credit,) = listed["threads"]
    stacks = by_name(answer(client, "system_monitoring", operation="thread_stacks")["threads"])
    assert (credit["state"], credit["lock_owner"]) == ("BLOCKED", "debit")
    assert stacks["credit"]["stack_trace"] == credit["stack_trace"]
    assert stacks["credit"]["stack_depth"] == len(credit["stack_trace"])


@pytest.mark.parametrize(
    ("arguments", "matched"),
    [
        ({"whitelistFilters": ["clinic.*.transfer"]}, 3),
        ({"whitelistFilters": ["*transfer*", "ReentrantLock.lock"]}, 4),
        ({"whitelistFilters": ["no.such.*"]}, 0),
        ({"moduleFilter": "app"}, 7),
        ({"moduleFilter": "java.sql"}, 0),
    ],
)
def test_stacks_are_chosen_by_frame_and_by_module(client, arguments, matched):
    result = answer(client, "process_inspector_stacks", **arguments)
    assert result["matched_thread_count"] == result["report"].count("Thread.State") == matched


def test_stacks_can_be_trimmed_to_a_module(client):
    own, base = (
        answer(client, "process_inspector_stacks", moduleFilter=module, trimToModule=True)["report"]
        for module in ("app", "JAVA.BASE")
    )
    assert ("at clinic." in own, "at java." in own) == (True, False)
    assert ("at clinic." in base, "at java." in base) == (False, True)


def test_the_thread_that_takes_the_dump_is_shown_only_on_request(client):
    assert "Attach Listener" not in answer(client, "process_inspector_stacks")["report"]
    assert "Attach Listener" in answer(client, "process_inspector_stacks", includeSelf=True)["report"]


def test_a_crowd_comes_in_pages_that_fit_and_lose_no_thread():
    with patient("crowd", "deadlock") as jvm, live_client() as client:
        names, offset = [], 0
        while offset is not None:
            result = client.call("system_monitoring", operation="thread_stacks", pid=jvm.pid, offset=offset)
            assert len(text_of(result)) <= 24_000
            names += [thread["thread_name"] for thread in result["structuredContent"]["threads"]]
            offset = result["structuredContent"].get("nextOffset")
        text = read(client, f"app://threads?pid={jvm.pid}&format=text")
        summary = read(client, f"app://threads?pid={jvm.pid}&format=summary")
    extras = [name for name in names if name.startswith("extra-")]
    assert names[:2] == ["debit", "credit"]
    assert extras == [f"extra-{number}" for number in range(400)]
    assert len(text) <= 24_000
    assert "more threads: add offset=" in text
    assert summary["deadlockedThreadCount"] == 2
