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
