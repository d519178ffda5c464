"""A transport of your own: a Unix socket on which four bytes of length come before each message.

Run it as `custom_transport.py PATH`.
"""

import sys
from contextlib import suppress

import anyio
from anyio.streams.buffered import BufferedByteReceiveStream

from ycrash_mcp.protocol import Server, serve

MAX_MESSAGE_BYTES = 1 << 20
server = Server("custom", "1.0")


@server.tool()
async def transport(context, arguments):
    """Names the transport that carried this call."""
    return context.transport


class LengthPrefixed:
    def __init__(self, stream):
        self.stream = stream
        self.input = BufferedByteReceiveStream(stream)
        self.sending = anyio.Lock()

    async def receive(self):
        try:
            length = int.from_bytes(await self.input.receive_exactly(4))
            return await self.input.receive_exactly(length) if length <= MAX_MESSAGE_BYTES else None
        except (anyio.IncompleteRead, anyio.BrokenResourceError):
            return None

    async def send(self, message):
        async with self.sending:
            # Shielded, since a cancelled call must not leave half a message behind.
            with anyio.CancelScope(shield=True), suppress(anyio.BrokenResourceError):
                await self.stream.send(len(message).to_bytes(4) + message)


async def converse(stream):
    async with stream:
        await serve(server, LengthPrefixed(stream), "unix")


async def main(path):
    listener = await anyio.create_unix_listener(path, mode=0o600)
    await listener.serve(converse)


anyio.run(main, sys.argv[1])
