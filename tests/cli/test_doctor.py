import pytest

from tests.support.mcp_sockets import free_port
from tests.support.product import command
from tests.support.ycrash import jwt, stand_in


@pytest.fixture
def ycrash(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with stand_in() as server:
        yield server


def test_the_embedded_engine_needs_only_a_folder_and_the_check_leaves_nothing_behind(tmp_path):
    report = command("doctor", "--allow", tmp_path, env={"YCRASH_MCP_DATA_DIR": tmp_path / "data"}).stdout
    assert all(line.startswith("ok ") for line in report.splitlines())
    assert "queryReport" in report
    assert "nothing is uploaded" in report
    assert not list(tmp_path.iterdir())


def test_a_bad_setting_ends_it_as_it_ends_the_server():
    assert "YCRASH_FILEPATH_ALLOWLIST is not set" in command("doctor", status=2).stderr


def test_every_unusable_folder_is_listed(tmp_path):
    (tmp_path / "file").touch()
    variables = {
        "YCRASH_FILEPATH_ALLOWLIST": f"{tmp_path / 'gone'},{tmp_path},{tmp_path / 'file'}",
        "YCRASH_MCP_DATA_DIR": tmp_path / "file" / "data",
    }
    report = command("doctor", env=variables, status=1).stdout
    assert f"FAIL  The allowed folder {tmp_path / 'gone'} cannot be read" in report
    assert f"FAIL  The allowed folder {tmp_path / 'file'} cannot be read" in report
    assert f"ok    filePath may read {tmp_path}." in report
    assert "FAIL  Reports cannot be written" in report


def test_each_ycrash_host_is_asked_once_and_without_credentials(ycrash):
    variables = ycrash.key_mode("*") | {"YCRASH_MCP_HEAP_BASE_URL": f"{ycrash.url}/heap"}
    report = command("doctor", env=variables).stdout
    assert f"ok    {ycrash.url} answers HTTP 200." in report
    assert "note  The allow-list is *" in report
    assert "unencrypted" in report
    assert "planted" not in report
    assert [(each.method, each.target) for each in ycrash.requests] == [("GET", "/"), ("GET", "/heap/")]


def test_a_ycrash_that_is_down_or_unwell_fails(ycrash, tmp_path):
    ycrash.reply_with(502, "")
    variables = ycrash.key_mode(tmp_path) | {"YCRASH_MCP_GC_BASE_URL": f"http://127.0.0.1:{free_port()}"}
    report = command("doctor", env=variables, status=1).stdout
    assert f"FAIL  {ycrash.url} answers HTTP 502" in report
    assert "FAIL  Could not connect" in report


@pytest.mark.parametrize(("seconds", "status", "words"), [(3600, 0, "expires at"), (-1, 1, "expired at")])
def test_a_tokens_expiry_is_told_but_not_the_token(ycrash, tmp_path, seconds, status, words):
    token = jwt("service", seconds)
    report = command("doctor", env=ycrash.bearer_mode(tmp_path, token), status=status).stdout
    assert words in report
    assert token not in report
    assert not ycrash.requests[0].token
