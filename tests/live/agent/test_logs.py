import json

import pytest

from tests.live.agent.driving import LOG4J2_JARS, LOGBACK_JARS, Driver
from tests.support.mcp import wait_until

JARS = {"Log4j2": LOG4J2_JARS, "Logback": LOGBACK_JARS, "Jul": [], "Bridged": LOGBACK_JARS}


def talking(java, classes, framework):
    path = ":".join([str(classes), *JARS[framework]])
    return Driver.started(java, "-cp", path, "talker.Talker", framework)


@pytest.fixture(scope="module", params=["Log4j2", "Logback", "Jul"])
def talker_process(request, java, classes):
    with talking(java, classes, request.param) as process:
        process.framework = request.param.lower()
        yield process


@pytest.fixture
def talker(client, talker_process):
    driver = Driver(client, talker_process)
    driver.tell("reconfigure shop.orders start")
    driver.logs("clear", include_exceptions=True)
    return driver


def messages(driver, **arguments):
    return [line.partition(" - ")[2] for line in driver.logs("tail", **arguments)["logs"]]


def test_tail_gives_the_latest_lines_once_each(talker):
    for line in ("info shop.orders first", 'info shop.audit Zoë «{}» \\ "x"', "info shop.orders third"):
        talker.tell(line)
    result = talker.logs("tail", lines=2)
    assert (result["total_buffered"], result["lines_returned"]) == (3, 2)
    assert result["logs"][0].endswith('Z INFO [main] shop.audit - Zoë «{}» \\ "x"')
    assert talker.process.framework in result["frameworks"]
    assert messages(talker, logger="orders") == ["first", "third"]


def test_an_empty_buffer_does_not_pass_for_a_quiet_application(talker):
    assert "says nothing of earlier ones" in talker.logs("tail")["warnings"][0]
    last = talker.exceptions("get_last")
    assert not last["found"]
    assert "says nothing of earlier ones" in last["warnings"][0]


def test_capture_survives_a_reconfiguration_without_losing_a_line(talker):
    talker.tell("reconfigure shop.orders straight after")
    assert messages(talker) == ["straight after"]
    talker.tell("info shop.audit passes nothing up")
    assert messages(talker) == ["straight after", "passes nothing up"]


def test_a_level_change_takes_effect_and_can_be_undone(talker):
    talker.tell("debug shop.orders unseen")
    change = talker.logs("level", logger="shop", new_level="DEBUG")
    assert (change["old_level"], change["new_level"]) == ("INFO", "DEBUG")
    assert "shop.audit (INFO)" in change["warnings"][0]
    talker.tell("debug shop.orders seen")
    assert talker.logs("level", logger="shop.orders")["level"] == "DEBUG"
    talker.logs("level", logger="shop", new_level="INFO")
    talker.tell("debug shop.orders unseen again")
    assert messages(talker) == ["seen"]


def test_every_level_can_be_set_on_the_root(talker):
    framework = talker.process.framework
    for level in ("TRACE", "DEBUG", "WARN", "ERROR", "FATAL", "OFF", "INFO"):
        taken = "ERROR" if level == "FATAL" and framework != "log4j2" else level
        assert talker.logs("level", logger="ROOT", new_level=level, framework=framework)["new_level"] == taken


def test_loggers_are_listed(talker):
    rows = {
        row["name"]: row for row in talker.logs("list_loggers", framework=talker.process.framework)["loggers"]
    }
    assert rows["ROOT"]["level"] == "INFO"
    assert (rows["shop.audit"]["additive"], rows["shop.orders"]["configured"]) == (False, False)


def test_grep_and_stats_cover_lines_and_exceptions(talker):
    for line in ("info shop.orders Order 17 paid", "info shop.orders other", "fail shop.audit order 18 lost"):
        talker.tell(line)
    found = talker.logs("grep", pattern=r"order (?<id>\p{Digit}+)", case_insensitive=True)
    assert [match["captured_groups"] for match in found["matches"]] == [["17"], ["18"]]
    assert talker.logs("grep", pattern=r"order \d+")["matches_found"] == 1
    in_stacks = talker.logs("grep", pattern="disk is full", include_exceptions=True)
    assert (in_stacks["matches_found"], in_stacks["exception_matches_count"]) == (0, 1)
    stats = talker.logs("stats", include_exceptions=True)
    assert stats["level_distribution"] == {"INFO": 2, "ERROR": 1}
    assert stats["top_loggers"][0] == {"logger": "shop.orders", "count": 2}
    assert stats["exception_stats"]["exception_types"] == {"IllegalStateException": 1}


