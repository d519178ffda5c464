"""Watching a JVM for some seconds: a series of thread dumps, and samples of its counters."""

from collections.abc import Awaitable, Callable

import anyio

from ycrash_mcp.errors import UserError
from ycrash_mcp.live.blocking import in_thread
from ycrash_mcp.live.diagnosis.trends import Sample, Trends, sample_of
from ycrash_mcp.live.jvms import Jvm
from ycrash_mcp.live.threads import take_dump

DUMPS = 4
_SAMPLE_SECONDS = 0.05
_SAMPLES_PER_VERDICT = 10
_DUMP_SECONDS = 6


class Watch:
    def __init__(self, jvm: Jvm, seconds: float, longest: float) -> None:
        """It goes on from `seconds` up to `longest` while the heap grows for a reason not yet clear."""
        self._jvm, self._seconds, self._longest = jvm, seconds, longest
        self.dumps: list[bytes] = []
        self.dump_failure: UserError | None = None
        self.has_virtual_threads = False
        self.samples: list[Sample] = []

    async def run(self, on_progress: Callable[[float], Awaitable[None]]) -> None:
        started = anyio.current_time()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._dump_threads, started)
            await self._sample(started, on_progress)
            if not self._jvm.is_running():
                tasks.cancel_scope.cancel()

    async def _dump_threads(self, started: float) -> None:
        for number in range(DUMPS):
            # After a slow dump, the next would come too soon to show what moved.
            await anyio.sleep(self._seconds / (DUMPS - 1) if number else 0)
            if anyio.current_time() > started + self._seconds + _DUMP_SECONDS:
                return
            try:
                dump = await in_thread(lambda: take_dump(self._jvm, timeout=_DUMP_SECONDS))
            except UserError as error:
                self.dump_failure = error
                return
            self.dumps.append(dump.text)
            self.has_virtual_threads |= dump.has_virtual_threads

    async def _sample(self, started: float, on_progress: Callable[[float], Awaitable[None]]) -> None:
        while sample := sample_of(await in_thread(self._jvm.counters), anyio.current_time() - started):
            self.samples.append(sample)
            if len(self.samples) % _SAMPLES_PER_VERDICT == 0:
                await on_progress(sample.seconds)
                if sample.seconds >= self._longest or not self._jvm.is_running():
                    return
                if sample.seconds >= self._seconds and not Trends(self.samples).is_undecided():
                    return
            await anyio.sleep(_SAMPLE_SECONDS)
