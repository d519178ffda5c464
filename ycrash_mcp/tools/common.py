"""What every toolset uses."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from ycrash_mcp.errors import UserError
from ycrash_mcp.protocol import Context, ToolError

Result = TypeVar("Result")
Handler = Callable[[Context, dict[str, Any]], Awaitable[Result]]


def explained(handler: Handler[Result]) -> Handler[Result]:
    """A handler whose `UserError`s reach the caller as `isError`."""

    @functools.wraps(handler)
    async def handle(context: Context, arguments: dict[str, Any]) -> Result:
        try:
            return await handler(context, arguments)
        except UserError as error:
            raise ToolError(str(error)) from None

    return handle


def parameter(json_type: str, description: str, **rules: Any) -> dict[str, Any]:
    return {"type": json_type, "description": description, **rules}


def schema(properties: dict[str, dict[str, Any]], *required: str) -> dict[str, Any]:
    """Flat, with no `additionalProperties` and no alternatives at the root, since hosts refuse those."""
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})
