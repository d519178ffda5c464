import pytest

from tests.live.agent.driving import Driver, compile_apps
from tests.live.clients import WAYS, live_client
from tests.support.jvm import jdk


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return compile_apps(tmp_path_factory.mktemp("classes"))


@pytest.fixture(scope="session")
def clients():
    """By the way that they reach the server."""
    with (
        live_client("stdio", "jvm-agent,jshell") as stdio,
        live_client("bridge", "jvm-agent,jshell") as bridge,
    ):
        yield {"stdio": stdio, "bridge": bridge}


@pytest.fixture(scope="session", params=[17, 25], ids="jdk{}".format)
def java(request):
    return jdk(request.param)


@pytest.fixture(params=WAYS)
def client(request, clients):
    return clients[request.param]


@pytest.fixture(scope="session")
def shop_process(java, classes):
    with Driver.started(java, "-Dvault.token=hunter2", "-cp", classes, "shop.Shop", "share") as process:
        yield process


@pytest.fixture
def shop(client, shop_process):
    """One JVM for many tests, through each way."""
    return Driver(client, shop_process)


@pytest.fixture
def stdio_shop(clients, shop_process):
    """For tests that take long, and have nothing to do with the transport."""
    return Driver(clients["stdio"], shop_process)
