import time

import pytest

from tests.support import mcp_sample
from tests.support.mcp import LEGACY, MODERN, RpcFailure, in_memory, text_of

pytestmark = pytest.mark.anyio
ABLE = {"elicitation": {}, "sampling": {}, "roots": {}}
NAME = {"action": "accept", "content": {"name": "Ada"}}


async def second_round(server):
    async with in_memory(server, revision=MODERN, capabilities=ABLE) as client:
        return await client.request("tools/call", {"name": "interview", "inputResponses": {"answer1": NAME}})


async def retry(server, **params):
    answers = {
        "answer1": NAME | {"content": {"name": "Eve"}},
        "poem": {"content": {"text": "Roses"}},
        "roots": {"roots": []},
    }
    async with in_memory(server, revision=MODERN, capabilities=ABLE) as client:
        return await client.request("tools/call", {"name": "interview", "inputResponses": answers} | params)


async def test_earlier_answers_travel_in_the_state_to_any_server_with_the_key(server):
    asked = await second_round(server)
    assert set(asked["inputRequests"]) == {"poem", "roots"}
    replica = mcp_sample.build()
    replica.state_key = server.state_key
    assert text_of(await retry(replica, requestState=asked["requestState"])) == "Ada, Roses, 0"


@pytest.mark.parametrize("fault", ["altered", "another call", "another server", "expired"])
async def test_state_is_good_only_for_its_own_call(server, fault, monkeypatch):
    params = {"requestState": (await second_round(server))["requestState"]}
    if fault == "altered":
        params["requestState"] = "é" + params["requestState"][1:]
    elif fault == "another call":
        params["arguments"] = {"account": "other"}
    elif fault == "another server":
        server = mcp_sample.build()
    else:
        later = time.time() + 3601
        monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(RpcFailure, match="requestState"):
        await retry(server, **params)


async def test_a_malformed_answer_is_asked_for_again(server):
    assert set((await retry(server, inputResponses={"answer1": 5}))["inputRequests"]) == {"answer1"}


@pytest.mark.parametrize(("revision", "capabilities", "tool"), [
    (LEGACY, {}, "interview"),
    (LEGACY, {"elicitation": {"url": {}}}, "interview"),
    (LEGACY, {"elicitation": {}}, "sign_in"),
    ("2025-06-18", {"elicitation": {"url": {}}}, "sign_in"),
    ("2025-03-26", ABLE, "interview"),
])  # fmt: skip
async def test_a_legacy_client_is_never_asked_what_it_did_not_declare(server, revision, capabilities, tool):
    async with in_memory(server, revision=revision, capabilities=capabilities) as client:
        result = await client.call(tool)
    assert result["isError"] and "supports elicitation" in text_of(result) and not client.notifications


async def test_a_modern_client_is_told_what_it_lacks(server):
    async with in_memory(server, revision=MODERN, capabilities=ABLE) as client:
        with pytest.raises(RpcFailure) as failure:
            await client.call("sign_in")
    assert (failure.value.code, failure.value.data) == (
        -32021,
        {"requiredCapabilities": {"elicitation": {"url": {}}}},
    )


async def test_a_question_waits_for_the_handshake_and_may_be_refused(server):
    async with in_memory(server, revision=None) as client:
        await client.request("initialize", {"protocolVersion": LEGACY, "capabilities": ABLE})
        request_id = await client.start("tools/call", {"name": "interview"})
        await client.request("ping")
        assert not client.notifications
        await client.notify("notifications/initialized")
        await client.send(
            {"jsonrpc": "2.0", "id": (await client.receive())["id"], "error": {"code": -1, "message": "No"}}
        )
        assert "no answer" in text_of(await client.result(request_id))
