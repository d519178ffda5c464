"""Node and the official MCP tools, as `.ci/install` installs them from tests/node/package.json."""

import os
import subprocess

from tests.support import needs

NODE = needs.DEV_TOOLS / "node" / "bin" / "node"
PACKAGES = needs.DEV_TOOLS / "npm"


def tool(name):
    """The command for one of the packages' programs."""
    return [needs.installed(NODE), needs.installed(PACKAGES / "node_modules" / ".bin" / name)]


def script(path):
    """The command for a module of ours, which finds the packages only when run from among them."""
    copy = needs.installed(PACKAGES) / path.name
    draft = copy.with_suffix(f".{os.getpid()}")
    draft.write_bytes(path.read_bytes())
    return [needs.installed(NODE), draft.replace(copy)]


def run(command, **options):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=300, **options)
