"""Things outside Python that some tests need. Without one a test skips, but in CI it fails."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
DEV_TOOLS = Path(os.environ.get("YCRASH_MCP_DEV_TOOLS") or Path.home() / ".cache" / "ycrash-mcp-dev")
"""Where `.ci/install` puts JDKs and Node packages, and where benchmarks keep their inputs and peers."""
CORPUS = ROOT.parent / "shared" / "corpus"


def missing(what):
    reason = f"needs {what}; `.ci/install` installs it"
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def program(name):
    return shutil.which(name) or missing(name)


def installed(path):
    """A file or folder that a package provides, such as a jar in /usr/share/java."""
    return Path(path) if Path(path).exists() else missing(path)


def shared(relative):
    """Third-party material that is not part of the project, so even CI may lack it."""
    path = ROOT.parent / "shared" / relative
    return path if path.exists() else pytest.skip(f"../shared/{relative} is absent")
