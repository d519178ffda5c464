"""A console whose lines were wrapped in JSON, as by Docker's log driver or journald."""

import re

import msgspec

_JSON_LINE = re.compile(
    rb'^\{(?:.{0,999}?, ?)?"(?:log|message|MESSAGE)": ?("(?:[^"\\\n]++|\\.)*+").*\n', re.MULTILINE
)


def unwrapped(block: bytes) -> bytes:
    """Each such line becomes the text that it holds. Other lines stay as they are."""
    return _JSON_LINE.sub(_json_text, block).replace(b"\r\n", b"\n")


def _json_text(match: re.Match[bytes]) -> bytes:
    try:
        return msgspec.json.decode(match[1], type=str).encode().removesuffix(b"\n") + b"\n"
    except (msgspec.DecodeError, UnicodeError):
        return b"\n"
