"""Finding the JVMs on this machine, and choosing one. Nothing here disturbs a process."""

import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from msgspec import Struct

from ycrash_mcp.errors import UserError
from ycrash_mcp.live import processes
from ycrash_mcp.live.counters import Counters, open_untrusted, read_counters

_CANDIDATES_SHOWN = 30
# Until then a JVM may not have published its version and main class.
_SETTLED_SECONDS = 5
_OPTIONS_WITH_A_VALUE = frozenset(
    {"-cp", "-classpath", "--class-path", "-p", "--module-path", "--upgrade-module-path", "--source"}
    | {"--add-modules", "--add-opens", "--add-exports", "--add-reads", "--limit-modules", "--patch-module"}
    | {"--enable-native-access"}
)


class Jvm(Struct, frozen=True, kw_only=True):
    pid: int
    start_time: int
    """In the system's own unit. With `pid` it names this process and no later one."""
    started_at: float
    """Seconds since the epoch."""
    uid: int
    gid: int
    main_class: str
    """Or the jar or source file that was launched. Empty if unknown."""
    java_version: str | None
    java_home: str | None
    """As the JVM sees it."""
    root: Path
    """The JVM's root folder as we reach it, which in a container is not ours."""
    tmp: Path
    """The JVM's /tmp as we reach it."""
    inner_pid: int
    """The pid that it knows itself by."""
    counters_file: Path | None

    @property
    def key(self) -> tuple[int, int]:
        return self.pid, self.start_time

    @property
    def feature_version(self) -> int | None:
        """8 for 1.8.0_412, 17 for 17.0.2."""
        found = re.match(r"(?:1\.)?(\d+)", self.java_version or "")
        return int(found[1]) if found else None

    @property
    def uptime_seconds(self) -> float:
        return max(0.0, time.time() - self.started_at)

    def __str__(self) -> str:
        return f"JVM {self.pid} ({self.main_class})" if self.main_class else f"JVM {self.pid}"

    def reach(self, path: str) -> Path:
        """Our way to an absolute path of the JVM's."""
        return self.root / path.lstrip("/") if processes.HAS_PROC else Path(path)

    def counters(self) -> Counters:
        return read_counters(self.counters_file)

    def is_running(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            return _start_time(process) == self.start_time and process.status() != psutil.STATUS_ZOMBIE
        except (psutil.Error, OSError):
            return False

    @contextmanager
    def process(self) -> Iterator[psutil.Process]:
        """The operating system's view. A failure to read it becomes a UserError."""
        with _explained(self.pid):
            process = psutil.Process(self.pid)
            if _start_time(process) != self.start_time:
                raise psutil.NoSuchProcess(self.pid)
            yield process


class OutOfReach(UserError):
    """The process may be a JVM, but this server cannot work with it."""


class Targets:
    def __init__(self, default: str | None) -> None:
        self.default = default
        """A pid or a main class."""
        self._chosen: dict[int | None, Jvm] = {}

    def choose(self, pid: int | None) -> Jvm:
        """The JVM with this pid, or else the default one, which stays the same for as long as it runs."""
        known = self._chosen.get(pid)
        if known and known.is_running():
            return known
        jvm = self._default() if pid is None else _with_pid(pid)
        self._chosen = {asked: other for asked, other in self._chosen.items() if other.is_running()} | (
            {pid: jvm} if _is_settled(jvm) else {}
        )
        return jvm

    def _default(self) -> Jvm:
        if self.default and self.default.isdecimal():
            return _with_pid(int(self.default), f"YCRASH_MCP_JVM is {self.default}. ")
        jvms, _ = discover()
        if not self.default:
            raise UserError(f"Say which JVM: pass pid, or set YCRASH_MCP_JVM. {_candidates(jvms)}")
        matching = [jvm for jvm in jvms if is_named(jvm.main_class, self.default)]
        if len(matching) == 1:
            return matching[0]
        raise UserError(
            f"YCRASH_MCP_JVM is {self.default}, which is the main class of {len(matching) or 'no'} running "
            f"JVM{'s' if matching else ''}. Pass pid. {_candidates(matching or jvms)}"
        )


def is_named(main_class: str, name: str) -> bool:
    """A class may be named without its package or module, and a jar or source file without its folder."""
    last = re.split(r"[/\\]", main_class)[-1]
    stem, _, ending = last.rpartition(".")
    return name in (main_class, last, stem if ending in ("jar", "war", "java") else ending)


def discover() -> tuple[list[Jvm], list[str]]:
    """The JVMs in order of pid, and why any other `java` process is out of reach."""
    jvms, reasons = [], []
    for pid in psutil.pids():
        with suppress(psutil.Error, UserError):
            process = psutil.Process(pid)
            try:
                jvms += [identify(pid)] if process.num_threads() > 1 else []
            except OutOfReach as error:
                reasons += [str(error)] if process.name().startswith("java") else []
    return jvms, reasons


def identify(pid: int) -> Jvm:
    """Raises UserError unless the process is a HotSpot JVM."""
    with _explained(pid):
        process = psutil.Process(pid)
        start_time = _start_time(process)
        place = _place_on_linux(pid) if processes.HAS_PROC else _place_elsewhere(process)
        if place is None:
            raise UserError(f"Process {pid} is not a running JVM, and was left alone.")
        counters = read_counters(place.counters_file)
        home = counters.texts.get("java.property.java.home") or place.java_home
        begun_ms = counters.numbers.get("sun.rt.createVmBeginTime")
        return Jvm(
            pid=pid,
            start_time=start_time,
            started_at=begun_ms / 1000 if begun_ms else process.create_time(),
            uid=process.uids().effective if psutil.POSIX else 0,
            gid=process.gids().effective if psutil.POSIX else 0,
            main_class=_main_class(counters.texts.get("sun.rt.javaCommand", ""), process.cmdline()),
            java_version=counters.texts.get("java.property.java.version") or _released_as(place.root, home),
            java_home=home,
            root=place.root,
            tmp=place.tmp,
            inner_pid=place.inner_pid,
            counters_file=place.counters_file,
        )


class _Place(Struct):
    root: Path
    tmp: Path
    inner_pid: int
    counters_file: Path | None
    java_home: str | None = None


def _place_on_linux(pid: int) -> _Place | None:
    """A JVM is known by what it has in memory, since the files of a killed one stay behind."""
    files = processes.mapped_jvm_files(pid)
    library = next((file for file in files if file.name == "libjvm.so"), None)
    if library is None:
        return None
    if any(file.name.startswith("libj9vm") for file in files):
        raise OutOfReach(
            f"Process {pid} is an OpenJ9 JVM. Only HotSpot can be attached to: analyse a javacore."
        )
    status = processes.status(pid)
    if status["Tgid"] != str(pid):
        raise UserError(f"{pid} is a thread of JVM {status['Tgid']}. Pass that pid.")
    inner_pid = status.get("NSpid", str(pid)).split()[-1]
    root = Path(f"/proc/{pid}/root")
    # A monitoring JVM maps the counters of others too.
    own = [root / "tmp" / file.parent.name / file.name for file in files if file.name == inner_pid]
    home = next((str(folder.parent) for folder in library.parents if folder.name == "lib"), None)
    return _Place(root, root / "tmp", int(inner_pid), next(iter(own), None), home)


def _place_elsewhere(process: psutil.Process) -> _Place | None:
    """Here a JVM is known by counters that were begun when the process was."""
    tmp = Path(tempfile.gettempdir())
    for file in tmp.glob(f"hsperfdata_*/{process.pid}"):
        if read_counters(file).numbers.get("sun.rt.createVmBeginTime", 0) / 1000 > process.create_time() - 2:
            return _Place(Path(tmp.anchor), tmp, process.pid, file)
    return None


def _start_time(process: psutil.Process) -> int:
    return processes.start_ticks(process.pid) if processes.HAS_PROC else round(process.create_time() * 1000)


def _is_settled(jvm: Jvm) -> bool:
    return jvm.uptime_seconds > _SETTLED_SECONDS or bool(jvm.counters().numbers.get("sun.rt.vmInitDoneTime"))


def _main_class(java_command: str, command_line: list[str]) -> str:
    """The JVM's own record joins the words with spaces, so the command line settles where a path ends."""
    words = iter(command_line[1:])
    launched = ""
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith(("-", "@")):
            launched = word
            break
    recorded = re.sub(r"^jdk\.compiler/com\.sun\.tools\.javac\.launcher\.\w+ ", "", java_command)
    if recorded and not (launched and f"{recorded} ".startswith(f"{launched} ")):
        return recorded.partition(" ")[0]
    # After an argument file, or in a program that embeds a JVM, the word could be anything, even a password.
    is_plain = Path(command_line[0] if command_line else "").stem in ("java", "javaw") and not any(
        word.startswith("@") for word in command_line
    )
    return launched if recorded or is_plain else ""


def _released_as(root: Path, home: str | None) -> str | None:
    """Java 8 has its `release` file one folder above its home."""
    with suppress(OSError):
        path = root / (home or "").lstrip("/").removesuffix("/jre") / "release"
        with open(path, errors="replace", opener=open_untrusted) as file:
            if found := re.search(r'JAVA_VERSION="([^"]+)', file.read(4096)):
                return found[1]
    return None


def _with_pid(pid: int, preface: str = "") -> Jvm:
    try:
        return identify(pid)
    except UserError as error:
        raise UserError(f"{preface}{error} {_candidates(discover()[0])}") from None


def _candidates(jvms: list[Jvm]) -> str:
    if not jvms:
        return "No JVM that this user can reach is running here."
    shown = [
        f"{jvm.pid} ({jvm.main_class[-200:] or 'main class unknown'})" for jvm in jvms[:_CANDIDATES_SHOWN]
    ]
    more = f", and {len(jvms) - len(shown)} more in list_jvms" if len(jvms) > len(shown) else ""
    return f"Running JVMs: {', '.join(shown)}{more}."


@contextmanager
def _explained(pid: int) -> Iterator[None]:
    try:
        yield
    except (psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
        raise UserError(f"Process {pid} is not running.") from None
    except (psutil.AccessDenied, PermissionError):
        raise OutOfReach(
            f"This user may not inspect process {pid}. Run ycrash-mcp as the user who runs that, or as root."
        ) from None
