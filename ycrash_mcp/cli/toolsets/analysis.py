"""Wires the `analysis` toolset to its engine."""

from ycrash_mcp.cli import settings
from ycrash_mcp.cli.application import Application
from ycrash_mcp.tools.embedded import InputRules, embedded_tools


def install(application: Application) -> None:
    environment = application.environment
    rules = InputRules(
        settings.allowed_roots(application.arguments, environment),
        [host.lower().strip("[]") for host in environment.items("YCRASH_MCP_LOCATION_HOSTS")],
        settings.max_upload_bytes(environment),
    )
    application.status["engine"] = "embedded"
    for tool in embedded_tools(application.engine, rules):
        application.server.add_tool(tool)
