import os
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.live.agent.driving import Driver
from tests.live.clients import live_client
from tests.support import needs
from tests.support.jvm import jdk
from tests.support.mcp import RpcFailure
from tests.support.product import answer

AGENT_TOOLS = {"exception_analysis", "logging_integration"}
JSHELL_TOOLS = {"jshell_repl", "jshell_session_manager", "object_inspector"}


def folders_of(process):
    return list(Path("/tmp").glob(f".ycrash-agent-{process.pid}-*"))


def listeners_in(java, process):
    return java.run("jstack", process.pid).count('"ycrash-agent-listener"')


@pytest.fixture
def fresh(clients, classes):
    with Driver.of_new(clients["stdio"], jdk(17), "-cp", classes, "shop.Shop", "share") as driver:
        yield driver


@pytest.mark.parametrize(
    ("toolset", "tools", "resources"),
    [("jvm-agent", AGENT_TOOLS, {"app://mbeans", "app://context"}), ("jshell", JSHELL_TOOLS, set())],
)
def test_each_toolset_stands_alone_and_claims_no_tool_to_be_read_only(toolset, tools, resources):
    with live_client("stdio", toolset) as client:
        listed = client.request("tools/list")["tools"]
        assert {tool["name"] for tool in listed} == tools
        assert not any(tool["annotations"]["readOnlyHint"] for tool in listed)
        assert ("resources" in client.initialized["capabilities"]) == bool(resources)
        if resources:
            assert {each["uri"] for each in client.request("resources/list")["resources"]} == resources


@pytest.mark.parametrize("way", ["stdio", "bridge"])
def test_descartes_calls_work_as_written(way, shop_process):
    with live_client(way, "jshell", {"YCRASH_MCP_JVM": shop_process.pid}) as client:
        code = 'System.out.println("Hello from JShell!");'
        printed = answer(client, "jshell_repl", code=code, session_id="session-123")
        assert (printed["out"], printed["sessionId"]) == ("Hello from JShell!\n", "session-123")
        inspected = answer(
            client, "object_inspector", expression='context.get("myService")', operation="inspect"
        )
        assert inspected["simple_type"] == "Service"


def test_a_second_server_reuses_the_agent_and_its_sessions(java, classes):
    with Driver.started(java, "-cp", classes, "shop.Shop") as process:
        with live_client("stdio", "jshell") as first:
            assert not folders_of(process)
            Driver(first, process).repl("int left = 12")
        with live_client("stdio", "jshell", {"PATH": "", "JAVA_HOME": ""}) as second:
            assert Driver(second, process).value("left") == "12"
        assert len(folders_of(process)) == listeners_in(java, process) == 1


def test_servers_that_race_to_load_it_share_one_agent(clients, fresh):
    request = {"uri": f"app://context?pid={fresh.process.pid}"}
    started = [(client, client.start("resources/read", request)) for client in [*clients.values()] * 3]
    assert all("myService" in client.result(number)["contents"][0]["text"] for client, number in started)
    assert len(folders_of(fresh.process)) == listeners_in(jdk(17), fresh.process) == 1


def test_the_agent_is_private_and_lets_its_host_end_cleanly(clients, java, classes):
    with Driver.of_new(clients["stdio"], java, "-cp", classes, "shop.Shop", stderr=subprocess.PIPE) as app:
        app.value('java.util.logging.Logger.getLogger("")')
        app.logs("tail")
        [folder] = folders_of(app.process)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        printed, errors = app.process.communicate(timeout=60)
        assert (app.process.returncode, printed) == (0, "")
        assert [line for line in errors.splitlines() if not line.startswith("WARNING: ")] == []
        assert not folder.exists()


def test_a_socket_that_was_cleaned_away_is_replaced(fresh):
    fresh.repl("int left = 12")
    shutil.rmtree(folders_of(fresh.process)[0])
    assert fresh.value("left") == "12"
    assert fresh.read("mbeans", action="domains")["totalDomains"] > 3


def test_a_stopped_or_ended_jvm_gives_an_error(fresh):
    fresh.inspect("context")
    fresh.process.send_signal(signal.SIGSTOP)
    try:
        assert "is stopped" in fresh.refusal("object_inspector", expression="context")
    finally:
        fresh.process.send_signal(signal.SIGCONT)
    assert "has ended" in fresh.refusal("jshell_repl", code="System.exit(0)")


