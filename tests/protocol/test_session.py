"""The state machine by itself, with no event loop."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.protocol.test_framing import json_values
from tests.support import mcp_sample
from tests.support.mcp import LEGACY, MODERN, REVISIONS
from ycrash_mcp.protocol import Server
from ycrash_mcp.protocol.session import MAX_IN_FLIGHT, Answer, Reply, Request, Session

META = {"io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {}}
SERVER = mcp_sample.build()
ids = st.sampled_from([0, 1, "1", ""])


def rpc(method, request_id=1, **params):
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def notice(method, **params):
    return {"jsonrpc": "2.0", "method": method, "params": params}


@pytest.fixture
def session():
    return Session(SERVER)


@pytest.mark.parametrize("asked", [*REVISIONS, "2099-01-01", ""])
def test_a_legacy_revision_is_echoed_and_any_other_gets_the_newest(session, asked):
    agreed = session.receive(rpc("initialize", protocolVersion=asked)).message["result"]["protocolVersion"]
    assert agreed == (asked if asked in REVISIONS[:4] else LEGACY)


def test_the_era_is_chosen_for_each_request(session):
    assert session.receive(rpc("server/discover", _meta=META)).revision.name == MODERN
    assert session.receive(rpc("server/discover")).message["error"]["code"] == -32601
    session.receive(rpc("initialize", protocolVersion="2025-03-26"))
    assert session.receive(rpc("tools/list", _meta=META)).revision.name == MODERN
    assert session.receive(rpc("tools/list")).revision.name == "2025-03-26"


def test_only_what_is_offered_is_declared():
    result = Session(Server("bare", "1")).receive(rpc("initialize")).message["result"]
    assert set(result["capabilities"]) == {"tools", "logging"}


def test_too_many_requests_are_refused_while_pings_and_cancellations_pass(session):
    for number in range(MAX_IN_FLIGHT):
        session.receive(rpc("tools/call", number))
    assert "in flight" in session.receive(rpc("tools/call", "more")).message["error"]["message"]
    assert session.receive(rpc("ping")).message["result"] == {}
    session.receive(notice("notifications/cancelled", requestId=0))
    assert isinstance(session.receive(rpc("tools/call", "more")), Request)


def test_a_flood_of_progress_is_thinned_but_its_end_is_kept(session):
    request = session.receive(rpc("tools/call", _meta={"progressToken": 0}))
    sent = [session.progress(request, step, 10_000, None, step / 10_000) for step in range(10_001)]
    assert 20 < len(list(filter(None, sent))) < 50 and sent[-1]["params"]["progress"] == 10_000


@pytest.mark.parametrize(("meta", "set_level", "heard"), [
    ({}, None, ["info", "error"]),
    ({}, "error", ["error"]),
    (META, "debug", []),
    (META | {"io.modelcontextprotocol/logLevel": "debug"}, "error", ["debug", "info", "error"]),
])  # fmt: skip
def test_each_era_has_its_own_way_to_ask_for_logs(session, meta, set_level, heard):
    assert ("result" in session.receive(rpc("logging/setLevel", level=set_level)).message) == bool(set_level)
    request = session.receive(rpc("tools/call", _meta=meta))
    assert [level for level in ("debug", "info", "error") if session.log(request, level, "", None)] == heard


METHODS = [
    "initialize",
    "ping",
    "logging/setLevel",
    "resources/subscribe",
    "tools/call",
    "notifications/cancelled",
]
PARAMETERS = ["_meta", "protocolVersion", "capabilities", "level", "uri", "requestId", *META]
parameters = st.dictionaries(
    st.sampled_from(PARAMETERS),
    json_values | st.dictionaries(st.sampled_from(PARAMETERS), json_values, max_size=3),
    max_size=3,
)
envelopes = st.fixed_dictionaries(
    {"jsonrpc": st.just("2.0")},
    optional={
        "id": ids | json_values,
        "method": st.sampled_from(METHODS) | json_values,
        "params": parameters | json_values,
    },
)


@settings(max_examples=300)
@given(envelopes | json_values)
def test_no_message_raises_and_only_a_notification_goes_unanswered(message):
    event = Session(SERVER).receive(message)
    if (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and isinstance(message.get("method"), str)
    ):
        assert isinstance(event, Reply | Request) == ("id" in message)
    else:
        assert event.message["error"]["code"] == -32600
    if isinstance(event, Reply) and "id" in event.message:
        assert repr(event.message["id"]) == repr(message["id"])


class Conversation(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.session = Session(SERVER)
        self.revision = LEGACY
        self.requests, self.open, self.progress, self.questions = [], set(), {}, {}

    @rule(revision=st.sampled_from(REVISIONS[:4]))
    def initialize(self, revision):
        self.session.receive(rpc("initialize", protocolVersion=revision))
        self.revision = revision

    @rule(request_id=ids, modern=st.booleans())
    def call(self, request_id, modern):
        request = self.session.receive(
            rpc("tools/call", request_id, _meta={"progressToken": 1} | (META if modern else {}))
        )
        assert request.revision.name == (MODERN if modern else self.revision)
        self.requests.append(request)
        self.open.add(request)

    @rule(request_id=ids)
    def cancel(self, request_id):
        event = self.session.receive(notice("notifications/cancelled", requestId=request_id))
        expected = {request for request in self.open if request.id == request_id}
        assert set(event.requests if event else ()) == expected
        self.open -= expected

    @precondition(lambda self: self.requests)
    @rule(data=st.data(), step=st.integers(0, 9))
    def report(self, data, step):
        request = data.draw(st.sampled_from(self.requests))
        due = request in self.open and step > self.progress.get(request, -1)
        assert bool(self.session.progress(request, step, None, None, 0)) == due
        if due:
            self.progress[request] = step

    @precondition(lambda self: self.requests)
    @rule(data=st.data())
    def finish(self, data):
        request = data.draw(st.sampled_from(self.requests))
        response = self.session.finish(request, {"content": []})
        assert (response and response["id"]) == (request.id if request in self.open else None)
        assert not response or ("resultType" in response["result"]) == (request.revision.name == MODERN)
        self.open.discard(request)

    @rule()
    def ask(self):
        self.questions[self.session.ask("roots/list", {})["id"]] = True

    @precondition(lambda self: self.questions)
    @rule(index=st.integers(0, 9))
    def answer(self, index):
        question_id = list(self.questions)[index % len(self.questions)]
        event = self.session.receive({"jsonrpc": "2.0", "id": question_id, "result": {}})
        assert event == (Answer(question_id, {}) if self.questions[question_id] else None)
        self.questions[question_id] = False

    @invariant()
    def exactly_the_open_requests_are_in_flight(self):
        assert self.session.in_flight == self.open


TestConversation = Conversation.TestCase
TestConversation.settings = settings(max_examples=60, stateful_step_count=30)
