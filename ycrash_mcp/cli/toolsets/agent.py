"""Wires the `jvm-agent` and `jshell` toolsets, which share one agent in each JVM."""

from collections.abc import Callable
from functools import cache
from typing import Any

from ycrash_mcp.cli.application import Application
from ycrash_mcp.live.jvms import Targets
from ycrash_mcp.tools.agent import agent_resources, agent_tools
from ycrash_mcp.tools.jshell import jshell_tools
from ycrash_mcp.tools.targets import lazily


def install(application: Application, targets: Targets) -> None:
    @cache
    def agents() -> Any:
        return lazily("agent.connection", "Agents")(application.store.indexes.with_name("agent"))

    def through_agent(module: str, function: str) -> Callable[..., Any]:
        act = lazily(f"agent.{module}", function)
        return lambda jvm, arguments: act(agents().of(jvm), arguments)

    tools = []
    if "jvm-agent" in application.toolsets:
        tools += agent_tools(targets, through_agent)
        for resource in agent_resources(targets, through_agent):
            application.server.add_resource(resource)
    if "jshell" in application.toolsets:
        tools += jshell_tools(targets, through_agent)
    for tool in tools:
        application.server.add_tool(tool)
