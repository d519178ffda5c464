"""The parameters of a query, as JSON Schema, for the tool and the command alike."""

from typing import Any

MAX_ROWS = 1000
QUERY_PARAMETERS: dict[str, dict[str, Any]] = {
    "reportId": {"type": "string", "description": "From an analysis result."},
    "view": {"type": "string", "description": "One of the report's views. Default summary."},
    "filter": {"type": "string", "description": "Text to match: a cause, a thread's name or a class's name."},
    "offset": {"type": "integer", "description": "Rows to skip.", "minimum": 0, "maximum": 2**53},
    "limit": {
        "type": "integer",
        "description": "Most rows to return. Default 50.",
        "minimum": 1,
        "maximum": MAX_ROWS,
    },
    "sort": {
        "type": "string",
        "description": "Order of the rows. An unknown one is answered with the view's own.",
    },
    "fromSeconds": {
        "type": "number",
        "description": "GC: start of the time range, as in a finding's timeRange.",
    },
    "toSeconds": {"type": "number", "description": "GC: end of the time range."},
    "minDurationMs": {"type": "number", "description": "GC: only events at least this long."},
    "state": {"type": "string", "description": "Threads: only this state, such as BLOCKED."},
    "frame": {"type": "string", "description": "Threads: only stacks with a frame that contains this text."},
    "snapshot": {
        "type": "integer",
        "description": "Threads: which snapshot of a series.",
        "minimum": 0,
        "maximum": 2**31,
    },
    "objectId": {
        "type": "string",
        "description": "Heap: an object's id from an earlier result, such as 0x7ff00018.",
    },
    "showValues": {
        "type": "boolean",
        "description": "Heap: show the contents of strings and arrays. Secrets stay masked.",
    },
}
