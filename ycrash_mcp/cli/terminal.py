"""Results and progress for a person at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Console
from rich.text import Text

from ycrash_mcp.cli.plain import inert
from ycrash_mcp.engine.kinds import NOUNS
from ycrash_mcp.units import counted, duration_text, size_text

_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "bold blue"}
_QUIET_SECONDS = 0.5
_FIGURES: dict[str, Callable[[Any], str]] = {
    "collector": str,
    "pauseCount": lambda count: counted(count, "pause"),
    "maxPauseMs": lambda ms: f"longest {duration_text(ms)}",
    "fullGcCount": lambda count: counted(count, "full GC"),
    "throughputPercent": lambda percent: f"throughput {percent:g}%",
    "dumpCount": lambda count: counted(count, "snapshot"),
    "threadCounts": lambda counts: f"{_range(counts)} threads",
    "blockedCounts": lambda counts: f"{_range(counts)} blocked",
    "objectCount": lambda count: counted(count, "object"),
    "totalBytes": lambda size: f"{size_text(size)} in all",
    "reachableBytes": lambda size: f"{size_text(size)} reachable",
}


def print_result(result: dict[str, Any]) -> None:
    """Everything is printed as `Text`, so that nothing in a name is taken for markup."""
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    console = Console(highlight=False)
    # Unwrapped in a pipe, so that grep finds a whole sentence.
    console.width = min(console.width, 110) if console.is_terminal else 1_000_000
    summary = result["summary"]
    figures = [show(summary[key]) for key, show in _FIGURES.items() if summary.get(key) not in (None, [])]
    console.print(Text.assemble((inert(result["input"]["fileName"]), "bold"), f" ({NOUNS[result['kind']]})"))
    console.print(Text(inert(", ".join(figures)), "dim"), end="\n\n")
    if not result["isProblem"]:
        scope = " in the part that could be read" if summary.get("partial") else ""
        console.print(Text(f"No problem found{scope}.", "bold green"), end="\n\n")
    for finding in result["findings"]:
        severity = finding["severity"]
        title = (inert(finding["title"]), "bold")
        console.print(
            Text.assemble((severity.upper(), _STYLES[severity]), " ", title, (f" [{finding['id']}]", "dim"))
        )
        body = Text.assemble(inert(finding["evidence"]), "\n", ("Next: ", "green"), inert(finding["advice"]))
        for line in body.wrap(console, console.width - 2):
            line.rstrip()
            console.print(Text("  ") + line)
        console.print()
    for warning in result["warnings"]:
        console.print(Text.assemble(("Note: ", "yellow"), inert(warning)))
    console.print(Text.assemble("Report: ", (result["webReport"], "underline")), soft_wrap=True)
    console.print(Text(f"reportId: {result['reportId']}", "dim"), end="\n\n")


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """On standard error, once the work has proved long, and gone afterwards."""
    from rich.progress import Progress

    started = time.monotonic()
    with ExitStack() as stack:
        bars: list[Progress] = []

        def advance(fraction: float, step: str) -> None:
            if not bars and time.monotonic() - started > _QUIET_SECONDS:
                bars.append(stack.enter_context(Progress(console=Console(stderr=True), transient=True)))
                bars[0].add_task("", total=1)
            for bar in bars:
                bar.update(bar.task_ids[0], completed=fraction, description=inert(step).replace("[", r"\["))

        yield advance


def _range(counts: list[int | None]) -> str:
    known = [count for count in counts if count is not None]
    if not known:
        return "unknown"
    return f"{known[0]:,}" if len(set(known)) == 1 else f"{min(known):,} to {max(known):,}"
