import pytest
from hypothesis import given
from hypothesis import strategies as st

from ycrash_mcp.live.diagnosis.trends import Sample, Trends

MB = 1 << 20


def watched(megabytes, full=lambda _: 0, cycles=lambda _: 0, paused_share=0.0, is_paused=lambda _: False):
    """Ten seconds of a 100 MB heap, from functions of the time."""
    return Trends(
        [
            Sample(
                seconds=(now := step / 20),
                aged_bytes=round(megabytes(now) * MB),
                heap_limit=100 * MB,
                old_limit=100 * MB,
                pauses=step,
                paused_ms=now * paused_share * 1000,
                full_collections=int(full(now)),
                old_cycles=int(cycles(now)),
                is_paused=is_paused(now),
            )
            for step in range(201)
        ]
    )


def found(trends):
    return [(finding.id, finding.severity) for finding in trends.findings()]


@pytest.mark.parametrize("kind", ["full", "cycles"])
def test_growth_through_old_collections_is_a_leak(kind):
    trends = watched(lambda now: 30 + 5 * int(now) + 10 * (now % 1), **{kind: lambda now: now})
    assert found(trends) == [("memory-leak", "warning")]
    assert trends.leak().details["growthBytesPerSecond"] == pytest.approx(5 * MB, rel=0.05)
    assert not trends.is_undecided()


def test_growth_with_no_old_collection_is_only_a_hint_and_worth_more_watching():
    trends = watched(lambda now: 30 + 5 * now)
    assert found(trends) == [("heap-growth", "info")]
    assert trends.is_undecided()


def test_one_concurrent_cycle_proves_nothing_since_its_garbage_may_not_be_freed_yet():
    assert watched(lambda now: 30 + 5 * now, cycles=lambda now: now > 9).leak() is None


def test_the_sizes_from_during_a_pause_are_not_taken_for_its_outcome():
    trends = watched(lambda now: 30 + 5 * now, full=lambda now: now > 9.8, is_paused=lambda now: now > 9.8)
    assert trends.leak() is None


@pytest.mark.parametrize("collections_go_on", [True, False])
def test_a_cache_that_has_filled_is_no_leak(collections_go_on):
    trends = watched(
        lambda now: min(20 + 6 * now, 50), full=lambda now: now if collections_go_on else min(now, 5)
    )
    assert found(trends) == []
    assert not trends.is_undecided()


def test_one_large_load_is_no_leak():
    assert found(watched(lambda now: 20 if now < 5 else 60, full=lambda now: now)) == []


@given(st.floats(0.3, 30), st.floats(0, 1), st.integers(5, 45), st.integers(1, 50))
def test_garbage_that_old_collections_free_is_never_a_problem(period, phase, live, garbage):
    trends = watched(
        lambda now: live + garbage * ((now / period + phase) % 1), full=lambda now: now / period + phase
    )
    assert {severity for _, severity in found(trends)} <= {"info"}


def test_a_heap_that_stays_full_comes_before_the_time_that_it_costs():
    trends = watched(lambda _: 96, full=lambda now: now * 5, paused_share=0.9)
    assert found(trends) == [("heap-exhausted", "critical"), ("low-throughput", "critical")]


def test_a_pause_that_outlasts_the_watch_is_seen():
    assert found(watched(lambda _: 50, is_paused=lambda _: True)) == [("low-throughput", "critical")]
