"""Cutting a result down to what a host will take."""

import json
from collections.abc import Callable, Iterator
from typing import Any

MAX_BYTES = 24_000
# How much longer than other lists one may be before it is the one to cut.
_WEIGHTS = {"findings": 16, "summary": 16, "warnings": 8, "problem": 4, "leakSuspects": 4}
_TEXT_LIMITS = (2000, 600, 200)
_NEVER_CUT = ("webReport",)

Measure = Callable[[Any], int]


def json_size(value: Any) -> int:
    """The size with ASCII escapes and spaces, the longest way that a host writes it on one line."""
    return len(json.dumps(value))


def fit(result: dict[str, Any], measure: Measure = json_size) -> dict[str, Any]:
    """`result` within the cap. Lists lose their tails, and a cut list `xs` gets `xsTotal` beside it."""
    if measure(result) <= MAX_BYTES:
        return result
    for text_limit, least in zip(_TEXT_LIMITS, (3, 1, 1), strict=True):
        cut: dict[str, Any] = _with_texts_clipped(result, text_limit)
        while (excess := measure(cut) - MAX_BYTES) > 0 and _shorten_a_list(cut, excess, least, text_limit):
            pass
        if excess <= 0:
            return cut
    omitted: list[str] = []
    while measure(cut | {"omitted": omitted}) > MAX_BYTES:
        omitted.append(max(cut, key=lambda key: json_size(cut[key])))
        del cut[omitted[-1]]
    return cut | {"omitted": omitted}


def fit_page(header: dict[str, Any], rows: list[Any], offset: int, total: int) -> dict[str, Any]:
    """As many whole rows as fit, with the `nextOffset` that loses none."""
    room = MAX_BYTES - json_size(header) - 100
    count = 0
    for row in rows:
        room -= json_size(row) + 2
        if room < 0 and count:
            break
        count += 1
    following = {"nextOffset": offset + count} if count and offset + count < total else {}
    return fit(header | {"total": total, "offset": offset} | following | {"rows": rows[:count]})


def clipped(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}... ({len(text):,} characters in all)"


def _with_texts_clipped(value: Any, limit: int) -> Any:
    if isinstance(value, dict):
        return {
            key: item if key in _NEVER_CUT else _with_texts_clipped(item, limit)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_with_texts_clipped(item, limit) for item in value]
    return clipped(value, limit) if isinstance(value, str) else value


def _shorten_a_list(result: dict[str, Any], excess: int, least: int, text_limit: int) -> bool:
    candidates = [
        (json_size(owner[key]) / _WEIGHTS.get(section, 1), owner, key)
        for section in result
        for owner, key in _lists(result, section)
        # A finding is dropped only once the others' wording is at its shortest.
        if len(owner[key]) > least
        and (owner is not result or key != "findings" or text_limit == _TEXT_LIMITS[-1])
    ]
    if not candidates:
        return False
    _, owner, key = max(candidates, key=lambda candidate: candidate[0])
    items = owner[key]
    share = max(0.5, 1 - excess / json_size(items))
    owner.setdefault(f"{key}Total", len(items))
    owner[key] = items[: max(least, min(len(items) - 1, int(len(items) * share)))]
    return True


def _lists(owner: dict[str, Any], key: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Every list at or under `owner[key]` that has a name, and so a place for its total."""
    value = owner[key]
    if isinstance(value, list):
        yield owner, key
    for child in value if isinstance(value, list) else [value]:
        if isinstance(child, dict):
            for child_key in child:
                yield from _lists(child, child_key)
