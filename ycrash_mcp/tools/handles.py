"""Unguessable names for state that outlives a call, where no session can hold it."""

import os
import re

from ycrash_mcp.errors import UserError

_HANDLE = r"(?:([\w-]{1,32})\.)?[0-9a-f]{32}"


class Handles:
    """Those of one tool parameter. Each starts with `<replica>.`, so that a proxy can find its owner."""

    def __init__(self, name: str, replica: str | None, remedy: str) -> None:
        self.name = name
        self._replica = replica
        self._remedy = remedy

    def new(self) -> str:
        return (f"{self._replica}." if self._replica else "") + os.urandom(16).hex()

    def is_ours(self, handle: str) -> bool:
        """Whether this replica could have made it."""
        match = re.fullmatch(_HANDLE, handle, re.ASCII)
        return match is not None and match[1] == self._replica

    def unknown(self, handle: str) -> UserError:
        """Never quotes the handle, which may be good elsewhere."""
        match = re.fullmatch(_HANDLE, handle, re.ASCII)
        if match and match[1] and match[1] != self._replica:
            return UserError(
                f"This {self.name} belongs to another replica, {match[1]}, which has stopped "
                f"or was not the one that the call reached. {self._remedy}"
            )
        return UserError(f"This {self.name} has expired, or is not one of this server's. {self._remedy}")