def test_filters_limit_what_is_captured(talker):
    assert talker.logs("filters", filter_action="add", filter_prefix="shop.au")["added"] == "shop.au"
    talker.tell("info shop.orders dropped")
    talker.tell("info shop.audit kept")
    assert talker.logs("filters", filter_action="list")["filters"] == ["shop.au"]
    assert talker.logs("filters", filter_action="remove", filter_prefix="shop.au")["removed"]
    talker.tell("info shop.orders kept again")
    assert messages(talker) == ["kept", "kept again"]


def test_exceptions_come_with_their_root_cause_and_can_be_cleared(talker):
    talker.tell("fail shop.orders one")
    talker.tell("fail shop.orders two")
    last = talker.exceptions("get_last")
    assert (last["exceptionClass"], last["message"]) == ("java.lang.IllegalStateException", "two")
    assert last["rootCause"]["at"].startswith("talker.Talker.failure(Talker.java:")
    [text] = talker.exceptions("get_recent", count=1)["exceptions"]
    assert "IllegalStateException: two\n\tat talker." in text
    assert "Caused by: java.io.IOException: disk is full" in text
    [root] = talker.exceptions("stats")["rootCauses"]
    assert (root["exceptionClass"], root["count"]) == ("java.io.IOException", 2)
    assert talker.exceptions("clear")["clearedCount"] == 2
    assert talker.exceptions("get_recent")["count"] == 0
    assert talker.logs("clear")["logs_cleared"] == 2
    assert messages(talker) == []


def test_secrets_are_masked_and_cannot_be_searched_for(talker):
    talker.tell('fail shop.orders login password=hunter2 {"apiKey": "hunter2"} at db://sa:hunter2@host')
    results = [talker.logs("tail", include_exceptions=True), talker.logs("stats")]
    results += [talker.exceptions(operation) for operation in ("get_last", "get_recent", "stats")]
    assert "hunter2" not in json.dumps(results)
    found = talker.logs("grep", pattern="hunt", include_exceptions=True)
    assert (found["matches_found"], found["exception_matches_count"]) == (0, 0)


def test_a_flood_is_bounded_and_results_keep_the_newest(clients, talker_process):
    talker = Driver(clients["stdio"], talker_process)
    talker.logs("clear", include_exceptions=True)
    talker.tell(f"flood shop.orders {'long ' * 50}")
    tail = talker.logs("tail", lines=1000)
    assert tail["total_buffered"] == 1000
    assert " 1500 [" in tail["logs"][-1]
    assert "latest 1000 of 1500" in tail["warnings"][0]
    recent = talker.exceptions("get_recent", count=99)
    assert recent["exceptionsTotal"] == 50
    assert " 1500\n" in recent["exceptions"][-1]
    assert " 1500 [" in talker.logs("grep", pattern="long", lines=500)["matches"][-1]["content"]
    assert max(len(json.dumps(result)) for result in (tail, recent)) <= 24_000


def test_a_line_that_is_passed_between_frameworks_is_captured_once(clients, java, classes):
    with talking(java, classes, "Bridged") as process:
        talker = Driver(clients["stdio"], process)
        assert talker.logs("tail")["frameworks"] == ["jul", "logback"]
        talker.tell("info shop.orders once")
        assert messages(talker) == ["once"]


def test_a_hook_that_is_removed_in_silence_comes_back_by_itself(stdio_shop):
    stdio_shop.value('var root = java.util.logging.Logger.getLogger("")')
    stdio_shop.logs("tail")
    stdio_shop.repl("for (var handler : root.getHandlers()) root.removeHandler(handler);")
    wait_until(lambda: stdio_shop.value("root.getHandlers().length") == "1")
    stdio_shop.repl('root.warning("back")')
    assert messages(stdio_shop)[-1] == "back"


def test_bad_arguments_are_explained(clients, java, classes):
    with talking(java, classes, "Jul") as process:
        talker = Driver(clients["stdio"], process)
        talker.logs("tail")
        talker.tell(f"info shop.orders {'a' * 1500}")
        for arguments, explanation in [
            ({"operation": "grep"}, "needs pattern"),
            ({"operation": "grep", "pattern": "("}, "not a regular expression"),
            ({"operation": "grep", "pattern": r"(a|aa)+\1\d"}, "Simplify"),
            ({"operation": "level"}, "needs logger"),
            ({"operation": "level", "logger": "ROOT", "framework": "logback"}, "It has jul"),
            ({"operation": "filters", "filter_action": "add"}, "needs filter_prefix"),
        ]:
            assert explanation in talker.refusal("logging_integration", **arguments)
