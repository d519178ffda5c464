"""Wires the toolsets that work on running JVMs."""

from importlib import import_module

from ycrash_mcp.cli.application import Application
from ycrash_mcp.live.jvms import Targets
from ycrash_mcp.tools.jvm import jvm_resources, jvm_tools


def install(application: Application) -> None:
    targets = Targets(application.environment.text("YCRASH_MCP_JVM"))
    if "jvm" in application.toolsets:
        for tool in jvm_tools(targets, application.engine):
            application.server.add_tool(tool)
        for resource in jvm_resources(targets):
            application.server.add_resource(resource)
    if {"jvm-agent", "jshell"} & set(application.toolsets):
        import_module("ycrash_mcp.cli.toolsets.agent").install(application, targets)
