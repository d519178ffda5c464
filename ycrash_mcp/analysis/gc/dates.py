"""Dates in results."""

import math
from datetime import UTC, datetime, timedelta, timezone

_FIRST_REAL_DATE = 315_532_800
"""1980. Earlier dates stand for a log that gives no year."""


def is_real(date: float) -> bool:
    return math.isfinite(date) and _FIRST_REAL_DATE <= date < 1e10


def date_text(date: float, zone: float | None) -> str | None:
    """ISO 8601, in the log's own time zone so that it can be searched for there."""
    if not is_real(date):
        return None
    moment = datetime.fromtimestamp(
        round(date, 3), UTC if zone is None else timezone(timedelta(seconds=zone))
    )
    return moment.replace(tzinfo=None if zone is None else moment.tzinfo).isoformat(timespec="milliseconds")
