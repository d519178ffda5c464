"""Output for programs, and users' text made safe for a terminal."""

import re
import sys
from typing import Any

import msgspec

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """With escape sequences and direction overrides spelled out. The spelling is valid inside JSON too."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_json(value: Any) -> None:
    """On one line, or indented for a person at a terminal."""
    content = msgspec.json.encode(value)
    if sys.stdout.isatty():
        content = msgspec.json.format(content)
    print_text(content.decode())


def print_text(text: str) -> None:
    sys.stdout.buffer.write(inert(text).encode() + b"\n")
    sys.stdout.buffer.flush()
