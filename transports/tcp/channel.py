"""Lines as the Descartes adapters need them."""

import json
import re

from transports.lines import LineChannel
from ycrash_mcp.protocol.messages import decode

_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_HEALTH_CHECK = "health-check-"


class AdapterChannel(LineChannel):
    async def receive(self) -> bytes | None:
        while (line := await super().receive()) is not None and _is_health_check(line):
            # The early adapter takes any byte for life, and would pass a real answer on to its host.
            await super().send(b"")
        return line

    async def send(self, message: bytes) -> None:
        # The adapters decode each packet by itself, which breaks a character that spans two.
        if not message.isascii():
            message = _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], message.decode()).encode()
        await super().send(message)


def _is_health_check(line: bytes) -> bool:
    if len(line) > 200 or _HEALTH_CHECK.encode() not in line:
        return False
    message = decode(line)
    return (
        type(message) is dict
        and message.get("method") == "ping"
        and str(message.get("id")).startswith(_HEALTH_CHECK)
    )
