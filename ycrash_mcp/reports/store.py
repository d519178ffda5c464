"""Reports on disk.

    reports/<id>/report.json     {"formatVersion", "result", "origin"}
    reports/<id>/report.html     the page
    reports/<id>/...             what the kind's analyzer keeps for queries
    reports/.drafts/<id>.<pid>.<host>/     a report being written, and who is writing it
    indexes/<id>/                a cache

A draft becomes a report by one rename, so a reader sees all of it or nothing.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from ycrash_mcp.errors import UserError

FORMAT_VERSION = 1
PAGE = "report.html"
_RECORD = "report.json"
_ID = re.compile(r"[0-9a-f]{32}")
_DAY = 86_400


class Origin(msgspec.Struct):
    """How to find an analysed heap dump again, and to know that it is the same one."""

    path: str | None
    fingerprint: str


class Record(msgspec.Struct, rename="camel"):
    format_version: int
    result: dict[str, Any]
    """Whole, and without `webReport`, which depends on who serves it."""
    origin: Origin | None = None


class _Versioned(msgspec.Struct, rename="camel"):
    format_version: int


class Draft(msgspec.Struct):
    report_id: str
    folder: str


class Store(msgspec.Struct, frozen=True):
    data_dir: str | None = None
    """None stands for the user's own data and cache directories."""
    retention_days: int = 0
    """0 keeps reports for good."""
    cache_bytes: int = 20 << 30

    @property
    def reports(self) -> Path:
        return self._base("user_data_dir") / "reports"

    @property
    def indexes(self) -> Path:
        return self._base("user_cache_dir") / "indexes"

    def _base(self, user_dir: str) -> Path:
        if self.data_dir:
            return Path(self.data_dir)
        import platformdirs

        return Path(getattr(platformdirs, user_dir)("ycrash-mcp", appauthor=False))

    def folder(self, report_id: str) -> Path:
        if not _ID.fullmatch(report_id):
            raise UserError(f"{report_id[:80]!r} is not a reportId. Give the one in an analysis result.")
        return self.reports / report_id

    def link(self, report_id: str, base_url: str | None = None) -> str:
        return f"{base_url}/{report_id}" if base_url else (self.folder(report_id) / PAGE).as_uri()

    def load(self, report_id: str) -> Record:
        try:
            content = (self.folder(report_id) / _RECORD).read_bytes()
            version = msgspec.json.decode(content, type=_Versioned).format_version
            if version > FORMAT_VERSION:
                raise UserError(
                    f"Report {report_id} has format version {version}. Upgrade ycrash-mcp to read it."
                )
            return msgspec.json.decode(content, type=Record)
        except FileNotFoundError:
            raise UserError(
                f"There is no report {report_id}: it was removed, its analysis did not finish, "
                "or it was made with another data folder. Analyse the file again."
            ) from None
        except msgspec.DecodeError:
            raise UserError(f"Report {report_id} is damaged. Analyse the file again.") from None

    def cache(self, report_id: str) -> Path:
        """A report's cache folder, marked as just used."""
        folder = self.scratch() / self.folder(report_id).name
        folder.mkdir(mode=0o700, exist_ok=True)
        os.utime(folder)
        return folder

    def scratch(self) -> Path:
        """A private folder on a real disk, for nameless temporary files."""
        return _private_folder(self.indexes)

    def begin(self) -> Draft:
        """Start a report that this process answers for, until `publish` or `discard`."""
        report_id = os.urandom(16).hex()
        drafts = _private_folder(self.reports / ".drafts")
        folder = drafts / f"{report_id}.{os.getpid()}.{_host()}"
        folder.mkdir(mode=0o700)
        return Draft(report_id, str(folder))

    def publish(self, draft: Draft, record: Record, page: bytes) -> None:
        folder = Path(draft.folder)
        (folder / _RECORD).write_bytes(msgspec.json.encode(record))
        (folder / PAGE).write_bytes(page)
        for file in folder.iterdir():
            file.chmod(0o700 if file.is_dir() else 0o600)
        folder.rename(self.folder(draft.report_id))

    def discard(self, draft: Draft) -> None:
        """Remove what is left of a draft. Does nothing once it is published."""
        if os.path.exists(draft.folder):
            _remove(self.indexes / draft.report_id)
            _remove(Path(draft.folder))

    def is_being_written(self, report_id: str) -> bool:
        """Whether any process, on this machine or another, is still at work on it."""
        return any(draft.report_id == report_id and not abandoned for draft, abandoned in self._drafts())

    def tidy(self, in_use: str) -> None:
        """Drop abandoned drafts, expired reports and the least recently used indexes over the cap."""
        busy = {in_use}
        # Another process may be tidying too, and a failure here must not cost a finished analysis.
        with suppress(OSError):
            # Listed before the drafts, so that each one in use has a draft below or a report by then.
            indexes = list(self.indexes.iterdir()) if (self.indexes / in_use).exists() else []
            for draft, abandoned in self._drafts():
                if abandoned:
                    self.discard(draft)
                else:
                    busy.add(draft.report_id)
            if self.retention_days:
                self._expire(time.time() - self.retention_days * _DAY)
            self._evict(indexes, busy)

    def _drafts(self) -> Iterator[tuple[Draft, bool]]:
        for folder in (self.reports / ".drafts").glob("*.*.*"):
            report_id, pid, host = folder.name.split(".", 2)
            if _ID.fullmatch(report_id) and pid.isdigit():
                with suppress(FileNotFoundError):
                    is_old = time.time() - folder.stat().st_mtime > _DAY
                    yield Draft(report_id, str(folder)), is_old or (host == _host() and _is_gone(int(pid)))

    def _expire(self, oldest: float) -> None:
        for folder in self.reports.iterdir():
            if _ID.fullmatch(folder.name) and folder.stat().st_mtime < oldest:
                _remove(self.indexes / folder.name)
                _remove(folder)

    def _evict(self, indexes: list[Path], busy: set[str]) -> None:
        folders = [folder for folder in indexes if _ID.fullmatch(folder.name) and folder.exists()]
        total = 0
        for folder in sorted(folders, key=os.path.getmtime, reverse=True):
            size = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            total += size
            if folder.name not in busy and (
                total > self.cache_bytes or not self.folder(folder.name).exists()
            ):
                _remove(folder)
                total -= size


def _private_folder(folder: Path) -> Path:
    if not folder.is_dir():
        # `parents=True` would give the folders above it the default mode.
        (_private_folder(folder.parent) / folder.name).mkdir(mode=0o700, exist_ok=True)
    return folder


def _remove(folder: Path) -> None:
    import shutil

    shutil.rmtree(folder, ignore_errors=True)


def _host() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "host")


def _is_gone(pid: int) -> bool:
    if pid in (os.getpid(), os.getppid()):
        return False
    import psutil

    return not psutil.pid_exists(pid)
