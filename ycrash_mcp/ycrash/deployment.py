"""Where yCrash is, and so where credentials and dumps may be sent."""

import re

import msgspec

from ycrash_mcp.errors import UserError

# Narrower than the URL standard, so that this check and the HTTP library cannot read two different hosts.
_BASE_URL = re.compile(
    r"(https?)://([\w-]+(?:\.[\w-]+)*\.?|\[[\da-f:.]+\])(?::(\d{1,5}))?(/[\w./~%:=,+-]*)?",
    re.ASCII | re.IGNORECASE,
)
_DEFAULT_PORTS = {"http": 80, "https": 443}
BASE_URL_RULE = "an http or https URL with no user, password or query, such as https://ycrash.example.com"


class BaseUrl(msgspec.Struct, frozen=True):
    scheme: str
    authority: str
    """The host, with the port unless that is the scheme's own. Errors name this, and never a URL."""
    path: str

    @classmethod
    def parse(cls, text: str) -> "BaseUrl | None":
        match = _BASE_URL.fullmatch(text.strip())
        if match is None:
            return None
        scheme, host = match[1].lower(), match[2].lower()
        port = int(match[3] or _DEFAULT_PORTS[scheme])
        authority = host if port == _DEFAULT_PORTS[scheme] else f"{host}:{port}"
        return cls(scheme, authority, (match[4] or "").rstrip("/")) if 0 < port < 65536 else None

    @property
    def origin(self) -> str:
        return f"{self.scheme}://{self.authority}"

    def __str__(self) -> str:
        return self.origin + self.path


class Deployment(msgspec.Struct, frozen=True, kw_only=True):
    base_url: BaseUrl
    base_url_by_kind: dict[str, BaseUrl]
    other_origins: list[str]
    api_key: str | None
    token: str | None
    unit: str | None
    """The organisation unit. It is set in bearer mode, and only then."""
    sign_in_format: str
    timeout_seconds: int | None

    @property
    def base_urls(self) -> list[BaseUrl]:
        return list(dict.fromkeys([self.base_url, *self.base_url_by_kind.values()]))

    def destination(self, kind: str, asked: str | None) -> BaseUrl:
        """`asked` comes from a prompt, which must not be able to send the key and the dump anywhere."""
        if asked is None:
            return self.base_url_by_kind.get(kind, self.base_url)
        url = BaseUrl.parse(asked)
        if url is None:
            raise UserError(f"baseUrl must be {BASE_URL_RULE}.")
        if url.origin not in [*(each.origin for each in self.base_urls), *self.other_origins]:
            raise UserError(
                f"baseUrl names {url.authority} over {url.scheme}, which is not this server's yCrash, so "
                "nothing was sent. Leave baseUrl out, or add it to YCRASH_MCP_BASE_URL_ALLOWLIST and restart."
            )
        return url
