"""Typed reading of a resource's query, whose values are all text."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from ycrash_mcp.errors import UserError

Default = TypeVar("Default", int, None)


def choice(query: Mapping[str, str], name: str, *options: str) -> str:
    """The first option is the default."""
    given = query.get(name, options[0])
    for option in options:
        if option.lower() == given.lower():
            return option
    raise UserError(f"{name} is {given[:80]!r}. Use one of {', '.join(options)}.")


def flag(query: Mapping[str, str], name: str, default: bool) -> bool:
    return choice(query, name, *(("true", "false") if default else ("false", "true"))) == "true"


def number(query: Mapping[str, str], name: str, default: Default, *, least: int = 0) -> int | Default:
    given = query.get(name)
    if given is None:
        return default
    if not (given.isdecimal() and len(given) < 10 and int(given) >= least):
        raise UserError(f"{name} is {given[:80]!r}. Use a whole number of at least {least}.")
    return int(given)


def required(query: Mapping[str, str], name: str) -> str:
    if not query.get(name):
        raise UserError(f"This action needs {name} in the query.")
    return query[name]


def wildcard(pattern: str) -> Callable[[str], bool]:
    """A test for text that has the pattern anywhere in it, where `*` stands for any run of characters."""
    parts = pattern.split("*")

    def is_in(text: str) -> bool:
        position = 0
        for part in parts:
            if (position := text.find(part, position)) < 0:
                return False
            position += len(part)
        return True

    return is_in
