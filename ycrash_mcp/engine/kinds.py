"""The three kinds of input, and telling them apart by content."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ycrash_mcp.analysis.contract import Kind
from ycrash_mcp.analysis.source import Source
from ycrash_mcp.errors import UserError

TOOLS: dict[Kind, str] = {"gc": "analyzeGcLog", "threads": "analyzeThreadDump", "heap": "analyzeHeapDump"}
NOUNS: dict[Kind, str] = {"gc": "GC log", "threads": "thread dump", "heap": "heap dump"}
_CAPTURE: dict[Kind, str] = {
    "gc": "Start the JVM with -Xlog:gc*:file=gc.log (JDK 8: -Xloggc:gc.log -XX:+PrintGCDetails) "
    "and give that file.",
    "threads": "Capture one with `jstack -l PID > threads.txt`.",
    "heap": "Capture one with `jcmd PID GC.heap_dump /absolute/path/heap.hprof` and give its path.",
}
_TEXT_KINDS: tuple[Kind, ...] = ("threads", "gc")
_PROBE_BYTES = 1 << 18
_PROBES_FOR_A_DUMP = 16


def part(kind: Kind, module: str) -> Any:
    """One of the modules that `analysis.contract` lists."""
    return import_module(f"ycrash_mcp.analysis.{kind}.{module}")


def is_heap_dump(source: Source) -> bool:
    return bool(part("heap", "signature").recognises(source.head(4096)))


def kinds_in(source: Source) -> list[Kind]:
    """An application's console can hold two kinds. A thread dump comes first, as someone asked for it."""
    if is_heap_dump(source):
        return ["heap"]
    found: set[Kind] = set()
    for number, block in enumerate(source.blocks(_PROBE_BYTES)):
        found.update(
            kind for kind in _TEXT_KINDS if kind not in found and part(kind, "signature").recognises(block)
        )
        if "threads" in found or (found and number >= _PROBES_FOR_A_DUMP):
            break
    return [kind for kind in _TEXT_KINDS if kind in found]


def refusal(sources: Sequence[Source], wanted: Kind | None, reason: str = "") -> UserError:
    """Why these sources gave nothing, and what to do instead. `reason` is the analyzer's own."""
    if not sources:
        return UserError("The archive holds no file. Pack the log or the dump again.")
    expected = f"a {NOUNS[wanted]}" if wanted else "a GC log, a thread dump or a heap dump"
    for source in sources:
        for kind in kinds_in(source):
            if kind == wanted and reason:
                return UserError(reason)
            if kind != wanted:
                return UserError(
                    f"{source.name} is a {NOUNS[kind]}, not {expected}. Use {TOOLS[kind]} for it."
                )
    advice = _CAPTURE[wanted] if wanted else "Give a file as the JVM or jstack wrote it."
    if len(sources) > 1:
        return UserError(f"None of the {len(sources)} files is {expected}. {advice}")
    return UserError(f"{sources[0].name} is {_description(sources[0])}, not {expected}. {advice}")


def _description(source: Source) -> str:
    start = next(source.blocks(_PROBE_BYTES), b"")[:4096]
    if not start.strip():
        return "empty"
    text = start.decode(errors="replace")
    if "\0" in text or text.count("\ufffd") > len(text) // 10:
        return "binary data"
    if text.lstrip().lower().startswith(("<!doctype html", "<html")):
        return "a web page"
    return "text with no record of a JVM in it"
