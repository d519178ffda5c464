"""The `analysis` toolset as a bridge to yCrash."""

import re
from contextlib import ExitStack
from typing import Any

import anyio

from ycrash_mcp.analysis.contract import Kind
from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs.files import open_file
from ycrash_mcp.inputs.limits import over_limit
from ycrash_mcp.inputs.unpack import packing_of
from ycrash_mcp.protocol import Context, Tool, ToolResult, text
from ycrash_mcp.tools.analysis import analysis_tools, pasted_bytes
from ycrash_mcp.tools.ycrash_sign_in import SignIns
from ycrash_mcp.ycrash.body import HEAD_BYTES, Body, encoding_of_location, encoding_of_upload, named_encoding
from ycrash_mcp.ycrash.client import Client, Upload

_NOTE = (
    "Sends the input to yCrash, and returns its JSON or XML with a webReport link for the user. "
    "Calls may be metered, and a heap dump may take minutes: do not repeat a call unasked."
)


def ycrash_tools(client: Client, roots: list[str] | None, max_bytes: int, replica: str | None) -> list[Tool]:
    sign_ins = SignIns(client, replica)

    async def analyze(kind: Kind, context: Context, arguments: dict[str, Any]) -> ToolResult:
        base = client.deployment.destination(kind, arguments.get("baseUrl"))
        token = sign_ins.token_for(context, arguments)
        with ExitStack() as files:
            upload = await anyio.to_thread.run_sync(prepare, kind, arguments, files)
            return ToolResult([text(await client.analyze(base, upload, token, context.progress))])

    def prepare(kind: Kind, arguments: dict[str, Any], files: ExitStack) -> Upload:
        named = named_encoding(arguments.get("contentEncoding"))
        if "location" in arguments:
            url = _checked_location(arguments["location"])
            return Upload(kind, arguments | {"location": url}, Body.of(), named or encoding_of_location(url))
        if "filePath" in arguments:
            source = open_file(arguments["filePath"], roots)
            files.enter_context(source.file)
            if source.size > max_bytes:
                raise over_limit(source.name, max_bytes)
            body, head = Body(source.file, source.size), source.head(HEAD_BYTES)
        else:
            content = pasted_bytes(arguments, max_bytes)
            if not content or content.isspace():
                raise UserError("textContent is blank. Paste the log or the dump itself.")
            body, head = Body.of(content), content[:HEAD_BYTES]
        return Upload(kind, arguments, body, encoding_of_upload(head, named, packing_of))

    return [*analysis_tools(analyze, _NOTE, sign_ins.parameters()), sign_ins.tool()]


def _checked_location(location: str) -> str:
    """It is yCrash that downloads it, under its own rules for addresses."""
    if not re.match(r"(?i)\s*https?://[^/\s]", location):
        raise UserError("location must be an http or https URL. For a local file use filePath.")
    return location.strip()
