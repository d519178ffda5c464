"""`list_jvms`."""

from ycrash_mcp.analysis.contract import present
from ycrash_mcp.live.jvms import Jvm, discover
from ycrash_mcp.live.views.common import SUCCESS, Json


def list_jvms() -> Json:
    jvms, out_of_reach = discover()
    return SUCCESS | {"jvms": list(map(described, jvms))} | present(warnings=out_of_reach or None)


def described(jvm: Jvm) -> Json:
    return present(
        pid=jvm.pid,
        main_class=jvm.main_class or None,
        java_version=jvm.java_version,
        uptime_seconds=round(jvm.uptime_seconds),
        pid_in_container=jvm.inner_pid if jvm.inner_pid != jvm.pid else None,
    )
