"""What we send, against the published schema of each revision."""

import json

import pytest
from jsonschema.validators import validator_for

from tests.support import needs
from tests.support.mcp import LEGACY, MODERN, REVISIONS, in_memory

pytestmark = pytest.mark.anyio
CAPABILITIES = {"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}}
TALKATIVE = {"progressToken": 1, "io.modelcontextprotocol/logLevel": "debug"}
ANSWER = {"action": "accept", "content": {"name": "Ada", "text": "Roses"}, "roots": []}
COMPLETE = {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "id", "value": ""}}
EXCHANGES = [
    ("tools/list", {}, "ListToolsResult"),
    ("prompts/list", {}, "ListPromptsResult"),
    ("resources/list", {}, "ListResourcesResult"),
    ("resources/templates/list", {}, "ListResourceTemplatesResult"),
    ("resources/read", {"uri": "app://notes"}, "ReadResourceResult"),
    ("resources/read", {"uri": "app://logo"}, "ReadResourceResult"),
    ("resources/read", {"uri": "app://absent"}, None),
    ("no/such", {}, None),
    ("prompts/get", {"name": "greet", "arguments": {"id": "1"}}, "GetPromptResult"),
    ("completion/complete", COMPLETE, "CompleteResult"),
    *[
        ("tools/call", {"name": name, "_meta": TALKATIVE}, "CallToolResult")
        for name in ("change", "everything", "fail", "chatter", "interview", "sign_in")
    ],
]


def checker(revision):
    document = json.loads(needs.shared(f"reference/mcp-schemas/{revision}.json").read_text())
    section = "$defs" if "$defs" in document else "definitions"

    def check(value, name):
        validator_for(document)(document | {"$ref": f"#/{section}/{name}"}).validate(value)

    return check


@pytest.mark.parametrize("revision", REVISIONS)
async def test_everything_that_we_send_fits_the_revisions_schema(server, revision):
    check, methods = checker(revision), set()

    async def response_to(request_id):
        while True:
            message = await client.receive()
            check(message, "JSONRPCMessage")
            if "method" not in message:
                assert message["id"] == request_id
                return message
            methods.add(message["method"])
            check(message, "ServerRequest" if "id" in message else "ServerNotification")
            if "id" in message:
                await client.send({"jsonrpc": "2.0", "id": message["id"], "result": ANSWER})

    async with in_memory(server, revision=revision, capabilities=CAPABILITIES) as client:
        if revision == MODERN:
            check(await client.request("server/discover"), "DiscoverResult")
            wanted = {"toolsListChanged": True, "resourceSubscriptions": ["app://notes"]}
            await client.start("subscriptions/listen", {"notifications": wanted})
        else:
            check(client.initialized, "InitializeResult")
            check(await client.request("resources/subscribe", {"uri": "app://notes"}), "EmptyResult")
        for method, params, name in EXCHANGES:
            result = (await response_to(await client.start(method, params))).get("result")
            assert (result is None) == (name is None)
            if result:
                check(result, "InputRequiredResult" if "inputRequests" in result else name)
    assert {"notifications/progress", "notifications/message", "notifications/resources/updated"} <= methods
    assert ("roots/list" in methods) == (revision in ("2025-06-18", LEGACY))


@pytest.mark.parametrize(("revision", "blocks", "members"), [
    ("2024-11-05", "text image text text resource", "name description inputSchema"),
    ("2025-03-26", "text image audio text resource", "name description inputSchema annotations"),
    ("2025-06-18", "text image audio resource_link resource",
     "name title description _meta inputSchema annotations"),
])  # fmt: skip
async def test_an_older_client_gets_nothing_that_came_after_it(server, revision, blocks, members):
    async with in_memory(server, revision=revision) as client:
        result, listing = await client.call("everything"), await client.request("tools/list")
    assert [block["type"] for block in result["content"]] == blocks.split()
    assert ("structuredContent" in result) == (revision == "2025-06-18")
    assert "app://notes" in json.dumps(result["content"][3])
    assert list(listing["tools"][0]) == members.split()
