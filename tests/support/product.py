"""The product as a user runs it: its samples, its command, and its tools' results."""

import json
import os
import subprocess

from tests.support.mcp import YCRASH_MCP, text_of
from tests.support.needs import ROOT

SAMPLES = ROOT / "samples"
GC_LOG = SAMPLES / "gc-leak.log"
THREAD_DUMP = SAMPLES / "deadlock.txt"
HEAP_DUMP = SAMPLES / "static-map.hprof.gz"
SAMPLE_FOR = {"analyzeGcLog": GC_LOG, "analyzeThreadDump": THREAD_DUMP, "analyzeHeapDump": HEAP_DUMP}
STEP = {"step_number": 1, "estimated_total": 1} | dict.fromkeys(
    ("purpose", "context", "thought", "outcome", "next_action", "rationale"), "analysis"
)
"""The least that `crash` takes."""


def command(*arguments, env=None, status=0, input="", **options):
    """Run `ycrash-mcp` to its end."""
    variables = os.environ | {name: str(value) for name, value in (env or {}).items()}
    words = [*YCRASH_MCP, *map(str, arguments)]
    done = subprocess.run(words, env=variables, capture_output=True, text=True, input=input, **options)
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def printed_json(*arguments, **options):
    return json.loads(command(*arguments, **options).stdout)


def answer(client, tool, **arguments):
    result = client.call(tool, {name: _plain(value) for name, value in arguments.items()})
    assert not result.get("isError"), text_of(result)
    return result["structuredContent"]


def refusal(client, tool, **arguments):
    result = client.call(tool, {name: _plain(value) for name, value in arguments.items()})
    assert result.get("isError"), result
    return text_of(result)


def finding_ids(result):
    return [finding["id"] for finding in result["findings"]]


def _plain(value):
    return str(value) if isinstance(value, os.PathLike) else value
