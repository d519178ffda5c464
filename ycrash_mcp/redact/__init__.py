"""What counts as a secret, and how it is hidden."""

import re

MASK = "********"

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_PARTS = re.compile(
    r"passw(?:or)?d|passphrase|secret|credential|(?:api|access|private|license|account)[-_.]?key"
    r"|(?:store|key)pass|token(?!iz)|authorization|cookie",
    re.IGNORECASE,
)
_SECRET_WORDS = frozenset({"pass", "pwd", "pw", "key", "keys", "auth", "jwt", "bearer", "pin", "sig", "dsn"})
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,256}:)[^/\s]{1,256}(?=@)")
_ORACLE_PASSWORD = re.compile(r"(jdbc:oracle:\w+:[^/\s@]{1,256}/)\S{1,256}(?=@)")
_ASSIGNED_NAME = re.compile(r"(?<![\w.-])([\w.-]{1,256})(=)|(?<!\S)(--[\w.-]{1,256})( )(?!-)")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
# A JVM prints its arguments joined by spaces and unquoted, so a flag's value runs up to the next flag.
_FLAG_VALUE = re.compile(r"[^\n]*?(?= -|\n|\Z)")
_INNER_VALUE = re.compile(r"\S*")


def looks_secret(name: str) -> bool:
    """Whether a flag, property, variable or field of this name is likely to hold a secret."""
    if _SECRET_PARTS.search(name):
        return True
    return any(word.lower() in _SECRET_WORDS for word in _WORDS.findall(name.removeprefix("-D")))


def mask_text(text: str) -> str:
    """Hide the secrets in a command line, a URL or any other text with `name=value` pairs."""
    for pattern in (_URL_PASSWORD, _ORACLE_PASSWORD):
        text = pattern.sub(rf"\g<1>{MASK}", text)
    pieces = []
    position = 0
    for match in _ASSIGNED_NAME.finditer(text):
        name = match[1] or match[3]
        if match.start() < position or not looks_secret(name):
            continue
        unquoted = _FLAG_VALUE if name.startswith("-") else _INNER_VALUE
        value = _QUOTED.match(text, match.end()) or unquoted.match(text, match.end())
        pieces += [text[position : match.end()], MASK]
        position = value.end() if value else len(text)
    return "".join(pieces) + text[position:]
