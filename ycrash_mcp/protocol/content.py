"""The blocks that results and prompts are made of."""

from binascii import b2a_base64
from typing import Literal

from ycrash_mcp.protocol.messages import Json, encode, present


def text(value: str) -> Json:
    return {"type": "text", "text": value}


def image(data: bytes, mime_type: str) -> Json:
    return {"type": "image", "data": _base64(data), "mimeType": mime_type}


def audio(data: bytes, mime_type: str) -> Json:
    return {"type": "audio", "data": _base64(data), "mimeType": mime_type}


def resource_link(
    uri: str, name: str, *, description: str | None = None, mime_type: str | None = None
) -> Json:
    return present(type="resource_link", uri=uri, name=name, description=description, mimeType=mime_type)


def embedded_resource(uri: str, body: str | bytes | Json, mime_type: str | None = None) -> Json:
    return {"type": "resource", "resource": resource_contents(uri, body, mime_type)}


def resource_contents(uri: str, body: str | bytes | Json, mime_type: str | None = None) -> Json:
    if isinstance(body, bytes):
        return present(uri=uri, mimeType=mime_type, blob=_base64(body))
    if isinstance(body, str):
        return present(uri=uri, mimeType=mime_type, text=body)
    return resource_contents(uri, encode(body).decode(), mime_type or "application/json")


def message(role: Literal["user", "assistant"], content: str | Json) -> Json:
    """One turn of a prompt, or of a request for sampling."""
    return {"role": role, "content": text(content) if isinstance(content, str) else content}


def _base64(data: bytes) -> str:
    return b2a_base64(data, newline=False).decode()
