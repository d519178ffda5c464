"""The `jvm-agent` toolset: logs, exceptions, MBeans and context objects, through our agent."""

from collections.abc import Callable
from typing import Any

from ycrash_mcp.live.jvms import Targets
from ycrash_mcp.protocol import Resource, Tool, ToolAnnotations
from ycrash_mcp.tools.common import parameter
from ycrash_mcp.tools.targets import jvm_resource, jvm_tool

ThroughAgent = Callable[[str, str], Callable[..., Any]]
"""From a module of `live.agent` and a function in it, to that function as an action on a JVM."""

LOADS_AGENT = "The first use loads a small agent into the JVM."
# They add an appender to the application's loggers, and `clear` discards what it has captured.
_CAPTURES = ToolAnnotations(read_only=False, destructive=True, idempotent=True, open_world=False)
_CAPTURED = (
    "Capture from Log4j 2, Logback and java.util.logging begins with the first call, so earlier events are "
    f"not seen. Secrets are masked. {LOADS_AGENT}"
)
_LOGGING = {
    "operation": parameter(
        "string",
        "tail: the latest lines. grep: the latest lines that match pattern. stats: counts by level and "
        "logger. level: reads a logger's level or, with new_level, changes it in the application. "
        "list_loggers. filters: limits which loggers are captured. clear: discards the captured lines.",
        enum=["tail", "level", "grep", "stats", "clear", "list_loggers", "filters"],
    ),
    "logger": parameter(
        "string", "For level, a logger, a package or ROOT. For the others, part of the loggers' names."
    ),
    "new_level": parameter(
        "string",
        "Holds until it is set again or the application reconfigures its logging.",
        enum=["TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"],
    ),
    "framework": parameter(
        "string",
        "For level and list_loggers. Default: each that has the logger.",
        enum=["log4j2", "logback", "jul"],
    ),
    "pattern": parameter("string", "A regular expression, for grep.", maxLength=1000),
    "lines": parameter("integer", "How many lines. Default: 50, or 100 for grep.", minimum=1),
    "case_insensitive": parameter("boolean", "For grep."),
    "include_exceptions": parameter("boolean", "Covers stack traces too, in tail, grep, stats and clear."),
    "filter_action": parameter("string", "For filters. Default: list.", enum=["add", "remove", "list"]),
    "filter_prefix": parameter(
        "string", "While there are filters, only loggers that begin with one are captured.", maxLength=500
    ),
}
_EXCEPTIONS = {
    "operation": parameter(
        "string",
        "get_recent: stack traces, oldest first. get_last: the latest, with its root cause. stats: counts "
        "by type and by root cause. clear: discards the captured exceptions.",
        enum=["get_recent", "get_last", "clear", "stats"],
    ),
    "count": parameter("integer", "For get_recent. Default: 10. The latest 50 are kept.", minimum=1),
}


def agent_tools(targets: Targets, through_agent: ThroughAgent) -> list[Tool]:
    return [
        jvm_tool(
            targets,
            "exception_analysis",
            "Exceptions in a running JVM",
            f"The exceptions that a running JVM logs, with their stack traces and root causes. {_CAPTURED}",
            through_agent("exceptions", "exception_analysis"),
            _EXCEPTIONS,
            "operation",
            annotations=_CAPTURES,
        ),
        jvm_tool(
            targets,
            "logging_integration",
            "Logs of a running JVM",
            f"Reads and searches what a running JVM logs, and changes its log levels. {_CAPTURED}",
            through_agent("logs", "logging_integration"),
            _LOGGING,
            "operation",
            annotations=_CAPTURES,
        ),
    ]


def agent_resources(targets: Targets, through_agent: ThroughAgent) -> list[Resource]:
    return [
        jvm_resource(
            targets,
            "app://mbeans",
            "MBeans",
            "A running JVM's MBeans. action is list (domain, offset), search (pattern, offset), domains, "
            f"info (name) or attributes (name, attribute). {LOADS_AGENT}",
            through_agent("mbeans", "read_mbeans"),
        ),
        jvm_resource(
            targets,
            "app://context",
            "Application context",
            "The objects that a running application shares. action is list, inspect (key, depth), type "
            f"(key), fields (key) or methods (key). {LOADS_AGENT}",
            through_agent("objects", "read_context"),
        ),
    ]