def test_a_runtime_without_jshell_says_so_and_the_rest_works(clients, java, classes):
    modules = "--limit-modules=java.base,java.instrument,java.management"
    with Driver.of_new(clients["stdio"], java, modules, "-cp", classes, "shop.Shop", "share") as app:
        assert "has no JShell" in app.refusal("jshell_repl", code="1")
        assert "has no JShell" in app.refusal("jshell_session_manager", action="session_count")
        assert app.inspect('context.get("myService").name')["value"] == "orders"
        assert app.read("mbeans", domain="shop")["totalCount"] == 400
        assert "no log to capture" in app.refusal("logging_integration", operation="tail")


@pytest.mark.parametrize(
    ("version", "option", "explanation"),
    [
        (17, "-XX:-EnableDynamicAgentLoading", "refuses agents"),
        (25, "-XX:-EnableDynamicAgentLoading", "refuses agents"),
    ],
)
def test_a_jvm_that_takes_no_agent_is_left_as_it_was(clients, classes, version, option, explanation):
    with Driver.of_new(clients["stdio"], jdk(version), option, "-cp", classes, "shop.Shop") as app:
        with pytest.raises(RpcFailure, match=explanation):
            app.read("mbeans")
        assert app.tell("alive") == "alive"
        assert not folders_of(app.process)


def test_an_old_jvm_is_told_which_java_the_agent_needs(clients, tmp_path):
    source = tmp_path / "Idle.java"
    body = 'System.out.println("ready"); System.in.read();'
    source.write_text(f"class Idle {{ public static void main(String[] a) throws Exception {{ {body} }} }}")
    with Driver.of_new(clients["stdio"], jdk(8), "-cp", jdk(8).compile([source], tmp_path), "Idle") as app:
        assert "needs Java 16 or later" in app.refusal("jshell_repl", code="1")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start a JVM as another user")
def test_another_users_jvm_gets_the_agent_but_does_not_supply_the_compiler(clients, classes, tmp_path):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(classes, folder, dirs_exist_ok=True)
        os.chmod(folder, 0o755)
        with Driver.started(
            jdk(17), "-cp", folder, "shop.Shop", user=65534, group=65534, cwd=folder
        ) as process:
            without_javac = {"PATH": "", "JAVA_HOME": "", "YCRASH_MCP_DATA_DIR": tmp_path}
            with live_client("stdio", "jshell", without_javac) as client:
                assert "set JAVA_HOME" in Driver(client, process).refusal("jshell_repl", code="1")
            assert Driver(clients["stdio"], process).value("shop.Shop.visitors") == "42"
            assert folders_of(process)[0].stat().st_uid == 65534


def test_a_jvm_in_a_container_gets_the_agent_in_its_own_tmp(clients, classes):
    unshare = [
        needs.program("unshare"),
        "--mount",
        "--pid",
        "--net",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user may not make namespaces")
    # The classes may lie in /tmp, so they are carried over the new one.
    script = 'mount -t tmpfs none /tmp && cp -r . /tmp/app && cd /tmp/app && exec "$0" -cp . shop.Shop'
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*unshare, "sh", "-c", script, jdk(17).tool("java")], cwd=classes, **pipes
    ) as outer:
        assert outer.stdout.readline() == "ready\n"
        [jvm] = psutil.Process(outer.pid).children()
        assert (
            Driver(clients["stdio"], jvm).value("shop.Shop.visitors + ProcessHandle.current().pid()") == "43"
        )
        assert not folders_of(jvm)


def test_a_call_that_waits_for_the_applications_lock_holds_up_no_other(fresh):
    fresh.repl(
        "var held = new Vector<String>(); var release = new CountDownLatch(1);"
        'var taken = new CountDownLatch(1); context.put("held", held);'
        "new Thread(new FutureTask<>(() -> { synchronized (held) { taken.countDown(); release.await(); }"
        " return null; })).start(); taken.await();"
    )
    arguments = {"pid": fresh.process.pid, "expression": 'context.get("held")'}
    waiting = fresh.client.start("tools/call", {"name": "object_inspector", "arguments": arguments})
    assert fresh.inspect('context.get("myService").name')["value"] == "orders"
    fresh.repl("release.countDown()")
    assert fresh.client.result(waiting)["structuredContent"]["size"] == 0
