"""What `/metrics` reports."""

from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector, generate_latest

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2, 10, 45, 300)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._calls = Counter(
            "ycrash_mcp_tool_calls", "Tool calls", ["tool", "outcome"], registry=self._registry
        )
        self._seconds = Histogram(
            "ycrash_mcp_tool_call_seconds",
            "Duration of tool calls",
            ["tool"],
            registry=self._registry,
            buckets=_SECONDS,
        )

    def gauge(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        Gauge(f"ycrash_mcp_{name}", meaning, registry=self._registry).set_function(read)

    def count_call(self, tool: str, outcome: str, seconds: float) -> None:
        self._calls.labels(tool, outcome).inc()
        self._seconds.labels(tool).observe(seconds)

    def text(self) -> str:
        return generate_latest(self._registry).decode()
