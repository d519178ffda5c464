import tempfile

import pytest

from tests.support.web import serving
from tests.support.ycrash import self_signed, stand_in
from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs.download import download, is_public

LOG = (200, {}, b"a log")


def fetched(url, hosts=("127.0.0.1",), limit=1000):
    with tempfile.TemporaryFile() as file:
        source = download(url, hosts, file, limit)
        return source.name, source.head(100)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1111", "::ffff:8.8.8.8", "64:ff9b::808:808"])
def test_public_addresses(address):
    assert is_public(address)


@pytest.mark.parametrize(
    "address",
    [
        *[
            "127.0.0.1",
            "0.0.0.0",
            "10.1.2.3",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.169.254",
            "100.100.100.200",
        ],
        *[
            "168.63.129.16",
            "224.0.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "fe80::1",
            "fd00:ec2::254",
            "ff02::1",
        ],
        *["::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "::7f00:1", "fec0::1"],
    ],
)
def test_addresses_that_are_not_public(address):
    assert not is_public(address)


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433"])
def test_an_internal_host_is_not_even_connected_to(host):
    with serving({"/gc.log": LOG}) as server:
        with pytest.raises(UserError, match="YCRASH_MCP_LOCATION_HOSTS"):
            fetched(f"http://{host}:{server.server_port}/gc.log", hosts=())
        assert not server.requests


def test_a_named_host_is_admitted_and_sees_its_own_name_and_the_query():
    with serving({"/old": (302, {"Location": "/gc.log?sig=a%2Fb"}, b""), "/gc.log": LOG}) as server:
        host = f"localhost:{server.server_port}"
        assert fetched(f"http://{host}/old", hosts=["localhost"]) == ("gc.log", b"a log")
        assert (server.requests[1].headers["Host"], server.requests[1].path) == (host, "/gc.log?sig=a%2Fb")


def test_a_certificate_is_checked_against_the_name_and_not_the_address_connected_to(tmp_path, monkeypatch):
    certificate = self_signed(tmp_path)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with stand_in(certificate) as server:
        assert b"<html>" in fetched(server.url)[1]
        with pytest.raises(UserError, match="CERTIFICATE_VERIFY_FAILED"):
            fetched(server.url.replace("127.0.0.1", "localhost"), hosts=["localhost"])


def test_the_rule_applies_again_after_a_redirect():
    with (
        serving({"/gc.log": LOG}, "127.0.0.2") as other,
        serving({"/": (307, {"Location": f"{other.url}/gc.log"}, b"")}) as server,
    ):
        with pytest.raises(UserError, match="not a public address"):
            fetched(server.url)
        assert not other.requests


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((403, {}, b"no"), "HTTP 403"),
        ((200, {}, b""), "is empty"),
        ((200, {}, bytes(1001)), "larger than the limit"),
        ((200, {"Content-Length": 900}, b"cut"), "failed"),
        ((302, {"Location": "/gc.log"}, b""), "redirects more than"),
        ((302, {"Location": "file:///gc.log"}, b""), "http or https"),
    ],
)
def test_a_failure_names_its_cause_and_not_the_signed_url(page, cause):
    with serving({"/gc.log": page}) as server, pytest.raises(UserError, match=cause) as caught:
        fetched(f"{server.url}/gc.log?signature=hush")
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("url", ["file:///gc.log", "gc.log", "http://", "http://127.0.0.1:99999/"])
def test_only_http_urls_are_fetched(url):
    with pytest.raises(UserError, match="http or https"):
        fetched(url)
