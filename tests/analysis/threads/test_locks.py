from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.threads.dumps import (
    PARK,
    REENTRANT,
    SLEEP,
    WAIT,
    app,
    blocked,
    dump,
    lock,
    problems,
    thread,
)
from ycrash_mcp.analysis.threads.locks import LockGraph
from ycrash_mcp.analysis.threads.reading import parse_dump


def graph_of(*threads, tail=""):
    return LockGraph(parse_dump(dump(*threads, tail=tail).encode()))


def names(threads):
    return [each.name for each in threads]


def parked(name, number, on, **options):
    return thread(
        name, number, "WAITING", PARK, lock("parking to wait for ", on, REENTRANT), app("x"), **options
    )


def report(*waits):
    entry = (
        '"{}":\n  waiting for ownable synchronizer 0x{:016x}, (a '
        + REENTRANT
        + '),\n  which is held by "{}"\n'
    )
    return "Found one Java-level deadlock:\n=====\n" + "".join(entry.format(*wait) for wait in waits)


@given(st.lists(st.integers(min_value=0, max_value=11), min_size=1, max_size=10))
def test_members_and_victims_agree_with_following_each_wait(targets):
    waits = {number: target for number, target in enumerate(targets, 1) if target != number}
    graph = graph_of(
        *(blocked(str(number), number, target, holds=number) for number, target in waits.items())
    )

    def reached(number):
        path = []
        while number in waits and len(path) <= len(waits):
            path.append(number := waits[number])
        return path

    members = {number for number in waits if number in reached(number)}
    victims = {number for number in waits if members.intersection(reached(number))} - members
    assert sorted(int(t.name) for cycle in graph.deadlocks for t in cycle.members) == sorted(members)
    assert sorted(int(t.name) for cycle in graph.deadlocks for t in cycle.victims) == sorted(victims)


def test_a_thread_that_the_report_lists_behind_the_cycle_is_a_victim():
    threads = parked("late", 3, on=1), parked("a", 1, on=2), parked("b", 2, on=1), parked("unlisted", 4, on=2)
    [cycle] = graph_of(*threads, tail=report(("late", 1, "a"), ("a", 2, "b"), ("b", 1, "a"))).deadlocks
    assert (names(cycle.members), names(cycle.victims)) == (["a", "b"], ["late", "unlisted"])


def test_the_report_tells_namesakes_apart_by_the_lock_that_each_waits_for():
    threads = thread("w", 9), parked("w", 1, on=2), parked("w", 2, on=1)
    [cycle] = graph_of(*threads, tail=report(("w", 2, "w"), ("w", 1, "w"))).deadlocks
    assert {member.java_id for member in cycle.members} == {1, 2}


def test_a_pasted_report_alone_is_enough():
    [finding] = problems(report(("a", 2, "b"), ("b", 1, "a")))
    assert finding.details["threads"] == ["a", "b"]


def test_a_thread_in_object_wait_does_not_own_that_monitor():
    for wait_lines in (
        [lock("waiting on", 1), app("x"), lock("locked", 1)],
        ["- waiting on <no object reference available>", app("x"), lock("waiting to re-lock in wait()", 1)],
        [app("x"), lock("locked", 1)],
    ):
        waiter = thread("waiter", 1, "WAITING", WAIT, *wait_lines)
        owner = thread("owner", 2, "TIMED_WAITING", SLEEP, app("y"), lock("locked", 1))
        graph = graph_of(owner, waiter, blocked("next", 3, wants=1))
        assert {t.name: by.name for t, by in graph.blocker.items()} == {"next": "owner"}


def test_a_notified_thread_that_cannot_get_its_monitor_back_can_close_a_cycle():
    notified = thread(
        "a", 1, "BLOCKED", WAIT, lock("waiting on", 1), app("x"), lock("locked", 1), lock("locked", 2)
    )
    [cycle] = graph_of(notified, blocked("b", 2, wants=2, holds=1)).deadlocks
    assert names(cycle.members) == ["a", "b"]


def test_parking_on_an_object_is_not_waiting_for_its_monitor():
    future = "java.util.concurrent.FutureTask"
    lines = PARK, lock("parking to wait for ", 1, future), app("x"), lock("locked", 1, future)
    assert graph_of(thread("t", 1, "WAITING", *lines)).wanted == {}


def test_a_thread_that_is_blocked_on_no_named_monitor_has_no_known_owner():
    graph = graph_of(thread("t", 1, "BLOCKED", app("x")))
    assert [names(group) for group in graph.ownerless()] == [["t"]]
