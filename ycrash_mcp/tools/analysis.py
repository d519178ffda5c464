"""The three analysis tools as a host sees them, whichever engine answers."""

import base64
import binascii
from collections.abc import Awaitable, Callable
from typing import Any

from ycrash_mcp.analysis.contract import Kind
from ycrash_mcp.engine.kinds import TOOLS
from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs.limits import over_limit
from ycrash_mcp.protocol import Context, Tool, ToolAnnotations, ToolResult
from ycrash_mcp.tools.common import explained, parameter, schema

Analyze = Callable[[Kind, Context, dict[str, Any]], Awaitable[ToolResult | dict[str, Any]]]

_INPUTS = ("filePath", "textContent", "location")
_LABEL = {"maxLength": 500}
_PARAMETERS = {
    "filePath": parameter(
        "string", "Absolute path on the server's machine, inside its allow-list. May be compressed."
    ),
    "textContent": parameter("string", "The pasted text itself."),
    "location": parameter("string", "Public http(s) URL of the file."),
    "fileName": parameter("string", "Label for the report.", **_LABEL),
    "appName": parameter("string", "Label: the application's name.", **_LABEL),
    "host": parameter("string", "Label: the machine that the JVM ran on.", **_LABEL),
    "tags": parameter("string", "Labels, separated by commas.", **_LABEL),
    "accept": parameter("string", "Format of the result's text. Default json.", enum=["json", "xml"]),
    "contentEncoding": parameter("string", "How the input is compressed, such as gzip. Usually not needed."),
    "baseUrl": parameter(
        "string", "Another yCrash server for this call, if this server's settings allow it."
    ),
}
_GC_PARAMETERS = {
    "graphs": parameter("string", "Add time series to the result.", enum=["true", "false"]),
    "normalizeUnits": parameter("boolean", "Give sizes and times as plain numbers."),
}
_PURPOSES: dict[Kind, tuple[str, str]] = {
    "gc": (
        "Analyze a GC log",
        "Diagnose a JVM garbage collection log: memory leaks, long pauses, low throughput and their causes.",
    ),
    "threads": (
        "Analyze a thread dump",
        "Diagnose a JVM thread dump, or a series of them: deadlocks, lock contention, exhausted pools, "
        "stuck and spinning threads.",
    ),
    "heap": (
        "Analyze a heap dump",
        "Diagnose a JVM heap dump (.hprof): what holds the memory, and by which fields. Prefer filePath.",
    ),
}


def analysis_tools(analyze: Analyze, note: str, more: dict[str, Any] | None = None) -> list[Tool]:
    """`analyze` is called with exactly one input. `note` ends each description; `more` adds parameters."""

    def tool(kind: Kind, title: str, purpose: str) -> Tool:
        async def handle(context: Context, arguments: dict[str, Any]) -> ToolResult | dict[str, Any]:
            _require_one_input(arguments)
            return await analyze(kind, context, arguments)

        return Tool(
            name=TOOLS[kind],
            title=title,
            description=f"{purpose} Give exactly one of filePath, textContent and location. {note}",
            input_schema=schema(_PARAMETERS | (_GC_PARAMETERS if kind == "gc" else {}) | (more or {})),
            annotations=ToolAnnotations(read_only=True, destructive=False, idempotent=False, open_world=True),
            handler=explained(handle),
        )

    return [tool(kind, *texts) for kind, texts in _PURPOSES.items()]


def pasted_bytes(arguments: dict[str, Any], limit: int) -> bytes:
    """`textContent` as a file would hold it. Compressed bytes can only be pasted as base64."""
    content: bytes = arguments["textContent"].encode(errors="replace")
    if len(content) > limit:
        raise over_limit("textContent", limit)
    if "contentEncoding" not in arguments:
        return content
    try:
        return base64.b64decode(content.translate(None, b"\r\n").strip(), validate=True)
    except binascii.Error:
        return content


def _require_one_input(arguments: dict[str, Any]) -> None:
    given = [name for name in _INPUTS if name in arguments]
    if len(given) != 1:
        raise UserError(
            "Give exactly one of filePath, textContent and location, "
            f"but this call has {' and '.join(given) or 'none'}."
        )
