"""A client and the JVM that it works on."""

from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlencode

from tests.live.clients import read
from tests.support import needs
from tests.support.jvm import jdk
from tests.support.product import answer, refusal

LOG4J2_JARS = [f"/usr/share/java/log4j-{name}.jar" for name in ("api", "core")]
LOGBACK_JARS = [
    f"/usr/share/java/{name}.jar" for name in ("logback-core", "logback-classic", "slf4j-api", "jul-to-slf4j")
]
TOMCAT_JARS = [f"/usr/share/java/{name}.jar" for name in ("tomcat10-embed-core", "jakarta-annotation-api")]
SMALL = ["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def compile_apps(into):
    jars = ":".join(str(needs.installed(jar)) for jar in LOG4J2_JARS + LOGBACK_JARS + TOMCAT_JARS)
    return jdk(17).compile(Path(__file__).with_name("apps").glob("*.java"), into, "-proc:none", "-cp", jars)


class Driver:
    def __init__(self, client, process):
        self.client = client
        self.process = process

    @staticmethod
    @contextmanager
    def started(java, *arguments, **options):
        """The JVM is asked to end before it is killed, so that it clears up its files."""
        with java.started(*SMALL, *arguments, encoding="utf-8", **options) as process:
            yield process
            process.terminate()
            process.wait(60)

    @classmethod
    @contextmanager
    def of_new(cls, client, java, *arguments, **options):
        with cls.started(java, *arguments, **options) as process:
            yield cls(client, process)

    def answer(self, tool, **arguments):
        return answer(self.client, tool, pid=self.process.pid, **arguments)

    def refusal(self, tool, **arguments):
        return refusal(self.client, tool, pid=self.process.pid, **arguments)

    def read(self, resource, **query):
        return read(
            self.client, f"app://{resource}?{urlencode(query | {'pid': self.process.pid}, quote_via=quote)}"
        )

    def repl(self, code, session_id="shared", **arguments):
        return self.answer("jshell_repl", code=code, session_id=session_id, **arguments)

    def value(self, code, session_id="shared", **arguments):
        """Of the last snippet."""
        last = self.repl(code, session_id, **arguments)["events"][-1]
        assert (last["status"], last["exceptionType"]) == ("VALID", None), last
        return last["value"]

    def inspect(self, expression, **arguments):
        return self.answer("object_inspector", expression=expression, **arguments)

    def logs(self, operation, **arguments):
        return self.answer("logging_integration", operation=operation, **arguments)

    def exceptions(self, operation, **arguments):
        return self.answer("exception_analysis", operation=operation, **arguments)

    def tell(self, line):
        """The application's next line of output."""
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().rstrip("\n")
