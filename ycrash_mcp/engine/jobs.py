"""What the server asks of a worker, and what it hears back."""

from typing import Any

import msgspec
from msgspec import Struct

from ycrash_mcp.analysis.contract import Kind, Query
from ycrash_mcp.inputs.spec import Input
from ycrash_mcp.reports.store import Draft, Store

LENGTH_BYTES = 8


class Labels(Struct, rename="camel", omit_defaults=True):
    file_name: str | None = None
    app_name: str | None = None
    host: str | None = None
    tags: list[str] | None = None

    @classmethod
    def given(
        cls, file_name: str | None, app_name: str | None, host: str | None, tags: str | None
    ) -> "Labels":
        """From a tool's or a command's arguments, where tags are separated by commas."""
        return cls(
            file_name, app_name, host, [tag.strip() for tag in (tags or "").split(",") if tag.strip()] or None
        )


class Options(Struct):
    labels: Labels = msgspec.field(default_factory=Labels)
    graphs: bool = False
    normalize_units: bool = False


class Job(Struct, tag=True):
    store: Store
    max_bytes: int


class AnalyzeJob(Job):
    draft: Draft
    kind: Kind
    given: Input
    options: Options


class QueryJob(Job):
    report_id: str
    query: Query


class CompareJob(Job):
    baseline: str
    candidate: str


class Step(Struct, tag=True):
    fraction: float
    name: str


class Done(Struct, tag=True):
    result: dict[str, Any]


class Failed(Struct, tag=True):
    message: str
    trace: str = ""
    """Where a fault of ours happened, for the server's log."""


def framed(message: Struct) -> bytearray:
    """A message behind its length, as it goes through a worker's pipes."""
    frame = bytearray(LENGTH_BYTES)
    msgspec.msgpack.Encoder().encode_into(message, frame, LENGTH_BYTES)
    frame[:LENGTH_BYTES] = (len(frame) - LENGTH_BYTES).to_bytes(LENGTH_BYTES)
    return frame
