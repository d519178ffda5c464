"""Where an input comes from, in a form that can be sent to a worker."""

from msgspec import Struct


class Files(Struct, tag=True):
    paths: list[str]
    roots: list[str] | None
    """The folders that may be read, with links resolved. None allows any."""
    transient: bool = False
    """The caller deletes the files afterwards, so a heap dump is copied for later queries."""


class Pasted(Struct, tag=True):
    content: bytes
    name: str = "textContent"


class Location(Struct, tag=True):
    url: str
    internal_hosts: list[str]
    """Hosts that are admitted although their addresses are not public."""


Input = Files | Pasted | Location
