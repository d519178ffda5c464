"""Asking a JVM to open its attach socket. That takes a SIGQUIT, which kills a process not ready for it."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from weakref import WeakValueDictionary

from ycrash_mcp.errors import UserError
from ycrash_mcp.live import processes
from ycrash_mcp.live.counters import open_untrusted
from ycrash_mcp.live.jvms import Jvm

_OPTION_VARIABLES = ("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS")
_NO_SIGNALS = {"-Xrs", "-XX:+ReduceSignalUsage"}

_turns: WeakValueDictionary[tuple[int, int], threading.Semaphore] = WeakValueDictionary()
_turns_lock = threading.Lock()
_requests: set[Path] = set()


@contextmanager
def one_at_a_time(jvm: Jvm, deadline: float) -> Iterator[None]:
    """A second signal would make the JVM print a thread dump among the application's output."""
    with _turns_lock:
        turn = _turns.setdefault(jvm.key, threading.Semaphore())
    if not turn.acquire(timeout=max(deadline - time.monotonic(), 0)):
        raise TimeoutError
    try:
        yield
    finally:
        turn.release()


@contextmanager
def asked_to_listen(jvm: Jvm) -> Iterator[None]:
    """The request stands, as a file in the JVM's /tmp, until the block ends."""
    require_enabled(jvm)
    with ExitStack() as stack:
        with jvm.process() as process:
            _require_ready(jvm)
            request = stack.enter_context(processes.held_folder(jvm.tmp)) / f".attach_pid{jvm.inner_pid}"
            _requests.add(request)
            stack.callback(_withdraw, request)
            _create(jvm, request)
            process.send_signal(signal.SIGQUIT)
        yield


def require_enabled(jvm: Jvm) -> None:
    capabilities = jvm.counters().texts.get("sun.rt.jvmCapabilities")
    if capabilities.startswith("0") if capabilities else "-XX:+DisableAttachMechanism" in _options(jvm):
        raise UserError(f"{jvm} runs with -XX:+DisableAttachMechanism, so it takes no commands.")


def _require_ready(jvm: Jvm) -> None:
    """Catching SIGQUIT is no proof: Go catches it to exit, and may have a JVM's library loaded."""
    threads = processes.thread_names(jvm.pid)
    if "VM Thread" in threads:
        dispatches = "Signal Dispatch" in threads
    else:
        # Older JVMs do not name their threads.
        started = jvm.counters().numbers.get("sun.rt.vmInitDoneTime")
        dispatches = bool(started) and not _NO_SIGNALS & _options(jvm)
    if not (dispatches and processes.catches(jvm.pid, signal.SIGQUIT)):
        raise UserError(
            f"{jvm} has no attach socket, and was not asked for one, since the signal that asks could kill "
            "it. If it is starting, try again. If it runs with -Xrs, its socket was deleted from /tmp, and "
            "only a restart brings that back."
        )


def _options(jvm: Jvm) -> set[str]:
    with jvm.process() as process:
        variables = process.environ()
        texts = [jvm.counters().texts.get("java.rt.vmArgs", ""), *map(variables.get, _OPTION_VARIABLES)]
        return {*process.cmdline(), *" ".join(filter(None, texts)).split()}


def _create(jvm: Jvm, request: Path) -> None:
    try:
        with suppress(FileExistsError), open(request, "xb", opener=open_untrusted) as file:
            if os.geteuid() == 0:
                os.fchown(file.fileno(), jvm.uid, jvm.gid)
    except OSError as error:
        raise UserError(f"Attaching to {jvm} needs a file in its /tmp: {error.strerror}.") from None


def _withdraw(request: Path) -> None:
    with suppress(OSError):
        request.unlink()
    _requests.discard(request)


@atexit.register
def _withdraw_all() -> None:
    """The server does not wait for its threads when it ends."""
    for request in list(_requests):
        _withdraw(request)
