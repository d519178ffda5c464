"""What the benchmarks share: cached inputs, installed peers, timing and printing."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import DEV_TOOLS

YCRASH_MCP = str(Path(sys.executable).with_name("ycrash-mcp"))
WORKLOADS = Path(__file__).with_name("workloads")


def cached_input(name, produce):
    """The path of a benchmark input. `produce(path)` writes it, the first time only."""
    path = DEV_TOOLS / "inputs" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            produce(Path(folder, name))
            Path(folder, name).rename(path)
    return path


def python_peer(requirement):
    """The `bin` folder of a virtual environment that holds this PyPI package."""
    home = DEV_TOOLS / "peers" / requirement
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "-q", requirement], check=True)
        (home / "installed").touch()
    return home / "bin"


@dataclass
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    output: bytes


def timed(command, repeat=3, env=None):
    """The fastest of `repeat` runs of a command, each with an empty data folder."""
    return min((_run_once(command, env or {}) for _ in range(repeat)), key=lambda run: run.seconds)


def _run_once(command, env):
    with (
        tempfile.TemporaryDirectory() as data,
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
    ):
        started = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=errors, env=os.environ | {"YCRASH_MCP_DATA_DIR": data} | env
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        assert process.returncode == 0, f"{command}: {errors.read().decode()}"
        output.seek(0)
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def report(what, figure, target=None, met=None):
    verdict = "" if target is None else f"  [target {target}: {'met' if met else 'MISSED'}]"
    print(f"{what:<62} {figure}{verdict}", flush=True)
