"""Telling a thread dump from other text."""

import re

JAVACORE_SIGNS = (b"XMTHREADINFO ", b"1TISIGINFO ", b"0SECTION ")
_TEXT_SIGNS = (
    b"Full thread dump",
    b"java.lang.Thread.State: ",
    b"Found one Java-level deadlock",
    b"DALVIK THREADS",
    b"===== FULL THREAD DUMP",
    b"Process Thread Dump:",
    b"\nDeadlock Detection:",
    b'" sysTid=',
)
_HEADER = (
    rb'" (?:#\d+ )?(?:daemon )?(?:prio=\d+ (?:os_prio|tid)=|os_prio=\d|- Thread t@\d'
    rb"|(?:prio=\d+ )?[Ii]d=\d+ (?:Group=.{1,80} |in |state=)?(?:RUNNABLE|BLOCKED|WAITING|TIMED_WAITING))"
)
_UNQUOTED_HEADER = rb'\n(?:#\d+ ".{0,999}\n\s{1,20}(?:at )?[\w.$/]+\(|Thread (?:t@)?\d+: \(state = )'


def is_json(block: bytes) -> bool:
    return b'"threadContainers"' in block or (b'"threadName"' in block and b'"stackTrace"' in block)


def is_text(block: bytes) -> bool:
    if any(sign in block for sign in _TEXT_SIGNS):
        return True
    return any(re.search(pattern, b"\n" + block) for pattern in (_HEADER, _UNQUOTED_HEADER))


def recognises(block: bytes) -> bool:
    return is_text(block) or any(sign in block for sign in JAVACORE_SIGNS) or is_json(block)
