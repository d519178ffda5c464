"""MCP inside one process, for tests and for embedding."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from ycrash_mcp.protocol import Server, serve


class MemoryChannel:
    def __init__(
        self, inbox: MemoryObjectReceiveStream[bytes], outbox: MemoryObjectSendStream[bytes]
    ) -> None:
        self._inbox = inbox
        self._outbox = outbox

    async def receive(self) -> bytes | None:
        return await anext(self._inbox, None)

    async def send(self, message: bytes) -> None:
        with suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            await self._outbox.send(message)


@asynccontextmanager
async def connect(server: Server) -> AsyncIterator[MemoryChannel]:
    """The client's end of a channel to `server`. Leaving cancels the calls that still run."""
    to_server, from_client = anyio.create_memory_object_stream[bytes](math.inf)
    to_client, from_server = anyio.create_memory_object_stream[bytes](math.inf)
    failure = None
    with to_server, from_client, to_client, from_server:
        async with anyio.create_task_group() as group:
            group.start_soon(serve, server, MemoryChannel(from_client, to_client), "memory")
            try:
                yield MemoryChannel(from_server, to_server)
            except Exception as error:
                # Raised outside the task group, which would wrap it.
                failure = error
            group.cancel_scope.cancel()
    if failure:
        raise failure
