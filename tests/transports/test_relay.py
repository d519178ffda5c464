"""The bridge's promises, under any order of requests, answers, cancellations and lost links."""

import json
from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from tests.support.mcp import encoded
from transports.bridge import Settings
from transports.bridge.relay import Relay


class Bridging(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.relay = Relay(Settings(api_key="key", queue_size=3, request_seconds=50), self.host_reads)
        self.now = 0
        self.methods, self.cancelled = {}, set()
        self.answers, self.runs = Counter(), Counter()
        self.unanswered = None
        """What the server has read on this link and not answered. None while the link is down."""
        self.link_log = []

    def host_reads(self, line):
        message = json.loads(line)
        if "id" in message:
            assert message["id"] in self.methods and message["id"] not in self.cancelled
            self.answers[message["id"]] += 1

    def server_reads(self, line):
        message = json.loads(line)
        self.link_log.append(message["method"])
        if "id" in message:
            self.unanswered.append(message["id"])
            self.runs[message["id"]] += message["method"] == "tools/call"

    @rule(method=st.sampled_from(["initialize", "tools/call", "tools/call"]))
    def host_asks(self, method):
        request_id = len(self.methods)
        self.methods[request_id] = method
        self.relay.from_host(encoded({"jsonrpc": "2.0", "id": request_id, "method": method}), self.now)

    @rule(request_id=st.integers(0, 9))
    def host_cancels(self, request_id):
        if request_id in self.methods:
            self.cancelled.add(request_id)
            notice = {
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": request_id},
            }
            self.relay.from_host(encoded(notice), self.now)

    @precondition(lambda self: self.unanswered)
    @rule(index=st.integers(0, 5))
    def server_answers(self, index):
        request_id = self.unanswered.pop(index % len(self.unanswered))
        self.relay.from_server(encoded({"jsonrpc": "2.0", "id": request_id, "result": {}}), self.now)

    @rule()
    def link_comes_or_goes(self):
        self.link_log = []
        if self.unanswered is None:
            self.unanswered = []
            self.relay.link_opened(self.server_reads, self.now)
        else:
            self.unanswered = None
            self.relay.link_lost()

    @rule(seconds=st.sampled_from([1, 20, 60]))
    def time_passes(self, seconds):
        self.now += seconds
        self.relay.check_health()
        self.relay.expire(self.now)

    @invariant()
    def nothing_runs_or_is_answered_twice(self):
        assert max([0, *self.runs.values(), *self.answers.values()]) <= 1

    @invariant()
    def the_key_goes_first(self):
        assert self.link_log[:1] in ([], ["ycrash/authenticate"])

    def teardown(self):
        self.relay.expire(self.now + 1000)
        assert set(self.methods) - self.cancelled <= set(self.answers)
        assert not self.relay.owes_answers


TestBridging = Bridging.TestCase
TestBridging.settings = settings(max_examples=200, stateful_step_count=40)
