"""Reading a URI against an RFC 6570 template: `{name}`, `{+path}`, `{/name}` and `{?query,names}`."""

import re
from functools import cache

_EXPRESSIONS = {"": "([^/]+)", "+": "(.+)", "/": "(?:/([^/]+))?"}
MAX_URI_LENGTH = 8192


def split_query(uri: str) -> tuple[str, dict[str, str]]:
    from urllib.parse import parse_qsl

    base, _, query = uri.partition("?")
    # In a URI, unlike in a form, a plus sign is a plus sign.
    return base, dict(parse_qsl(query.replace("+", "%2B")))


def match(template: str, base: str) -> dict[str, str] | None:
    """The variables of a URI without its query. None if it does not fit, or would climb out of a folder."""
    from urllib.parse import unquote

    pattern, names = compiled(template)
    found = pattern.fullmatch(base)
    if not found:
        return None
    values = {name: unquote(value) for name, value in zip(names, found.groups(), strict=True) if value}
    climbs = any(".." in re.split(r"[/\\]", value) or "\0" in value for value in values.values())
    return None if climbs else values


@cache
def compiled(template: str) -> tuple[re.Pattern[str], list[str]]:
    """Raises `ValueError` for an expression that is not supported."""
    pattern, names = "", []
    for index, part in enumerate(re.split(r"\{([^{}]*)\}", re.split(r"\{?\?", template)[0])):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif expression := re.fullmatch(r"([+/]?)([\w.]+)", part):
            pattern += _EXPRESSIONS[expression[1]]
            names.append(expression[2])
        else:
            raise ValueError(f"{{{part}}} in {template} is not supported.")
    return re.compile(pattern), names
