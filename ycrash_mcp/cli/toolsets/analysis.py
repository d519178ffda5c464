"""Wires the `analysis` toolset to its engine: yCrash if it has an address, and otherwise our own."""

from ycrash_mcp.cli import settings
from ycrash_mcp.cli.application import Application
from ycrash_mcp.cli.environment import Environment, SettingError
from ycrash_mcp.protocol import Tool

BASE_URL = "YCRASH_BASE_URL"
BASE_URL_BY_KIND = {
    "gc": "YCRASH_MCP_GC_BASE_URL",
    "threads": "YCRASH_MCP_THREADS_BASE_URL",
    "heap": "YCRASH_MCP_HEAP_BASE_URL",
}
_ONLY_FOR_YCRASH = ("YCRASH_API_KEY", "YCRASH_BEARER_TOKEN", "YCRASH_OU", *BASE_URL_BY_KIND.values())


def install(application: Application) -> None:
    if uses_ycrash(application.environment):
        from ycrash_mcp.cli.toolsets import ycrash

        tools = ycrash.tools(application)
    else:
        tools = _embedded_tools(application)
    for tool in tools:
        application.server.add_tool(tool)


def uses_ycrash(environment: Environment) -> bool:
    if environment.text(BASE_URL):
        return True
    if stray := next(filter(environment.text, _ONLY_FOR_YCRASH), None):
        raise SettingError(
            f"{stray} is set, but {BASE_URL} is not. Set {BASE_URL} to send analyses to yCrash, "
            f"or unset {stray} to analyse on this machine."
        )
    return False


def _embedded_tools(application: Application) -> list[Tool]:
    from ycrash_mcp.tools.embedded import InputRules, embedded_tools

    environment = application.environment
    rules = InputRules(
        settings.allowed_roots(application.arguments, environment),
        [host.lower().strip("[]") for host in environment.items("YCRASH_MCP_LOCATION_HOSTS")],
        settings.max_upload_bytes(environment),
    )
    application.status["engine"] = "embedded"
    return embedded_tools(application.engine, rules)
