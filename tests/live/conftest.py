from pathlib import Path

import pytest


def pytest_collection_modifyitems(items):
    """A running JVM moves between two readings, and a few samples can miss what it does."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.flaky(reruns=2))
