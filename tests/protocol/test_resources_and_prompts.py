import json

import pytest

from tests.support.mcp import LEGACY, MODERN, RpcFailure, in_memory
from ycrash_mcp.protocol import ToolError, uris

pytestmark = pytest.mark.anyio


@pytest.fixture
async def client(server):
    async with in_memory(server) as connected:
        yield connected


async def read(client, uri):
    (contents,) = (await client.request("resources/read", {"uri": uri}))["contents"]
    assert contents["uri"] == uri
    return contents


async def test_text_bytes_and_objects_each_have_their_form(client):
    assert (await read(client, "app://notes"))["text"] == "Remember the milk."
    assert (await read(client, "app://logo"))["blob"] == "iVBORw=="
    assert (await read(client, "app://users/1"))["mimeType"] == "application/json"


@pytest.mark.parametrize(("uri", "arguments"), [
    ("app://notes?type=cpu&pid=1&unused=", {"type": "cpu", "pid": "1"}),
    ("app://notes?name=java.lang:type=Memory,a=b+c%26d", {"name": "java.lang:type=Memory,a=b+c&d"}),
    ("app://users/a%20b?field=age&id=other", {"field": "age", "id": "a b"}),
])  # fmt: skip
async def test_a_handler_gets_the_variables_and_the_query(client, uri, arguments):
    assert json.loads((await read(client, uri))["text"]) == arguments


@pytest.mark.parametrize(("template", "uri", "variables"), [
    ("file:///{+path}", "file:///a/b.txt", {"path": "a/b.txt"}),
    ("file:///{+path}", "file:///a/../b", None),
    ("file:///{name}", "file:///..%2Fb", None),
    ("file:///{name}", "file:///..%5Cb", None),
    ("file:///{name}", "file:///a/b", None),
    ("a.b://x{/page}", "a.b://x", {}),
    ("a.b://x{/page}", "aXb://x", None),
])  # fmt: skip
async def test_a_template_matches_no_path_that_climbs(template, uri, variables):
    assert uris.match(template, uri) == variables


async def test_a_template_that_could_never_match_is_refused(server):
    with pytest.raises(ValueError, match="not supported"):
        server.resource("app://{a,b}")(read)


@pytest.mark.parametrize("uri", ["app://absent", "app://users/nobody"])
@pytest.mark.parametrize(("revision", "code"), [(LEGACY, -32002), (MODERN, -32602)])
async def test_a_missing_resource_has_its_eras_code(server, uri, revision, code):
    async with in_memory(server, revision=revision) as client:
        with pytest.raises(RpcFailure) as failure:
            await read(client, uri)
    assert (failure.value.code, failure.value.data) == (code, {"uri": uri})


async def test_a_resources_failure_says_only_what_it_meant_to(server, client):
    @server.resource("app://failing")
    async def failing(context, arguments):
        raise ToolError("Give a pid.") if arguments else OSError("/secret")

    for uri, message in [
        ("app://failing?a=1", "^Give a pid.$"),
        ("app://failing", "^[^/]*/read failed[^/]*$"),
    ]:
        with pytest.raises(RpcFailure, match=message):
            await read(client, uri)


async def test_updates_stop_with_the_subscription(server, client):
    for method in ("resources/subscribe", "resources/unsubscribe"):
        await client.request(method, {"uri": "app://notes"})
        server.resource_updated("app://notes")
        await client.request("ping")
    server.remove_prompt("greet")
    heard = [*client.notifications, await client.receive()]
    assert [each["method"] for each in heard] == [
        "notifications/resources/updated",
        "notifications/prompts/list_changed",
    ]


async def test_no_watcher_outlives_its_client(server):
    async with in_memory(server, revision=MODERN) as client:
        await client.start(
            "subscriptions/listen", {"notifications": {"promptsListChanged": True, "unknown": True}}
        )
        assert (await client.receive())["params"]["notifications"] == {"promptsListChanged": True}
    assert not server.watchers


async def test_a_prompt_needs_its_required_arguments(client):
    prompt = await client.request("prompts/get", {"name": "greet", "arguments": {"id": 7}})
    assert prompt["messages"][0] == {"role": "user", "content": {"type": "text", "text": "Hello, 7"}}
    with pytest.raises(RpcFailure, match="needs id"):
        await client.request("prompts/get", {"name": "greet", "arguments": {"id": ""}})


@pytest.mark.parametrize(
    "ref",
    [{"type": "ref/prompt", "name": "greet"}, {"type": "ref/resource", "uri": "app://users/{id}{?field}"}],
)
@pytest.mark.parametrize(
    ("name", "typed", "shown", "total"), [("id", "49", 11, 11), ("id", "", 100, 500), ("other", "", 0, 0)]
)
async def test_completion_gives_at_most_a_hundred_and_the_total(client, ref, name, typed, shown, total):
    result = await client.request(
        "completion/complete", {"ref": ref, "argument": {"name": name, "value": typed}}
    )
    completion = result["completion"]
    assert (len(completion["values"]), completion["total"], completion["hasMore"]) == (
        shown,
        total,
        total > shown,
    )
