"""Step 100,000 of a chain beside step 100, through a real server on stdio.

The long chain and many young ones take turns in one server, so that a busy spell hits both alike.
"""

import statistics
import time

import psutil

from tests.benchmarks.harness import YCRASH_MCP, report
from tests.reasoning.steps import step
from tests.support.mcp import stdio_server

LONG, SHORT, SAMPLES = 100_000, 100, 1000
NOISE = 1.05


def linked(number, session_id):
    """Every step depends on others. Among the ten steps of a round, one revises and one branches."""
    links = {"dependencies": [each for each in (number - 1, number - 7) if each > 0], "confidence": 0.8}
    links |= {"revises_step": number - 3} if number % 10 == 5 else {}
    links |= {"branch_from": number - 2} if number % 10 == 8 else {}
    return step(number, session_id=session_id, **links)


def send(client, number, session_id):
    """The round trip's microseconds."""
    arguments = linked(number, session_id)
    started = time.perf_counter()
    result = client.call("crash", arguments)
    elapsed = time.perf_counter() - started
    assert not result["isError"], result
    return elapsed * 1e6


def measure(history_size):
    variables = {"MAX_HISTORY_SIZE": history_size, "YCRASH_MCP_REASONING_BYTES": 1 << 30}
    with stdio_server("--toolsets", "reasoning", command=[YCRASH_MCP], env=variables) as client:
        process, megabytes = psutil.Process(client.process.pid), {}
        for number in range(1, LONG + 1):
            send(client, number, "long")
            if number in (1000, LONG):
                megabytes[number] = process.memory_info().rss / 1e6
        early, late = [], []
        for turn in range(SAMPLES // 10):
            for number in range(1, SHORT + 1):
                send(client, number, f"young {turn}")
            for number in range(1, 11):
                pair = [(early, SHORT + number, f"young {turn}"), (late, LONG + turn * 10 + number, "long")]
                # Whichever goes second meets what the first left behind, so each does so in turn.
                for samples, *which in pair[:: -1 if turn % 2 else 1]:
                    samples.append(send(client, *which))
    return statistics.median(early), statistics.median(late), megabytes


def main():
    for history_size in (100, 1_000_000):
        early, late, megabytes = measure(history_size)
        what = f"MAX_HISTORY_SIZE={history_size}"
        figure = f"{late:.0f} us against {early:.0f} us, {late / early:.2f}x"
        report(
            f"{what}: step 100,000 against step 100",
            figure,
            f"1x, or {NOISE}x for noise",
            late <= early * NOISE,
        )
        report(
            f"{what}: memory at steps 1,000 and 100,000",
            " and ".join(f"{each:.0f} MB" for each in megabytes.values()),
        )


if __name__ == "__main__":
    main()
