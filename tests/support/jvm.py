"""Real JVMs for tests and benchmarks."""

import contextlib
import functools
import re
import shutil
import subprocess
from pathlib import Path

from tests.support.needs import DEV_TOOLS, missing


class Jdk:
    def __init__(self, home):
        self.home = home

    def tool(self, name):
        return str(self.home / "bin" / name)

    def run(self, tool, *arguments, check=True, timeout=300, **options):
        """Run one of the JDK's programs to its end, and return its standard output."""
        command = [self.tool(tool), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
        assert done.returncode == 0 or not check, f"{command}\n{done.stdout}\n{done.stderr}"
        return done.stdout

    def compile(self, sources, into, *options):
        Path(into).mkdir(parents=True, exist_ok=True)
        self.run("javac", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", *options, "-d", into, *sources)
        return into

    @contextlib.contextmanager
    def started(self, *arguments, ready="ready", **options):
        """A JVM, yielded once it prints a line that starts with `ready`, and killed afterwards."""
        command = [self.tool("java"), *map(str, arguments)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes, **options) as process:
            try:
                assert any(line.startswith(ready) for line in process.stdout), f"{command} ended early"
                yield process
            finally:
                process.kill()


def _version_of(home):
    if not (home / "release").exists():
        return 8 if (home / "lib" / "tools.jar").exists() else None
    return int(re.search(r'JAVA_VERSION="(?:1\.)?(\d+)', (home / "release").read_text())[1])


@functools.cache
def _homes():
    candidates = [Path(javac).resolve().parents[1] for javac in [shutil.which("javac")] if javac]
    candidates += [*sorted(DEV_TOOLS.glob("jdk*/lib/jvm")), *sorted(DEV_TOOLS.glob("jdk*"))]
    candidates += sorted(Path("/usr/lib/jvm").glob("*"))
    homes = {}
    for home in candidates:
        if (home / "bin" / "javac").exists():
            homes.setdefault(_version_of(home), home)
    return homes


def jdk(version=17):
    return Jdk(_homes().get(version) or missing(f"JDK {version}"))
