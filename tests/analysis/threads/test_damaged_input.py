"""Whatever the input, the answer is a result or a UserError. A runaway would meet the suite's timeout."""

import contextlib
import json
import random
import re

import msgspec
import pytest

from tests.analysis.threads.dumps import DEADLOCK, READ, TASK, app, blocked, dump, series, thread
from tests.analysis.threads.test_formats import CYCLES, JAVACORE, actuator_thread
from tests.support.needs import CORPUS, ROOT
from tests.support.sources import analyzed
from ycrash_mcp.analysis.contract import Query
from ycrash_mcp.analysis.threads.compare import compare
from ycrash_mcp.analysis.threads.views import query
from ycrash_mcp.errors import UserError

SEEDS = [
    (ROOT / "samples" / "deadlock.txt").read_bytes(),
    series(
        lambda n: [thread(f"t-{i}", i, "RUNNABLE", READ, app("x"), TASK) for i in range(1, 9 * n)]
    ).encode(),
    JAVACORE.encode(),
    json.dumps({"threads": [actuator_thread("a", 1, 2), actuator_thread("b", 2, 1)]}, indent=1).encode(),
    "".join(
        text.format(me="a", n=1, other="a", m=1) for text in CYCLES.values() if "3XM" not in text
    ).encode(),
    *(path.read_bytes() for path in sorted(CORPUS.glob("threads-generated/jdk*"))),
]
ODD = [
    b"",
    b"0",
    b"-1",
    b"9" * 30,
    b"9" * 5000,
    b'"',
    b"\n",
    b"\xff",
    b"\0",
    "٣²".encode(),
    b"null",
    b"(",
    b"<",
]


def mutated(data, chance):
    lines = data.splitlines(keepends=True)
    for _ in range(chance.randint(1, 8)):
        at, other = chance.randrange(len(lines)), chance.randrange(len(lines))
        words = list(re.finditer(rb"\d+|\w+|\W", lines[at]))
        match chance.randrange(5):
            case 0:
                lines[at : at + chance.randint(1, 20)] = [b""]
            case 1:
                lines[at:at] = lines[other : other + chance.randint(1, 40)]
            case 2:
                lines[at] = lines[at][: chance.randint(0, len(lines[at]))]
            case _ if words:
                word = chance.choice(words)
                lines[at] = lines[at][: word.start()] + chance.choice(ODD) + lines[at][word.end() :]
    return b"".join(lines)


def survives(data):
    """The analysis, after it has been encoded, queried and compared, or None if the input was refused."""
    with contextlib.suppress(UserError), analyzed("threads", data) as (analysis, stored):
        assert len(msgspec.json.encode(analysis.page)) < 4_000_000
        msgspec.json.encode([analysis.findings, analysis.summary, analysis.sections, compare(stored, stored)])
        for asked in (Query("threads"), Query("locks"), Query("thread", "a")):
            with contextlib.suppress(UserError):
                msgspec.json.encode(query(stored, asked))
        return analysis
    return None


@pytest.mark.parametrize("number", range(len(SEEDS)))
def test_mutated_dumps_give_a_result_or_a_clear_error(number):
    chance = random.Random(number)
    assert any([survives(mutated(SEEDS[number], chance)) for _ in range(40)])  # noqa: C419 - runs them all


@pytest.mark.parametrize(
    "filler", ['"', '" ', "a", "(", " ", "1", "a.", "@1", "<", '{"threads":[', '#1 "', "alive"]
)
@pytest.mark.parametrize("length", [16_000, 2_000_000])
def test_endless_lines_do_not_hide_the_dump_around_them(filler, length):
    line = filler * (length // len(filler))
    starts = ("", '"', "\tat ", "\t- locked ", '"x" Id=1 BLOCKED on ', "  which is held by ")
    analysis = survives(DEADLOCK + "".join(f"{start}{line}\n" for start in starts))
    assert analysis.summary["deadlockedThreads"] == ["a", "b"]


@pytest.mark.parametrize(
    "start", ['{"threads":[{"blockedCount":', '{"threadDump":{"threadContainers":[{"x":']
)
@pytest.mark.parametrize("nest", ["[", '{"a":'])
def test_deep_json_is_refused(start, nest):
    assert survives(start + nest * 500_000) is None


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
