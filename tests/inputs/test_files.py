import os
from pathlib import Path

import pytest

from ycrash_mcp.errors import UserError
from ycrash_mcp.inputs import files
from ycrash_mcp.inputs.files import open_file


@pytest.fixture
def allowed(tmp_path):
    for name in ("allowed", "allowed-not", "outside"):
        (tmp_path / name / "logs").mkdir(parents=True)
        (tmp_path / name / "logs" / "gc.log").write_text(name)
    return tmp_path / "allowed"


def content(path, root):
    source = open_file(str(path), [str(root)])
    with source.file:
        return source.head(100)


def refusal(path, root):
    with pytest.raises(UserError) as caught:
        content(path, root)
    return str(caught.value)


def test_a_link_that_stays_inside_is_followed(allowed):
    (allowed / "current").symlink_to("logs/gc.log")
    assert content(allowed / "current", allowed) == b"allowed"


@pytest.mark.parametrize("path", ["../outside/logs/gc.log", "../allowed-not/logs/gc.log", "link/gc.log"])
def test_dots_lookalike_folders_and_links_do_not_lead_outside(allowed, path):
    (allowed / "link").symlink_to("../outside/logs")
    assert "YCRASH_FILEPATH_ALLOWLIST" in refusal(allowed / path, allowed)


def test_outside_the_list_the_error_does_not_tell_whether_the_file_exists(allowed):
    present, absent = (allowed.parent / "outside" / "logs" / name for name in ("gc.log", "no.log"))
    assert refusal(present, allowed).replace("gc.log", "no.log") == refusal(absent, allowed)


@pytest.mark.parametrize("swapped", ["logs", "logs/gc.log"])
def test_a_link_planted_between_the_check_and_the_open_is_refused(allowed, monkeypatch, swapped):
    open_without_links = files._open_without_links

    def swap_then_open(real):
        (allowed / swapped).rename(allowed / "moved")
        (allowed / swapped).symlink_to(allowed.parent / "outside" / swapped)
        return open_without_links(real)

    monkeypatch.setattr(files, "_open_without_links", swap_then_open)
    assert "Check the path" in refusal(allowed / "logs" / "gc.log", allowed)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda _: None, "does not exist"),
        (Path.touch, "is empty"),
        (Path.mkdir, "directory"),
        (os.mkfifo, "FIFO"),
    ],
)
def test_what_is_not_a_file_with_content_is_named(allowed, make, cause):
    make(allowed / "input")
    assert cause in refusal(allowed / "input", allowed)


@pytest.mark.parametrize("path", ["logs/gc.log", "~/gc.log", "/gc\0.log"])
def test_a_path_must_be_absolute(allowed, path):
    assert "absolute" in refusal(path, allowed)
