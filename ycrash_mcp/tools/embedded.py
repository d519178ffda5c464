"""The `analysis` toolset on the embedded engine."""

from typing import Any

import msgspec

from ycrash_mcp.analysis.contract import Kind, Query
from ycrash_mcp.engine.jobs import Labels, Options
from ycrash_mcp.engine.parameters import QUERY_PARAMETERS
from ycrash_mcp.engine.service import Engine
from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs.spec import Files, Input, Location, Pasted
from ycrash_mcp.protocol import Context, Tool, ToolAnnotations, ToolResult, text
from ycrash_mcp.reports.budget import fit, json_size
from ycrash_mcp.tools.analysis import analysis_tools, pasted_bytes
from ycrash_mcp.tools.common import explained, parameter, schema

_NOTE = (
    "Runs on this machine and uploads nothing. Returns findings with evidence and advice, a webReport link "
    "for the user, and a reportId for queryReport and compareReports."
)
_QUERY_DESCRIPTION = """\
Ask a follow-up question of a report, without reading the file again. Paged: pass nextOffset back as offset. \
Waits for an analysis that was not finished. Views:
- any report: summary (the default; the analysis result)
- GC: events (filter by cause or type, fromSeconds, toSeconds, minDurationMs, sort); series (filter by name)
- threads: threads (filter by name, state, frame, snapshot; full stacks); locks; thread (one thread, \
named by filter, across snapshots)
- heap: histogram (filter by class); instances (of the class in filter); \
dominators (under objectId, or the top); \
object (fields of objectId); references (to objectId); path (from a GC root to objectId)"""
_READS_REPORTS = ToolAnnotations(read_only=True, destructive=False, idempotent=True, open_world=False)


class InputRules(msgspec.Struct):
    roots: list[str] | None
    internal_hosts: list[str]
    max_pasted_bytes: int


def embedded_tools(engine: Engine, rules: InputRules) -> list[Tool]:
    async def analyze(kind: Kind, context: Context, arguments: dict[str, Any]) -> ToolResult | dict[str, Any]:
        if "baseUrl" in arguments:
            raise UserError(
                "baseUrl names a yCrash server, but this server analyses locally and uploads nothing. "
                "Leave baseUrl out, or set YCRASH_BASE_URL and restart."
            )
        result = await engine.analyze(kind, _input(arguments, rules), _options(arguments), context.progress)
        return _as_xml(result) if arguments.get("accept") == "xml" else result

    return [*analysis_tools(analyze, _NOTE), *report_tools(engine)]


def report_tools(engine: Engine) -> list[Tool]:
    async def query(context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
        if unknown := arguments.keys() - QUERY_PARAMETERS.keys():
            raise UserError(
                f"There is no parameter {min(unknown)[:80]!r}. Use {', '.join(QUERY_PARAMETERS)}."
            )
        asked = {"view": "summary"} | {name: value for name, value in arguments.items() if name != "reportId"}
        return await engine.query(
            arguments["reportId"], msgspec.convert(asked, Query, strict=False), context.progress
        )

    async def compare(_: Context, arguments: dict[str, Any]) -> dict[str, Any]:
        return await engine.compare(arguments["baseline"], arguments["candidate"])

    sides = {
        "baseline": parameter("string", "The reportId from before."),
        "candidate": parameter("string", "The reportId from after."),
    }
    return [
        Tool(
            name="queryReport",
            title="Query a report",
            description=_QUERY_DESCRIPTION,
            input_schema=schema(QUERY_PARAMETERS, "reportId"),
            annotations=_READS_REPORTS,
            handler=explained(query),
        ),
        Tool(
            name="compareReports",
            title="Compare two reports",
            description="Did a fix work? Compares two reports of a kind: findings that came or went, "
            "how pauses and throughput moved, and which pools, classes and holders grew.",
            input_schema=schema(sides, *sides),
            annotations=_READS_REPORTS,
            handler=explained(compare),
        ),
    ]


def _input(arguments: dict[str, Any], rules: InputRules) -> Input:
    if "filePath" in arguments:
        return Files([arguments["filePath"]], rules.roots)
    if "location" in arguments:
        return Location(arguments["location"].strip(), rules.internal_hosts)
    return Pasted(pasted_bytes(arguments, rules.max_pasted_bytes))


def _options(arguments: dict[str, Any]) -> Options:
    labels = Labels.given(*map(arguments.get, ("fileName", "appName", "host", "tags")))
    return Options(labels, arguments.get("graphs") == "true", arguments.get("normalizeUnits") is True)


def _as_xml(result: dict[str, Any]) -> ToolResult:
    from ycrash_mcp.reports.xml import to_xml

    result = fit(result, lambda value: max(json_size(value), len(to_xml(value).encode())))
    return ToolResult(content=[text(to_xml(result))], structured=result)
