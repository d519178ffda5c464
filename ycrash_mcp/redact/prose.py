"""Hiding secrets in what an application logs or holds."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import Any

from ycrash_mcp.redact import MASK, looks_secret, mask_text

_ANY_SIGN = re.compile(r"[:=]|--|Bearer |eyJ")
_HEADER = re.compile(r"""((?:authorization|cookie)[ \t]*[:=][ \t\["']*)[^\n"',\]}]+""", re.IGNORECASE)
# Not `host:8080`, `File.java:42` or `https://`.
_LABEL = re.compile(r"""(?<![\w.-])([\w.-]{1,256})(?:\\?["'][ \t]*:|:(?![\d/])|[ \t]+(?::|=>?))[ \t]*""")
_VALUE = re.compile(r"""\\"(?:[^\\]|\\[^"])*\\"|"(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]\n]*\]|[^\s,]+""")
_LAST_WORD = re.compile(r"[A-Z]?[a-z]+$|[A-Z]+$")
_LABELLED = re.compile(r"""([\w.-]{2,100})["']?[ \t]*[:>][ \t]*([^\r\n]*)""")
_BARE_TOKEN = re.compile(r"(?<=\bBearer )[\w.~+/=-]{16,}|\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*")


def mask_prose(text: str) -> str:
    """As `mask_text`, and also `name: value`, JSON members, HTTP headers and bearer tokens."""
    if not _ANY_SIGN.search(text):
        return text
    text = mask_text(_HEADER.sub(rf"\g<1>{MASK}", text))
    pieces, position = [], 0
    for label in _LABEL.finditer(text):
        if label.start() < position or label[1].endswith(("Exception", "Error")) or not Secrecy.of(label[1]):
            continue
        if value := _VALUE.match(text, label.end()):
            pieces += [text[position : label.end()], MASK]
            position = value.end()
    return _BARE_TOKEN.sub(MASK, "".join(pieces) + text[position:])


def mask_lines(text: str) -> str:
    """For raw memory: hides the whole rest of a line after a secret-looking header, JSON key or XML tag."""
    position = 0
    while match := _LABELLED.search(text, position):
        position = match.start(2)
        if looks_secret(match[1]):
            text = text[:position] + MASK + text[match.end() :]
    return mask_prose(text)


def mask_value(name: str, value: str) -> str:
    """The value of a property or variable, as it may be shown."""
    return MASK if looks_secret(name) else mask_prose(value)


class Secrecy(IntEnum):
    """How much of a value is hidden, going by the names that lead to it."""

    NONE = 0
    TEXT = 1
    """Under a name such as `authService` or `TokenCount`. Its numbers are counters, and are shown."""
    ALL = 2
    """Under a name that ends in the secret's word, such as `cardPin`."""

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(name: str) -> "Secrecy":
        if not looks_secret(name):
            return Secrecy.NONE
        last_word = _LAST_WORD.search(name[-40:])
        return Secrecy.TEXT if last_word and not looks_secret(last_word[0]) else Secrecy.ALL

    def under(self, name: str) -> "Secrecy":
        """For a field or a getter."""
        return max(Secrecy.of(name), min(self, Secrecy.TEXT))

    def at(self, key: str) -> "Secrecy":
        """For an entry or an element."""
        return max(Secrecy.of(key), self)

    def shown(self, scalar: Any) -> Any:
        """Whether a secret is set is no secret."""
        if scalar is None or isinstance(scalar, bool):
            return scalar
        if isinstance(scalar, str):
            return MASK if self else mask_prose(scalar)
        return MASK if self is Secrecy.ALL else scalar


def mask_data(name: str, value: Any) -> Any:
    """A JSON value as it may be shown under this name."""
    secrecy = Secrecy.of(name)
    if not isinstance(value, dict | list):
        return secrecy.shown(value)
    if secrecy:
        return MASK
    if isinstance(value, dict):
        return {mask_prose(key): mask_data(key, item) for key, item in value.items()}
    # In a command line, an option's value is the word after it.
    options = ["", *(item if _is_bare_option(item) else "" for item in value)]
    return [mask_data(option, item) for option, item in zip(options, value, strict=False)]


def _is_bare_option(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--") and "=" not in word
