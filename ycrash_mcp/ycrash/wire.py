"""What yCrash is sent, and how its sign-in reply is read.

The vendor documents only part of this. Each choice that no source confirms is marked `Unconfirmed`, and is
made here and nowhere else.
"""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import msgspec

PATHS = {"gc": "/analyzeGC", "threads": "/fastthread-api", "heap": "/analyze-hd-api"}
SIGN_IN_PATH = "/ldap/token"
# Unconfirmed: how long yCrash may take.
ANALYSIS_SECONDS = {"gc": 300, "threads": 300, "heap": 1800}
SIGN_IN_SECONDS = 60
# Unconfirmed: how the credentials are encoded. The first is the default.
SIGN_IN_FORMATS = ("json", "form")
# Unconfirmed: the token's field in the sign-in reply, which may also be the bare token.
TOKEN_FIELDS = ("token", "access_token", "accessToken", "jwt")
# Unconfirmed: `7z`, which only the vendor's agent sends, and `gz` for the MCP guide's `gzip`.
ENCODINGS = (
    *("zip", "gz", "xz", "z", "bz2", "deflate", "lz4", "lzma", "sz", "zstd", "tgz", "tar", "tar.gz"),
    "7z",
)
ENCODING_ALIASES = {"gzip": "gz", "pigz": "gz", "bzip2": "bz2", "zst": "zstd"}
# Unconfirmed, but for `normalizeUnits`: that these are query parameters, and their names.
_QUERY_NAMES = {
    "location": ("location",),
    "fileName": ("fileName",),
    "appName": ("appName", "app"),
    "host": ("host",),
    "tags": ("tags",),
    "graphs": ("graphs",),
    "normalizeUnits": ("normalizeUnits",),
}


class Request(msgspec.Struct):
    method: str
    path: str
    query: dict[str, str] = {}
    headers: dict[str, str] = {}


def analysis(kind: str, options: Mapping[str, Any], encoding: str | None) -> Request:
    """`options` has the tools' own names. The body is the file's raw bytes, or empty with a `location`."""
    query = {
        name: str(options[option]).lower() if isinstance(options[option], bool) else str(options[option])
        for option, names in _QUERY_NAMES.items()
        if option in options
        for name in names
    }
    if encoding:
        # As a header, a proxy on the way might act on it.
        query["Content-Encoding"] = encoding
    # Unconfirmed: `text` for a heap dump too, and that the Accept header chooses the format.
    headers = {"Content-Type": "text", "Accept": f"application/{options.get('accept', 'json')}"}
    return Request("POST", PATHS[kind], query, headers)


def sign_in(username: str, password: str, body_format: str) -> tuple[Request, bytes]:
    """Unconfirmed: the fields' names."""
    fields = {"username": username, "password": password}
    if body_format == "form":
        media_type, body = "application/x-www-form-urlencoded", urlencode(fields).encode()
    else:
        media_type, body = "application/json", msgspec.json.encode(fields)
    return Request("POST", SIGN_IN_PATH, {}, {"Content-Type": media_type, "Accept": "application/json"}), body


def authorize(request: Request, api_key: str | None, token: str | None, unit: str | None) -> None:
    """Unconfirmed: all but `apiKey`."""
    if api_key:
        request.query["apiKey"] = api_key
    if unit:
        request.query["ou"] = unit
    if token:
        request.headers["Authorization"] = f"Bearer {token}"
