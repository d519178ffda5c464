"""A channel that carries one message a line."""

from collections import deque

from transports.stream import Stream
from ycrash_mcp.protocol import LineFramer, Unreadable


class LineChannel:
    def __init__(self, stream: Stream, max_message_bytes: int) -> None:
        self.stream = stream
        self.framer = LineFramer(max_message_bytes)
        self.lines: deque[bytes | Unreadable] = deque()

    async def receive(self) -> bytes | None:
        # A peer that does not read its answers gets to start nothing new.
        if self.stream.congested:
            await self.stream.drain()
        while not self.lines:
            data = await self.stream.receive()
            self.lines.extend(self.framer.feed(data))
            if not data and not self.lines:
                return None
        line = self.lines.popleft()
        if isinstance(line, Unreadable):
            raise line
        return line

    def write(self, message: bytes) -> None:
        self.stream.write(message + b"\n")

    async def send(self, message: bytes) -> None:
        self.write(message)
        if self.stream.congested:
            await self.stream.drain()
