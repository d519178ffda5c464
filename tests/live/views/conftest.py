import pytest

from tests.live.clients import WAYS, live_client
from tests.live.patients import VERSIONS, patient

FLAGS = [
    "-Ddb.password=open -sesame",
    "-Dshop.url=jdbc:mysql://app:sesame@db/shop",
    "-Duser.timezone=Asia/Tokyo",
]


@pytest.fixture(scope="package", params=VERSIONS, ids=lambda version: f"jdk{version}")
def jvm(request):
    conditions = ("deadlock", "held-lock", "hoard", "odd-names", "--token", "sesame")
    variables = {"API_KEY": "sesame", "REGION": "north"}
    with patient(*conditions, version=request.param, flags=FLAGS, env=variables) as process:
        process.version = request.param
        yield process


@pytest.fixture(scope="package", params=WAYS)
def client(request, jvm):
    """No call names a pid, just as Descartes's callers do not."""
    with live_client(request.param, env={"YCRASH_MCP_JVM": jvm.pid}) as client:
        yield client
