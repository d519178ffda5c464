"""Stopping gently on a signal."""

import os
import signal
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import anyio
from anyio.abc import TaskGroup


@asynccontextmanager
async def on_signals(stop: Callable[[], None]) -> AsyncIterator[TaskGroup]:
    """A task group in which the first SIGTERM or SIGINT calls `stop`, and a second cancels everything."""

    async def watch(signals: AsyncIterator[int]) -> None:
        await anext(signals)
        stop()
        await anext(signals)
        group.cancel_scope.cancel()

    can_watch = os.name == "posix" and threading.current_thread() is threading.main_thread()
    with anyio.open_signal_receiver(*((signal.SIGTERM, signal.SIGINT) if can_watch else ())) as signals:
        async with anyio.create_task_group() as group:
            group.start_soon(watch, signals)
            yield group
            group.cancel_scope.cancel()
