"""Inputs of extreme shape. A runaway would meet the suite's timeout. Random damage is in tests/fuzz."""

import msgspec
import pytest

from tests.analysis.threads.dumps import DEADLOCK, blocked, dump
from tests.fuzz.targets import survives
from tests.support.sources import analyzed


@pytest.mark.parametrize(
    "filler", ['"', '" ', "a", "(", " ", "1", "a.", "@1", "<", '{"threads":[', '#1 "', "alive"]
)
@pytest.mark.parametrize("length", [16_000, 2_000_000])
def test_endless_lines_do_not_hide_the_dump_around_them(filler, length):
    line = filler * (length // len(filler))
    starts = ("", '"', "\tat ", "\t- locked ", '"x" Id=1 BLOCKED on ', "  which is held by ")
    analysis = survives("threads", DEADLOCK + "".join(f"{start}{line}\n" for start in starts))
    assert analysis.summary["deadlockedThreads"] == ["a", "b"]


@pytest.mark.parametrize(
    "start", ['{"threads":[{"blockedCount":', '{"threadDump":{"threadContainers":[{"x":']
)
@pytest.mark.parametrize("nest", ["[", '{"a":'])
def test_deep_json_is_refused(start, nest):
    assert survives("threads", start + nest * 500_000) is None


@pytest.mark.parametrize("closed", [False, True])
def test_a_chain_of_100_000_blocked_threads_is_followed_to_its_end(closed):
    count = 100_000
    chain = (
        blocked(f"t-{n}", n, wants=n - 1 or (count if closed else 0), holds=n) for n in range(1, count + 1)
    )
    with analyzed("threads", dump(*chain)) as (analysis, _):
        [finding] = analysis.findings
    assert finding.id == ("deadlock" if closed else "lock-contention")
    assert finding.details["threadsTotal"] == count
    assert len(msgspec.json.encode(analysis.page)) < 4_000_000
