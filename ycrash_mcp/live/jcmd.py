"""Attach commands through the JDK's `jcmd`, for systems other than Linux."""

import shutil
import subprocess
from collections.abc import Sequence

from ycrash_mcp.errors import UserError
from ycrash_mcp.live.jvms import Jvm


def run_jcmd(jvm: Jvm, name: str, arguments: Sequence[str], timeout: float) -> bytes:
    program = shutil.which("jcmd", path=f"{jvm.java_home}/bin") or shutil.which("jcmd")
    if not program:
        raise UserError(f"On this system, reaching {jvm} needs jcmd. Install a JDK and put it on the PATH.")
    try:
        done = subprocess.run(
            [program, str(jvm.pid), _as_jcmd(name, arguments)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise UserError(f"{jvm} did not answer jcmd within {timeout:.0f} s. It may be frozen.") from None
    # The first line repeats the pid.
    reply = done.stdout.replace(b"\r\n", b"\n").partition(b"\n")[2]
    if done.returncode:
        cause = (done.stderr.strip() or reply).decode(errors="replace").partition("\n")[0]
        raise UserError(f"jcmd failed on {jvm}: {cause[:500]}")
    return reply


def _as_jcmd(name: str, arguments: Sequence[str]) -> str:
    if name == "load":
        jar, _, options = arguments[2].partition("=")
        return f'JVMTI.agent_load "{jar}" "{options}"'
    commands = {"threaddump": ["Thread.print"], "properties": ["VM.system_properties"], "jcmd": []}
    return " ".join([*commands[name], *arguments])
