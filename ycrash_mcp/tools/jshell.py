"""The `jshell` toolset: code and object inspection inside a running JVM."""

from typing import Any

from ycrash_mcp.live.jvms import Targets
from ycrash_mcp.protocol import Tool, ToolAnnotations
from ycrash_mcp.tools.agent import LOADS_AGENT, ThroughAgent
from ycrash_mcp.tools.common import parameter
from ycrash_mcp.tools.targets import DISTURBS, jvm_tool

_RUNS_CODE = ToolAnnotations(read_only=False, destructive=True, idempotent=False, open_world=True)
_ENDS_SESSIONS = ToolAnnotations(read_only=False, destructive=True, idempotent=True, open_world=False)


def _minutes(description: str) -> dict[str, Any]:
    return parameter("number", description, minimum=0.01, maximum=7 * 24 * 60)


_REPL = {
    "code": parameter(
        "string",
        "Java snippets, run in order until one fails. The last needs no semicolon. java.util and its "
        "concurrent, function and stream packages, java.io and java.nio.file are imported.",
    ),
    "session_id": parameter(
        "string",
        "Goes on in this session, or opens it. Default: a new one, named in the result.",
        maxLength=200,
    ),
    "reset": parameter("boolean", "Discards the session's variables and imports first."),
    "close_session": parameter("boolean", "Closes the session afterwards."),
    "extend_expiry_minutes": _minutes("How long the session may stay idle from now on. It begins with 30."),
    "timeout_seconds": parameter(
        "number", "How long the code may run. Default: 30.", minimum=0.1, maximum=600
    ),
    "class_loader": parameter(
        "string",
        "Whose class a name means if several loaders have one. The error for such a name lists them.",
    ),
}
_MANAGER = {
    "action": parameter(
        "string",
        "close and extend_expiry need session_id.",
        enum=["close", "extend_expiry", "session_count", "get_max_sessions", "set_max_sessions"],
    ),
    "session_id": parameter("string", "From jshell_repl."),
    "expiry_minutes": _minutes("How long the session may stay idle from now on. Default: 30."),
    "max_sessions": parameter("integer", "For set_max_sessions. It begins at 10.", minimum=1, maximum=100),
}
_INSPECTOR = {
    "expression": parameter(
        "string",
        'A path from context, by .get("key"), [0], .field and .getter(), such as '
        'context.get("orders").pending[0].getId(). context alone lists what there is.',
        maxLength=4000,
    ),
    "operation": parameter(
        "string", "Default: inspect.", enum=["inspect", "fields", "methods", "type", "value"]
    ),
    "include_private": parameter("boolean", "Lists private fields and methods too. Default: false."),
    "max_depth": parameter("integer", "Levels of objects to open, up to 10. Default: 2.", minimum=0),
}


def jshell_tools(targets: Targets, through_agent: ThroughAgent) -> list[Tool]:
    return [
        jvm_tool(
            targets,
            "jshell_repl",
            "Run Java in a running JVM",
            "Runs Java code inside a running JVM, with all its rights and no sandbox: it can change the "
            "application's state, and System.exit ends the application. The code sees the application's "
            "live classes, and its shared objects in the Map `context`. Returns what it printed, and each "
            f"snippet's value, exception or compiler errors. {LOADS_AGENT}",
            through_agent("shell", "jshell_repl"),
            _REPL,
            "code",
            annotations=_RUNS_CODE,
        ),
        jvm_tool(
            targets,
            "jshell_session_manager",
            "Manage JShell sessions",
            f"Closes, extends, counts and limits the jshell_repl sessions of a running JVM. {LOADS_AGENT}",
            through_agent("shell", "jshell_session_manager"),
            _MANAGER,
            "action",
            annotations=_ENDS_SESSIONS,
        ),
        jvm_tool(
            targets,
            "object_inspector",
            "Inspect a live object",
            "Shows the fields, contents, methods or type of an object in a running JVM. It follows fields "
            "and calls the getters that the path names, and runs no other code. Secrets are masked. "
            f"{LOADS_AGENT}",
            through_agent("objects", "object_inspector"),
            _INSPECTOR,
            "expression",
            annotations=DISTURBS,
        ),
    ]
