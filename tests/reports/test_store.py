import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ycrash_mcp.errors import UserError
from ycrash_mcp.reports.store import FORMAT_VERSION, Record, Store


def published(store, index_bytes=0, age_days=0, version=FORMAT_VERSION):
    draft = store.begin()
    (store.cache(draft.report_id) / "index").write_bytes(bytes(index_bytes))
    store.publish(draft, Record(version, {"kind": "gc"}), b"<html>")
    then = time.time() - age_days * 86_400
    for folder in (store.folder(draft.report_id), store.indexes / draft.report_id):
        os.utime(folder, (then, then))
    return draft.report_id


def test_a_report_is_private_and_invisible_until_published(tmp_path):
    store = Store(str(tmp_path))
    draft = store.begin()
    with pytest.raises(UserError, match="no report"):
        store.load(draft.report_id)
    assert store.is_being_written(draft.report_id)
    store.publish(draft, Record(FORMAT_VERSION, {"kind": "gc"}), b"<html>")
    store.discard(draft)
    assert Store(str(tmp_path)).load(draft.report_id).result == {"kind": "gc"}
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))


def test_reports_are_kept_unless_a_retention_time_is_set(tmp_path):
    store = Store(str(tmp_path))
    old, new = published(store, age_days=4000), published(store, age_days=1)
    store.tidy(new)
    assert store.load(old)
    Store(str(tmp_path), retention_days=30).tidy(new)
    assert (store.folder(old).exists(), store.folder(new).exists()) == (False, True)


def test_the_least_recently_used_index_is_evicted_and_its_report_stays(tmp_path):
    store = Store(str(tmp_path), cache_bytes=2500)
    used, unused, new = (published(store, 1000, age) for age in (3, 2, 1))
    store.cache(used)
    store.tidy(new)
    assert {folder.name for folder in store.indexes.iterdir()} == {used, new}
    assert store.load(unused)


def test_only_a_dead_process_s_draft_is_swept(tmp_path):
    store = Store(str(tmp_path))
    program = f"from ycrash_mcp.reports.store import Store; Store({str(tmp_path)!r}).begin()"
    subprocess.run([sys.executable, "-c", program], check=True)
    live = store.begin()
    store.tidy(published(store))
    assert list((store.reports / ".drafts").iterdir()) == [Path(live.folder)]


def test_a_newer_format_and_a_path_are_refused_by_name(tmp_path):
    store = Store(str(tmp_path))
    with pytest.raises(UserError, match="Upgrade"):
        store.load(published(store, version=FORMAT_VERSION + 1))
    with pytest.raises(UserError, match="not a reportId"):
        store.load("../reports")
