"""What HotSpot words alike before and after JDK 9: names, causes, safepoints, tenuring and triggers."""

import re

from msgspec.structs import replace

from ycrash_mcp.analysis.gc.formats.line import MILLISECONDS, NUMBER, Line, words
from ycrash_mcp.analysis.gc.formats.stamps import put_stamps
from ycrash_mcp.analysis.gc.model import Label

SPACES = {
    "DefNew": ("young", "Serial"),
    "ParNew": ("young", "ParNew"),
    "ASParNew": ("young", "ParNew"),
    "PSYoungGen": ("young", "Parallel"),
    "Tenured": ("old", "Serial"),
    "CMS": ("old", "CMS"),
    "ASCMS": ("old", "CMS"),
    "PSOldGen": ("old", "Parallel"),
    "ParOldGen": ("old", "Parallel"),
    "Metaspace": ("meta", ""),
    "Perm": ("meta", "permgen"),
    "CMS Perm": ("meta", "permgen"),
    "PSPermGen": ("meta", "permgen"),
}
"""For each name of a space, its columns' prefix and what it shows about the JVM."""

QUALIFIER = r"\((?:[^()\[\]]{1,80}+|\(\)){1,3}+\)"
_QUALIFIER = re.compile(QUALIFIER)
_STAGES = {"Normal", "Concurrent Start", "Concurrent End", "Prepare Mixed", "Mixed"}
_SHENANDOAH = re.compile(r"Pause (?:Init[ -]|Final[ -]|Degenerated)")
_CAUSES = {"System": "System.gc()", "java.lang.System.gc()": "System.gc()", "No GC": "", "null": ""}
_TRIGGERS = {
    "System.gc()": "System.gc()",
    "Diagnostic Command": "Diagnostic Command",
    "Metadata GC Clear Soft References": "Metadata GC Clear Soft References",
    "Last ditch collection": "Last ditch collection",
    "Metadata GC Threshold": "Metadata GC Threshold",
    "Allocation Failure": "Allocation Failure",
    "Learning": "Learning",
    "Time since last GC": "Timer",
    "rate": "Allocation Rate",
    "Free": "Low Free Space",
}

_STOPPED = re.compile(
    rf"Total time for which application threads were stopped: ({NUMBER}) seconds"
    rf"(?:, Stopping threads took: ({NUMBER}) seconds)?"
)
_SAFEPOINT = re.compile(r'Safepoint "(\w{1,80})", .{0,80}?Reaching safepoint: (0) ns, .{0,160}?Total: (0) ns')
_THRESHOLD = re.compile(r"Desired survivor size (0) bytes, new threshold (0) \(max (?:threshold )?(0)\)")
_AGE = re.compile(r"- age +(0): +(0) bytes, +0 total")
_TRIGGER = re.compile(r"\bTrigger(?: \(\w+\))?: (.{1,200})")
_STALL = re.compile(rf"(Allocation|Relocation) Stall \(.{{0,300}}\) ({NUMBER})ms")


def cause_of(text: str) -> str:
    return _CAUSES.get(text, words(text))


def pause_label(line: Line, title: str) -> Label:
    """The label of a pause that is titled like `Pause Young (Normal) (G0 Evacuation Pause)`."""
    name = words(title.partition("(")[0])
    notes = [words(note[1:-1]) for note in _QUALIFIER.findall(title)]
    if _SHENANDOAH.match(name):
        return _shenandoah_label(line, name, notes)
    failure = next((note for note in notes if note.startswith("Evacuation Failure")), line.state.failure)
    stage = next((note for note in notes if note in _STAGES or note == "Major"), "")
    trigger = line.state.trigger if "Shenandoah" in line.hints else ""
    cause = cause_of(next((note for note in notes if note not in (stage, failure)), trigger))
    label = Label("phase", f"{name} ({stage})" if stage else name, cause, failure)
    if stage in _STAGES or cause.startswith("G1") or name in ("Pause Cleanup", "Pause Mixed"):
        line.hints.add("G1")
    if name == "Pause Initial Mark" and not cause:
        line.hints.add("CMS")
    if name.endswith(("Full GC", "Incremental GC")):
        line.hints.add("GraalVM-Serial")
    if name.startswith(("Pause Mark ", "Pause Relocate ")):
        line.hints.add("ZGC")
    if "Full" in name:
        return replace(label, kind="full", old="collected", fulls=1)
    if "Mixed" in (stage, name.removeprefix("Pause ")):
        return replace(label, kind="mixed")
    # JDK 9 and 10 call G1's concurrent start an initial mark. Unlike CMS's, it has a cause.
    if "Young" in name or "Incremental" in name or (name == "Pause Initial Mark" and cause):
        return replace(label, kind="young")
    return replace(label, old="marked" if name == "Pause Remark" else "")


def _shenandoah_label(line: Line, name: str, notes: list[str]) -> Label:
    line.hints.add("Shenandoah")
    young = any(note.lower().startswith(("young", "bootstrap")) for note in notes)
    if "Degenerated" in name:
        name = " ".join([name, *(f"({note})" for note in notes)])
        failure = "degenerated evacuation" if "Evacuation" in notes else ""
        return Label("degenerated", name, "Allocation Failure", failure, "" if young else "collected")
    marked = name == "Pause Final Mark" and not young
    return Label("phase", name, line.state.trigger, old="marked" if marked else "")


def concurrent_phase(line: Line, name: str, duration: re.Match[str], change: re.Match[str] | None) -> None:
    """Record a finished concurrent phase. `duration` has the number and its unit as groups."""
    ms = line.number(duration, 1, MILLISECONDS[duration[2]])
    label = Label("cycle", words(name))
    line.add("phases", label, ms)
    # Shenandoah reports what a cycle freed nowhere else.
    if change and label.name in ("Concurrent cleanup", "Concurrent reset bitmaps"):
        line.put_change("heap", change)
        put_stamps(line, "events", duration.start())
        line.add("events", label, ms)


def read_note(line: Line) -> None:
    """Read what stands apart from the records of collections, or in the middle of one."""
    text = line.text
    if match := _STOPPED.search(text):
        put_stamps(line, "safepoints", match.start())
        if match[2]:
            line.put("reach_ms", line.number(match, 2, 1e3), "safepoints")
        line.add("safepoints", Label("other", ""), line.number(match, 1, 1e3))
    elif match := _SAFEPOINT.search(text):
        put_stamps(line, "safepoints", match.start())
        line.put("reach_ms", line.number(match, 2, 1e-6), "safepoints")
        line.add("safepoints", Label("other", words(match[1])), line.number(match, 3, 1e-6))
    elif match := _THRESHOLD.search(text):
        for group, column in enumerate(("survivor_target", "threshold", "max_threshold"), 1):
            line.put(column, line.number(match, group))
    elif match := _AGE.search(text):
        line.put("age", line.number(match, 1), "ages")
        line.put("bytes", line.number(match, 2), "ages")
        line.add("ages")
    elif " Stall (" in text and (match := _STALL.search(text)):
        put_stamps(line, "stalls", match.start())
        line.add("stalls", Label("other", f"{match[1]} Stall"), line.number(match, 2))
    elif "] Out Of Memory (" in text:
        put_stamps(line, "stalls", text.index(" Out Of Memory ("))
        line.add("stalls", Label("other", "Out Of Memory"))
    elif "Trigger" in text and (match := _TRIGGER.search(text)):
        cause = next((cause for sign, cause in _TRIGGERS.items() if sign in match[1]), "Heuristics")
        line.state = line.state._replace(trigger=cause)
