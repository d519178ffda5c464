"""Telling a thread dump from other text."""

import re

_JAVACORE_SIGNS = (b"3XMTHREADINFO ", b"1TISIGINFO ")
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


def is_javacore(block: bytes) -> bool:
    return any(sign in block for sign in _JAVACORE_SIGNS)


def is_json(block: bytes) -> bool:
    """Logs in JSON have keys such as `threadName` and `stackTrace` too, but not these."""
    return b'"threadContainers"' in block or b'"blockedCount"' in block or b'"lockedMonitors"' in block


def is_text(block: bytes) -> bool:
    if any(sign in block for sign in _TEXT_SIGNS):
        return True
    return bool(re.search(_HEADER, block) or re.search(_UNQUOTED_HEADER, b"\n" + block))


def recognises(block: bytes) -> bool:
    return is_text(block) or is_javacore(block) or is_json(block)


def last_lines(block: bytes) -> bytes:
    """A dump's first lines, with its time, can end the block before the one that gives it away."""
    return block[block.find(b"\n", max(0, len(block) - 4096)) + 1 :] if len(block) > 4096 else block
