"""Thread dumps of real JVMs."""

from pathlib import Path

from tests.support.jvm import jdk

PROGRAMS = Path(__file__).with_name("programs")
SMALL_JVM = ("-Xmx64m", "-XX:TieredStopAtLevel=1")


def record_deadlock(folder):
    """`jstack -l` of JDK 17, with "transfer-1" and "transfer-2" deadlocked and "auditor" behind them."""
    java = jdk(17)
    classes = java.compile([PROGRAMS / "Deadlock.java"], Path(folder, "deadlock-classes"))
    path = Path(folder, "deadlock.txt")
    with java.started(*SMALL_JVM, "-cp", classes, "Deadlock") as jvm:
        path.write_text(java.run("jstack", "-l", jvm.pid))
    return path


def jstack(java, pid, folder):
    return java.run("jstack", "-J-XX:TieredStopAtLevel=1", "-l", pid)


def dump_to_file(format_name):
    def capture(java, pid, folder):
        path = Path(folder, f"dump.{format_name}")
        java.run("jcmd", pid, "Thread.dump_to_file", "-overwrite", f"-format={format_name}", path)
        return path.read_text()

    return capture


def record_series(java, arguments, folder, count=3, capture=jstack):
    """`count` dumps of a program that answers each line of input with "ready"."""
    with java.started(*SMALL_JVM, *arguments) as jvm:
        # The first attach gives threads that have just started the time to reach their places.
        capture(java, jvm.pid, folder)
        dumps = []
        for _ in range(count):
            jvm.stdin.write("\n")
            jvm.stdin.flush()
            assert jvm.stdout.readline().startswith("ready")
            dumps.append(capture(java, jvm.pid, folder))
        return dumps
