"""Wires the toolsets that work on running JVMs."""

from importlib import import_module

from ycrash_mcp.cli.application import Application
from ycrash_mcp.live.jvms import Targets


def install(application: Application) -> None:
    targets = Targets(application.environment.text("YCRASH_MCP_JVM"))
    if {"jvm-agent", "jshell"} & set(application.toolsets):
        import_module("ycrash_mcp.cli.toolsets.agent").install(application, targets)
